"""The paper interpreter's import system: which modules have run, and how that ended."""

from collections.abc import Iterable

from torchmend.model.fault import LoadFault
from torchmend.observe.imports import calls, program_scan, scan, statements
from torchmend.observe.imports.absence import Absence
from torchmend.observe.imports.compiled import fatal, load_failure
from torchmend.observe.imports.execution import Execution
from torchmend.observe.imports.finder import Finder
from torchmend.observe.imports.frames import Frame
from torchmend.observe.imports.module_text import Statement
from torchmend.observe.imports.modules import END, Location, Module, Outcome, Raised, Reason
from torchmend.observe.imports.names import Names
from torchmend.observe.imports.values import ABSENT, MAYBE, UNKNOWN, Call, StandardName, Value

_MAX_IMPORT_DEPTH = 120


class Simulation:
    """One Python process on paper.

    Each import of a `watched` top-level module from outside it is noted in `sightings`, with the
    chain that led to it. The modules of `trusted` packages are not run, only listed in `assumed`.
    The compiled modules with `faults` do not load.
    """

    def __init__(
        self,
        finder: Finder,
        watched: Iterable[str] = (),
        trusted: Iterable[str] = (),
        faults: Iterable[LoadFault] = (),
    ) -> None:
        self.finder, self.absence, self.execution = finder, Absence(finder), Execution()
        self.names = Names(
            self.absence, self.execution, self.import_module, self.outcome, self.call
        )
        self.assumed: list[str] = []
        self.sightings: dict[Location, tuple[Location, ...]] = {}
        self._watched, self._trusted = set(watched), set(trusted)
        self._passed_over = frozenset() if self._watched else finder.standard
        self._faults = fatal(faults)
        self._chain: list[Location] = []
        self._imported: dict[str, Module | StandardName] = {}

    def import_module(self, name: str, at: Location | None) -> Value:
        """A Module, a StandardName or UNKNOWN. Raises what the real import would raise."""
        top = name.partition(".")[0]
        if top in self._watched and at and at.module.top != top:
            self.sightings.setdefault(at, (*self._chain, at))
        if module := self._imported.get(name):
            return module
        parent_name, dot, leaf = name.rpartition(".")
        if top in self.finder.standard:
            return self._imported.setdefault(name, StandardName(name))
        parent = self.import_module(parent_name, at) if dot else None
        if dot and not isinstance(parent, Module):
            return UNKNOWN
        module = self.finder.find(name)
        if module is None:
            return self._missing(name, parent, leaf, at)
        if self._faults and at and (reason := load_failure(self.finder.site, self._faults, module)):
            return self.execution.fail(reason, at)
        self._run(module, at)
        if module.raised and at not in self.execution.ignored:
            raise module.raised.through(at)
        if module.raised:
            return self.execution.doubt()
        if module.is_compiled:
            self.execution.doubt()
        else:
            self._imported[name] = module
        return module

    def import_name(self, module: Value, name: str, at: Location) -> None:
        """Do what `from module import name` does once the module has run."""
        if isinstance(module, Module) and (cause := module.unbound.get(name)):
            raise Raised(("ImportError", "Exception"), cause.reason, (at, *cause.chain))
        if not isinstance(module, Module) or (module.top == at.module.top and module.is_compiled):
            self.execution.doubt()
        elif module.folders and self.finder.has_submodule(module, name):
            self.import_module(f"{module.name}.{name}", at)
        else:
            found = self.names.attribute(module, name, at)
            if found is ABSENT and module.top != at.module.top:
                self.execution.fail(Reason("name", module.name, name), at)
            self.execution.doubt(found is MAYBE or found is ABSENT)

    def run_file(self, module: Module, at: Location | None) -> None:
        """Run a module that the finder has made from a location."""
        if module.folders:
            self._imported[module.name] = module
        self._run(module, at)
        if module.raised and at not in self.execution.ignored:
            raise module.raised.through(at)

    def ignore_failure_at(self, location: Location) -> None:
        """Disbelieve the failure of this line, and let whatever it stopped run again."""
        self.execution.ignore(location)
        for module in self.finder.modules.values():
            if module and module.raised and location in module.raised.chain:
                module.started, module.raised, module.outcomes = False, None, {}
                module.unbound.clear()
                self.names.forget(module)

    def outcome(self, module: Module, statement: Statement) -> Outcome:
        """Run a top-level statement, unless it has run already."""
        known = module.outcomes.get(statement.offset)
        if known is None or (known.raised and self.execution.ignored & set(known.raised.chain)):
            known = module.outcomes[statement.offset] = Outcome()
            frame = Frame(self, module, statement.offset, statement.offset, known.names)
            with self.execution.separately():
                statements.run_top_level(frame, statement, known)
            known.finished = True
        return known

    def call(self, call: Call, caller: Frame | None = None) -> Value:
        return calls.call_function(caller or Frame(self, call.at.module, call.at.offset, END), call)

    def _run(self, module: Module, at: Location | None) -> None:
        wanted = self.finder.follows(module) and len(self._chain) < _MAX_IMPORT_DEPTH
        if wanted and not module.started:
            module.started = True
            if module.top in self._trusted:
                self.assumed.append(module.name)
                return
            depth, doubts = len(self._chain), self.execution.doubts
            self._chain += [at] if at else []
            try:
                source = self.finder.read(module) if module.program else None
                if source and source.lazy_from is None:
                    program_scan.run_module(self, module, source)
                else:
                    scan.run_module(self, module, self._passed_over)
            except Raised as raised:
                module.raised = raised.through(None)
                self._forget_imports(module)
            finally:
                del self._chain[depth:]
                self.execution.restore_doubts(doubts)

    def _forget_imports(self, failed: Module) -> None:
        """Each root has a process of its own. Programs share one, in which submodules stay."""
        below = failed.name + "."
        self._imported.pop(failed.name, None)
        for name in [] if self.finder.has_programs else list(self._imported):
            if name.startswith(below):
                del self._imported[name]

    def _missing(self, name: str, parent: Module | None, leaf: str, at: Location | None) -> Value:
        # A package's faults against itself are damage, which its RECORD shows better.
        foreign = at and (at.module.program or at.module.top != name.partition(".")[0])
        if at and not foreign and self.finder.has_programs and self.finder.installer_of(name):
            return self.execution.fail(Reason("module", name), at)
        certain = self.absence.lacks_module(parent, leaf) if parent else self.finder.sees_everything
        if at and foreign and certain:
            reason = Reason("module" if parent and parent.path else "package", name)
            return self.execution.fail(reason, at)
        return self.execution.doubt()
