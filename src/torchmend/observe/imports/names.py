"""What a name in a module is bound to, worked out from the statements that mention it."""

from __future__ import annotations

import builtins
import re
from typing import TYPE_CHECKING

from torchmend.observe.imports.module_text import Source, Statement, word_offsets
from torchmend.observe.imports.undecided import bound_names
from torchmend.observe.imports.values import (
    ABSENT,
    END,
    MAYBE,
    UNKNOWN,
    Class,
    Function,
    Later,
    Library,
    Location,
    Module,
    Raised,
    Value,
    forced,
    is_data,
)

if TYPE_CHECKING:
    from torchmend.observe.imports.simulation import World

_SKIPPED = object()  # bound only in a branch that does not run
_HEADER = re.compile(r"^(def|class|async def) +\w+(?:\(([\w., ]*)\))?", re.MULTILINE)
_FROM = re.compile(r"from +([\w.]+) +import\b")
_ALIAS_BEFORE = re.compile(r"(\w+)\s+as\s+$")
_ASSIGNS = re.compile(r"\s*(?::[^=\n]+)?=(?!=)")
_MUTATES = re.compile(
    r"\.(?:append|extend|update|add|pop|remove|insert|setdefault)\(|\[.*\] *=[^=]"
)
_STAR = re.compile(r"^[^#\n]*?from +([\w.]+) +import \*", re.MULTILINE)


class Names:
    def __init__(self, world: World) -> None:
        self._world = world
        self._binders: dict[tuple[Module, str], list[Statement]] = {}
        self._plain: dict[tuple[Module, str, int], Value] = {}
        self._asking: set[tuple[Module, str]] = set()

    def attribute(self, module: Module, name: str, at: Location | None) -> Value:
        """`module.name` as others see it. Raises only what a lazy module's import raises."""
        if name not in module.attributes:
            if (module, name) in self._asking:
                return MAYBE
            self._asking.add((module, name))
            try:
                with self._world.aside():
                    module.attributes[name] = self._attribute(module, name)
            except Raised as raised:
                # Lazy modules wrap the error in a class of their own choice.
                raise Raised(None, raised.fault, raised.chain).through(at) from None
            finally:
                self._asking.remove((module, name))
        return module.attributes[name]

    def is_defined(self, module: Module, name: str) -> bool:
        """Whether a line plainly defines it, in whichever branch. This parses nothing."""
        source = self._world.finder.read(module)
        if source is None or source.lazy_from is not None:
            return False
        binders = self._binders_of(module, source, name)
        return any(_defines(statement.text, name) for statement in binders)

    def value(self, module: Module, name: str, before: int = END) -> Value:
        """A global as the module's own code sees it."""
        try:
            found = self._bound(module, name, before)
            if found is ABSENT and not hasattr(builtins, name) and not name.startswith("__"):
                found = self._starred(module, name, before)
            return forced(found)
        except Raised:
            return UNKNOWN

    def imported(self, origin: str, name: str | None, at: Location, lazily: bool = False) -> Later:
        """What an import statement binds."""

        def compute() -> Value:
            module = self._world.import_module(origin, at)
            if name is None:
                return module
            if isinstance(module, Library):
                return self._world.library_attribute(module, name)
            if not isinstance(module, Module):
                return UNKNOWN
            if module is at.module and self._world.finder.has_submodule(module, name):
                return self._world.import_module(f"{origin}.{name}", at)
            found = forced(self.attribute(module, name, at))
            return UNKNOWN if found is ABSENT or found is MAYBE else found

        return self._later(compute, lazily)

    def _later(self, compute: Value, may_raise: bool = False) -> Later:
        results: list[Value] = []

        def once() -> Value:
            if not results:
                results.append(UNKNOWN)  # for a definition that leads back to itself
                try:
                    with self._world.aside():
                        results[0] = compute()
                except Raised:
                    results.clear()
                    if may_raise:
                        raise
                    return UNKNOWN
            return results[0]

        return Later(once)

    def _attribute(self, module: Module, name: str) -> Value:
        world = self._world
        if (modelled := world.modelled(module, name)) is not None:
            return modelled
        source = world.finder.read(module)
        found = self._bound(module, name, END)
        unclear = found is ABSENT or found is MAYBE
        if unclear and world.finder.has_submodule(module, name):
            return world.find(f"{module.name}.{name}") or MAYBE
        if source and source.lazy_from is not None:
            return self._lazy_attribute(module, source, name, found)
        if found is not ABSENT:
            return found
        if world.absence.is_known_to_be_gone(module, name):
            return ABSENT
        if name.startswith("__") or not world.absence.is_readable(module):
            return MAYBE
        if world.absence.is_witnessed(module, name):
            return MAYBE
        found = self._starred(module, name, END)
        if found is not ABSENT:
            return found
        if world.absence.is_in_binaries(module, name):
            return MAYBE
        unseen = world.absence.may_bind_unseen(module, name)
        if world.absence.witness(module.name):
            return MAYBE if unseen and not self._refuses(module, name) else ABSENT
        hooked = self.value(module, "__getattr__") is not ABSENT
        return MAYBE if unseen or (hooked and not self._refuses(module, name)) else ABSENT

    def _lazy_attribute(self, module: Module, source: Source, name: str, found: Value) -> Value:
        if found is not ABSENT:
            return forced(found)
        return ABSENT if self._world.absence.lazy_module_lacks(module, source, name) else MAYBE

    def _refuses(self, module: Module, name: str) -> bool:
        """Whether the module's `__getattr__` is certain to raise AttributeError."""
        hook = self.value(module, "__getattr__")
        try:
            if isinstance(hook, Function):
                self._world.call(hook, [name], Location(module, hook.statement.offset))
        except Raised as raised:
            return "AttributeError" in (raised.classes or ()) and raised.fault is None
        return False

    def _bound(self, module: Module, name: str, before: int) -> Value:
        source = self._world.finder.read(module)
        if source is None:
            return ABSENT
        binders = self._binders_of(module, source, name)
        if name in source.rebound:
            return MAYBE
        result = ABSENT
        for statement in binders:
            if statement.offset < before:
                found = self._bound_by(module, source, statement, name)
                if found is not ABSENT and found is not _SKIPPED:
                    return found
                result = MAYBE if found is _SKIPPED else result
        return result

    def _binders_of(self, module: Module, source: Source, name: str) -> list[Statement]:
        if (module, name) not in self._binders:
            self._binders[module, name] = _binders(source, name)
        return self._binders[module, name]

    def _bound_by(self, module: Module, source: Source, statement: Statement, name: str) -> Value:
        key = (module, name, statement.offset)
        if key not in self._plain:
            self._plain[key] = self._plainly_bound(module, source, statement, name)
        if self._plain[key] is not None:
            return self._plain[key]
        outcome = self._world.outcome(module, statement)
        if outcome.raised or not outcome.finished:
            return MAYBE
        if name not in outcome.names:
            if outcome.bindable is None:
                outcome.bindable = bound_names(outcome.body)
            return _SKIPPED if name in outcome.bindable else ABSENT
        return _unless_mutated(outcome.names[name], source, name)

    def _plainly_bound(
        self, module: Module, source: Source, statement: Statement, name: str
    ) -> Value:
        """The value, without running the statement; None if it has to run."""
        text, at = statement.text, Location(module, statement.offset)
        if text.startswith(("def ", "class ", "async ", "@")):
            return self._definition(module, name, statement)
        if origin := _FROM.match(text):
            original = _original_name(text[origin.end() :], name)
            lazy = source.is_lazy_at(statement.offset)
            return (
                self.imported(module.absolute(origin[1]), original, at, lazy)
                if original
                else ABSENT
            )
        if text.partition("\n")[0] == f"import {name}":
            return self.imported(name, None, at)
        if text.startswith(name) and _ASSIGNS.match(text, len(name)):
            return self._later(lambda: self._assigned(module, source, statement, name))
        return None

    def _assigned(self, module: Module, source: Source, statement: Statement, name: str) -> Value:
        value = self._world.outcome(module, statement).names.get(name, UNKNOWN)
        return UNKNOWN if value is MAYBE else _unless_mutated(value, source, name)

    def _definition(self, module: Module, name: str, statement: Statement) -> Value:
        header = _HEADER.search(statement.text)
        if header and header[1] == "def":
            return Function(module, name, statement)
        if header and header[1] == "class":
            bases = (header[2] or "").replace(",", " ").split()
            return self._later(lambda: self._class(module, name, bases, statement.offset))
        return UNKNOWN

    def _class(self, module: Module, name: str, bases: list[str], offset: int) -> Class:
        """Only exception classes need their bases."""
        if len(bases) != 1 or not re.search("Error|Exception|Available", bases[0]):
            return Class(None)
        base = self.value(module, bases[0], offset)
        base = self._world.builtin(bases[0]) if base is ABSENT else base
        return Class((name, *base.lineage) if isinstance(base, Class) and base.lineage else None)

    def _starred(self, module: Module, name: str, before: int) -> Value:
        source = module.source
        if source is None or source.lazy_from is not None or not source.stars:
            return ABSENT
        if module.top not in self._world.followed and not self._world.absence.witness(module.top):
            return MAYBE  # not worth the reading
        result = ABSENT
        for statement in reversed(source.stars):
            for written in _STAR.findall(statement.text) if statement.offset < before else ():
                found = self._from_star(module, module.absolute(written), name)
                if found is not ABSENT and found is not MAYBE:
                    return found if statement.text.startswith("from") else MAYBE
                result = MAYBE if found is MAYBE else result
        return result

    def _from_star(self, asker: Module, origin: str, name: str) -> Value:
        world = self._world
        module = None if origin.partition(".")[0] in world.finder.standard else world.find(origin)
        if module is None:
            # Perhaps a part of a compiled module, whose files vouch for it too.
            whole = world.find(origin.rpartition(".")[0]) if "." in origin else None
            vouched = whole and world.absence.witness(whole.name) and not world.finder.read(whole)
            return self._from_star(asker, whole.name, name) if whole and vouched else MAYBE
        if world.finder.read(module) is None:
            asked = world.absence.witness(origin) and world.absence.witness(asker.name)
            return ABSENT if asked else self.attribute(module, name, None)
        exported = self.value(module, "__all__")
        if isinstance(exported, list | tuple) and is_data(exported) and name not in exported:
            return ABSENT
        return self.attribute(module, name, None)


def _binders(source: Source, name: str) -> list[Statement]:
    """The statements that may bind the name, the last one first."""
    if not source.is_indexed and name not in source.code:
        return []
    others = [each for each in source.others_with(name) if _may_bind(each.text, name)]
    return sorted(source.definitions(name) + others, reverse=True)


def _defines(text: str, name: str) -> bool:
    """Whether one of the name's binders defines it at the top level, or in an `if` or `try`."""
    if not text.startswith(("if ", "try:")):
        return text.startswith(("def ", "class ", "async ", "@", f"{name} = "))
    starts = (f"def {name}(", f"class {name}(", f"class {name}:", f"{name} = ")
    return any(f"\n    {start}" in text for start in starts)


def _original_name(listed: str, name: str) -> str | None:
    """What `from x import LISTED` imports under this name."""
    listed = re.sub(r"#.*", "", listed) if "#" in listed else listed
    for at in word_offsets(listed, name):
        if not listed[at + len(name) : at + len(name) + 40].lstrip().startswith("as "):
            before = listed[max(0, at - 120) : at]
            renamed = _ALIAS_BEFORE.search(before) if before.rstrip().endswith("as") else None
            return renamed[1] if renamed else name
    return None


def _may_bind(text: str, name: str) -> bool:
    """False if the name is only read: as an attribute, a callee, or an object being indexed."""
    for at in word_offsets(text, name):
        before, after = text[at - 1 : at], text[at + len(name) : at + len(name) + 1]
        line = text[text.rfind("\n", 0, at) + 1 : at].lstrip()
        if line.startswith(("def ", "class ", "async ")) or "import " in line:
            return True
        if before not in (".", '"', "'") and after not in (".", "(", "[") and "#" not in line:
            return True
    return False


def _unless_mutated(value: Value, source: Source, name: str) -> Value:
    if isinstance(value, list | set | dict):
        code = source.code
        if not value or any(
            _MUTATES.match(code, at + len(name)) for at in word_offsets(code, name)
        ):
            return UNKNOWN
    return value
