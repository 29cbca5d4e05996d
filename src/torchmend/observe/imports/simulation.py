"""The paper interpreter's import system: which modules have run, and how that ended."""

import ast
from collections.abc import Iterable

from torchmend.knowledge.imports import aliases, scope
from torchmend.observe.imports import calls, expressions, scan, standard_library, statements
from torchmend.observe.imports.absence import Absence
from torchmend.observe.imports.finder import Finder
from torchmend.observe.imports.module_text import Statement
from torchmend.observe.imports.names import Names
from torchmend.observe.imports.values import (
    ABSENT,
    END,
    MAYBE,
    MISSING_MODULE,
    MISSING_NAME,
    UNKNOWN,
    Fault,
    Frame,
    Function,
    Library,
    Location,
    Module,
    Outcome,
    Raised,
    Value,
)
from torchmend.observe.site import Site

_MAX_IMPORT_DEPTH = 120


class World:
    """Only `followed` packages are run; the rest are read when a name is asked of them.

    `hidden` top-level modules and distributions count as uninstalled. Each import of a `watched`
    top-level module from outside it is noted in `sightings`, with the chain that led to it.
    The modules of `trusted` packages are not run, only listed in `assumed`.
    """

    def __init__(
        self,
        site: Site,
        followed: Iterable[str],
        hidden: Iterable[str] = (),
        watched: Iterable[str] = (),
        trusted: Iterable[str] = (),
    ) -> None:
        self.site = site
        self.followed, self.hidden, self.watched = set(followed), set(hidden), set(watched)
        self.trusted = set(trusted)
        self.assumed: list[str] = []
        self.aliases = aliases()
        self.self_contained = scope("self_contained")
        self.finder = Finder(site)
        self.absence = Absence(self)
        self.names = Names(self)
        self.modules: dict[str, Module | None] = {}
        self.sightings: dict[Location, tuple[Location, ...]] = {}
        self.forgiven: set[Location] = set()  # lines whose failure we do not believe
        self.variables_set = set(site.variables)  # by the user, or perhaps by a module
        self.doubts = 0  # counts the steps that may have raised without our knowing
        self.fuel = 0  # the steps left to the running top-level statement
        self.last_version_check: Fault | None = None
        self.sound_uses: set[str] = set()  # dotted names that are known not to be absent
        self._chain: list[Location] = []
        self._imported: dict[str, Module | Library] = {}

    def find(self, name: str) -> Module | None:
        """The module, without running it."""
        if name not in self.modules:
            parent_name, dot, _ = name.rpartition(".")
            if dot:
                parent = self.find(parent_name)
                found = self.finder.within(name, parent.folders) if parent else None
            else:
                found = None if name in self.hidden else self.finder.top_level(name)
            self.modules[name] = found
        return self.modules[name]

    def import_module(self, name: str, at: Location | None) -> Value:
        """A Module, a Library or UNKNOWN. Raises what the real import would raise."""
        if self.watched and at:
            self._sight(name, at)
        if module := self._imported.get(name):
            return module
        parent_name, dot, leaf = name.rpartition(".")
        if name.partition(".")[0] in self.finder.standard:
            return self._imported.setdefault(name, Library(name))
        parent = self.import_module(parent_name, at) if dot else None
        if dot and not isinstance(parent, Module):
            return UNKNOWN
        module = self.find(name)
        if module is None:
            return self._missing(name, parent, leaf, at)
        self._run(module, at)
        if module.raised and at in self.forgiven:
            self.doubts += 1
            return UNKNOWN
        if module.raised:
            raise module.raised.through(at)
        if module.is_compiled:
            self.doubts += 1
        else:
            self._imported[name] = module
        return module

    def import_name(self, module: Value, name: str, at: Location) -> None:
        """Do what `from module import name` does once the module has run."""
        if not isinstance(module, Module) or (module.top == at.module.top and module.is_compiled):
            self.doubts += 1
        elif module.folders and self.finder.has_submodule(module, name):
            self.import_module(f"{module.name}.{name}", at)
        else:
            found = self.names.attribute(module, name, at)
            if found is ABSENT and module.top != at.module.top:
                self.fail(MISSING_NAME, Fault("name", module.name, name), at)
            self.doubts += found is MAYBE or found is ABSENT

    def fail(self, classes: tuple[str, ...] | None, fault: Fault | None, at: Location) -> Value:
        if at not in self.forgiven:
            raise Raised(classes, fault, (at,))
        self.doubts += 1
        return UNKNOWN

    def forgive(self, location: Location) -> None:
        """Disbelieve the failure of this line, and let whatever it stopped run again."""
        self.forgiven.add(location)
        for module in self.modules.values():
            if module and module.raised and location in module.raised.chain:
                module.started, module.raised, module.outcomes = False, None, {}
                module.attributes.clear()

    def outcome(self, module: Module, statement: Statement) -> Outcome:
        """Run a top-level statement, unless it has run already."""
        known = module.outcomes.get(statement.offset)
        if known is None or (known.raised and not self.forgiven.isdisjoint(known.raised.chain)):
            known = module.outcomes[statement.offset] = Outcome()
            frame = Frame(self, module, statement.offset, statement.offset, known.names)
            with self.aside():
                statements.run_top_level(frame, statement, known)
            known.finished = True
        return known

    def call(self, function: Function, arguments: list[Value], at: Location) -> Value:
        caller = Frame(self, at.module, at.offset, END)
        return calls.call_function(caller, function, arguments, {}, at)

    def execute(self, frame: Frame, body: list[ast.stmt]) -> None:
        statements.run_block(frame, body)

    def evaluate(self, frame: Frame, node: ast.expr) -> Value:
        return expressions.evaluate(frame, node)

    def builtin(self, name: str) -> Value:
        return standard_library.builtin(name)

    def library_attribute(self, module: Library, name: str) -> Value:
        return standard_library.attribute(self, module, name)

    def modelled(self, module: Module, name: str) -> Value:
        return standard_library.override(self, module, name)

    def aside(self) -> "_Aside":
        """For work that really happens at another time than the running statement."""
        return _Aside(self)

    def _run(self, module: Module, at: Location | None) -> None:
        wanted = module.top in self.followed and len(self._chain) < _MAX_IMPORT_DEPTH
        if wanted and not module.started:
            module.started = True
            if module.top in self.trusted:
                self.assumed.append(module.name)
                return
            depth, doubts = len(self._chain), self.doubts
            self._chain += [at] if at else []
            try:
                scan.run_module(self, module)
            except Raised as raised:
                module.raised = raised.through(None)
                self._forget_imports(module)
            finally:
                del self._chain[depth:]
                self.doubts = doubts

    def _forget_imports(self, failed: Module) -> None:
        """What was imported while it ran must now fail with it."""
        below = failed.name + "."
        self._imported.pop(failed.name, None)
        for name in [name for name in self._imported if name.startswith(below)]:
            del self._imported[name]

    def _missing(self, name: str, parent: Module | None, leaf: str, at: Location | None) -> Value:
        # A package's faults against itself are damage, which its RECORD shows better.
        foreign = at and at.module.top != name.partition(".")[0]
        certain = self.absence.lacks_module(parent, leaf) if parent else self.finder.sees_everything
        if at and foreign and certain:
            fault = Fault("module" if parent and parent.path else "package", name)
            return self.fail(MISSING_MODULE, fault, at)
        self.doubts += 1
        return UNKNOWN

    def _sight(self, name: str, at: Location) -> None:
        top = name.partition(".")[0]
        if top in self.watched and at.module.top != top:
            self.sightings.setdefault(at, (*self._chain, at))


class _Aside:
    """A class, because `contextmanager` is too slow for the thousands of times that it is used."""

    def __init__(self, world: World) -> None:
        self._world = world

    def __enter__(self) -> None:
        world = self._world
        self._saved = world.doubts, world.fuel, world.last_version_check
        world.fuel = statements.FUEL

    def __exit__(self, *_: object) -> None:
        world = self._world
        world.doubts, world.fuel, world.last_version_check = self._saved
