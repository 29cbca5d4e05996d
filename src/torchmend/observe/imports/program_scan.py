"""Runs a module of a program's own code: every statement in turn, since order matters there."""

import ast
import os
import re
import struct
import sys
import warnings

from torchmend.model.versions import numbers
from torchmend.observe.imports import bindings, scan
from torchmend.observe.imports.blocks import bound_names, walk_scope
from torchmend.observe.imports.finder import MAX_SOURCE_BYTES
from torchmend.observe.imports.frames import ImportSystem
from torchmend.observe.imports.module_text import (
    ModuleText,
    Statement,
    has_word,
    parse,
    running_text,
)
from torchmend.observe.imports.modules import Location, Module, Outcome, Raised, Reason
from torchmend.observe.site import Site
from torchmend.system.files import identity

_DEFINITION = ("def ", "class ", "async ", "@")
_DEFINED = re.compile(r"\n(?:def|class) +(\w+)")
_REFUSES = re.compile(r"raise |assert |exit\(")
_MERGE_CONFLICT = ("<<<<<<<", "=======", ">>>>>>>")


def run_module(system: ImportSystem, module: Module, source: ModuleText) -> None:
    if error := _syntax_error(system.finder.site, module):
        at = Location(module, 0, error.lineno or 1)
        what = f"is not valid Python: {error.msg}"
        system.execution.fail(Reason("other", module.name, what, distribution=module.program), at)
    scan.note_variables(system, source)
    for statement in source.statements():
        if scan.run_plain_import(system, statement, Location(module, statement.offset)):
            continue
        text = running_text(statement.text) if "def " in statement.text else statement.text
        if _matters(system, module, statement, text):
            notes = len(system.execution.notes)
            outcome = system.outcome(module, statement)
            if outcome.raised:
                raise outcome.raised.through(None)
            scan.note_nested_imports(system, module, text)
            for note in system.execution.notes[notes:]:
                if note.kind == "caught" and note.raised and note.at.module is module:
                    _note_unbound(system, module, statement, outcome, note.raised)


def _matters(system: ImportSystem, module: Module, statement: Statement, running: str) -> bool:
    refuses = not statement.text.startswith(_DEFINITION) and _REFUSES.search(running)
    if refuses or any(has_word(running, name) for name in module.unbound):
        return True
    return scan.may_matter(system, module, running)


def _note_unbound(
    system: ImportSystem, module: Module, statement: Statement, outcome: Outcome, cause: Raised
) -> None:
    """The names that a `try` at the top level would have bound, and that nothing else binds."""
    node, source = outcome.body[0], module.source
    if not isinstance(node, ast.Try) or source is None or cause.chain[0].offset != statement.offset:
        return
    skipped = [each for each in node.body if (each.end_lineno or 0) >= cause.chain[0].line]
    names = bound_names(skipped) | _starred_names(system, module, skipped)
    # Another `import *` may bring any name of a module that did load.
    loaded = (m for m in system.finder.modules.values() if m and m.started and not m.raised)
    providers = [each for each in loaded if each.program and each is not module and source.stars]
    for name in names - outcome.names.keys() - source.rebound - {"*"}:
        binders = bindings.binders(source, name)
        elsewhere = any(each.offset != statement.offset and _binds(each, name) for each in binders)
        if not elsewhere and not any(_offers(each, module, name) for each in providers):
            module.unbound[name] = cause


def _binds(statement: Statement, name: str) -> bool:
    body = parse(statement.text)
    return body is None or name in bound_names(body)


def _offers(provider: Module, asker: Module, name: str) -> bool:
    starred = asker.source and any(
        provider.name.rpartition(".")[2] in each.text for each in asker.source.stars
    )
    return bool(starred and provider.source and has_word(provider.source.code, name))


def _starred_names(system: ImportSystem, module: Module, body: list[ast.stmt]) -> set[str]:
    names: set[str] = set()
    for node in walk_scope(body):
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            origin = system.finder.find(module.absolute("." * node.level + (node.module or "")))
            source = system.finder.read(origin) if origin and origin.program else None
            names.update(_DEFINED.findall(source.code) if source else ())
    return names


def _syntax_error(site: Site, module: Module) -> SyntaxError | None:
    path, minor = module.path or "", numbers(site.interpreter.version)[1:2]
    if not path.endswith(".py") or not minor or _has_bytecode(site, path, minor[0]):
        return None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ast.parse(site.view.read_bytes(path, MAX_SOURCE_BYTES) or b"")
    except SyntaxError as error:
        can_tell = sys.version_info[1] >= minor[0] or (error.text or "").startswith(_MERGE_CONFLICT)
        return error if can_tell else None
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def _has_bytecode(site: Site, path: str, minor: int) -> bool:
    """Whether that Python has compiled the file as it is now, which spares us the parsing."""
    folder, name = os.path.split(path)
    cached = os.path.join(folder, "__pycache__", f"{name[:-3]}.cpython-3{minor}.pyc")
    size, modified, *_ = identity(site.view.real_path(path)) or (0, 0)
    stamp = struct.pack("<II", modified // 10**9 & 0xFFFFFFFF, size & 0xFFFFFFFF)
    return (site.view.read_bytes(cached, 16) or b"")[8:] == stamp
