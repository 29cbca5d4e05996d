"""Runs a module quickly: plain imports by pattern, and only suspect statements in full."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from torchmend.observe.imports.module_text import Source, Statement, running_text
from torchmend.observe.imports.values import (
    ABSENT,
    END,
    Function,
    Location,
    Module,
    Raised,
    Value,
    forced,
)

if TYPE_CHECKING:
    from torchmend.observe.imports.simulation import World

_EVENT = re.compile(
    r"\n(?:from +([\w.]+) +import *(\([^)#]*(?:#.*\n[^)#]*)*\)|(?:.*\\\n)*[^\n#;]*)"
    r"|import +((?:.*\\\n)*[^\n#;]*)|if\b|try\b|with\b|for\b)"
)
_IMPORTED = re.compile(r"#.*|([\w.]+)(?:\s+as\s+(\w+))?")
_NEVER_RUNS = re.compile(r"if (?:(?:\w+\.)?TYPE_CHECKING|__name__ == .__main__.):")
_IMPORTS = re.compile(r" import |import_module\(|__import__\(|require_version")
_IMPORT_CALL = re.compile(r"""import_(?:_|module)\(["']""")
# It starts at a rare letter, which the regular expression engine finds quickly.
_SETS_VARIABLE = re.compile(r"""viron(?<=environ)(?:\[(?=.*\] *=[^=])|\.setdefault\()["'](\w+)""")
_IMPORTED_PACKAGE = re.compile(r"[\n:][ \t]*(?:from|import) +(\w+)")
_NESTED_IMPORT = re.compile(r"\n[ \t]+import ([\w.]+)(?: as (\w+))?")
_USE = re.compile(r"""(?<![\w./"'`])\w+((?:\.\w+)+)""")
_BUILTINS = frozenset(vars(builtins))
_CALL = re.compile(
    r"\n(?![ \n]|def |class |from |import )"  # only saves time
    r"(?:@(?=\w+[(\n])|(?=\w)(?:[\w, ]+ = )?(?=\w+\())([a-z_]\w*)"
)


def run_module(world: World, module: Module) -> None:
    source = world.finder.read(module)
    if source is None:
        return
    if module.top not in world.self_contained:
        world.variables_set.update(_SETS_VARIABLE.findall(source.code))
    standard = frozenset() if world.watched else world.finder.standard
    from_imports: list[tuple[str, str]] = []
    for event in _EVENT.finditer(source.code, 0, source.lazy_from or len(source.code)):
        origin, listed, plain = event.groups()
        if origin:
            from_imports.append((origin, listed))
        if (origin or plain) in standard:
            continue
        at = Location(module, event.start() + 1)
        try:
            if origin:
                _import_from(world, origin, listed, at)
            elif plain:
                for name, alias in _IMPORTED.findall(plain):
                    world.import_module(name, at)
                    _note_import(world, module, name, alias)
            elif source.lazy_from is None:
                _run_compound(world, module, source.statement_at(at.offset))
        except Raised:
            _run_suspects(world, module, source, from_imports, at.offset)  # they would fail first
            raise
    _run_suspects(world, module, source, from_imports, END)


def _import_from(world: World, written: str, listed: str, at: Location) -> None:
    provider = world.import_module(at.module.absolute(written), at)
    if not isinstance(provider, Module):
        return
    own = provider.top == at.module.top
    if own and not provider.folders:
        return
    trusted = own and not (provider.source and provider.source.lazy_from)
    for name, alias in _IMPORTED.findall(listed):
        if not name:
            continue
        if world.finder.has_submodule(provider, name):
            world.import_module(f"{provider.name}.{name}", at)
            if not own:
                at.module.foreign[alias or name] = f"{provider.name}.{name}"
        elif not trusted and not world.names.is_defined(provider, name):
            world.import_name(provider, name, at)


def _note_import(world: World, module: Module, name: str, alias: str) -> None:
    top = name.partition(".")[0]
    if top != module.top and top not in world.finder.standard:
        module.foreign[alias or top] = name if alias else top


def _run_compound(world: World, module: Module, statement: Statement) -> None:
    text = statement.text
    if not _acts(text) or (_NEVER_RUNS.match(text) and "\nel" not in text):
        return
    text = running_text(text) if "def " in text else text
    if _acts(text) and not _is_own_affair(world, module, text):
        _run(world, module, statement)
        for name, alias in _NESTED_IMPORT.findall(text):
            _note_import(world, module, name, alias)


def _is_own_affair(world: World, module: Module, text: str) -> bool:
    """Whether it is a self-contained package's choice among its own modules."""
    if module.top not in world.self_contained or "triton" in text:
        return False
    return set(_IMPORTED_PACKAGE.findall(text)) - {module.top} <= world.finder.standard


def _acts(text: str) -> bool:
    return (
        "import " in text or "raise " in text or "import_module(" in text or "__import__(" in text
    )


def _run(world: World, module: Module, statement: Statement) -> None:
    if raised := world.outcome(module, statement).raised:
        raise raised.through(None)


def _run_suspects(
    world: World, module: Module, source: Source, from_imports: list[tuple[str, str]], before: int
) -> None:
    """Run the statements that use a name that is absent, or call a function that may fail."""
    follow_calls = module.top not in world.self_contained
    if source.lazy_from is not None:
        return
    running, suspects = source.code, []
    if any(alias + "." in running for alias in module.foreign):
        running = running_text(running)
        suspects = _absent_uses(world, running, module.foreign)
    if follow_calls:
        suspects += dict.fromkeys(_IMPORT_CALL.findall(running))
        called = set(_CALL.findall(running)) - _BUILTINS
        for name in sorted(called):
            home = _home_of(world, module, name, from_imports)
            if home and _calls_for_a_look(world, home, name):
                suspects.append(name)
    for statement in source.statements_with(suspects):
        if statement.offset < before:
            text = running_text(statement.text)
            if any(suspect in text for suspect in suspects):
                _run(world, module, statement)


def _home_of(
    world: World, module: Module, name: str, from_imports: list[tuple[str, str]]
) -> Module | None:
    """Where to look a called name up: asking the module that it comes from spares an index."""
    for written, listed in reversed(from_imports):
        if name in listed and (name, "") in _IMPORTED.findall(listed):
            origin = module.absolute(written)
            if origin.partition(".")[0] != module.top:
                return None
            home = world.find(origin)
            is_plain = home and home.source and home.source.lazy_from is None
            return home if is_plain else module
    return module


def _calls_for_a_look(world: World, module: Module, name: str) -> bool:
    function = world.names.value(module, name)
    own = isinstance(function, Function) and function.module.top == module.top
    return own and may_fail(world, function)


def may_fail(world: World, function: Function) -> bool:
    """Whether the function's text imports, refuses a version or uses an absent name."""
    if function.may_fail is None:
        text = function.statement.text
        function.may_fail = bool(
            not text
            or _IMPORTS.search(text)
            or ("raise " in text and "version" in text.lower())
            or _absent_uses(world, text, function.module.foreign)
        )
    return function.may_fail


def _absent_uses(world: World, text: str, foreign: dict[str, str]) -> list[str]:
    absent = []
    for alias, name in foreign.items():
        for tail in dict.fromkeys(_tails(text, alias)):
            if name + tail not in world.sound_uses:
                if _is_absent(world, name, tail):
                    absent.append(alias + tail)
                else:
                    world.sound_uses.add(name + tail)
    return absent


def _tails(text: str, alias: str) -> Iterator[str]:
    """What follows each `alias` that has attributes. A pattern for each alias would cost more."""
    at = text.find(alias + ".")
    while at >= 0:
        if use := _USE.match(text, at):
            yield use[1]
        at = text.find(alias + ".", at + len(alias))


def _is_absent(world: World, name: str, tail: str) -> bool:
    value: Value = world.find(name)
    attributes = tail[1:].split(".")
    if len(attributes) == 1 and value and world.names.is_defined(value, attributes[0]):
        return False
    with world.aside():
        try:
            for attribute in attributes:
                value = forced(value)
                if not isinstance(value, Module):
                    return False
                value = world.names.attribute(value, attribute, None)
        except Raised:
            return True
    return value is ABSENT
