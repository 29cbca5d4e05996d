"""Loads an application and its plug-ins, or a script, as they would be: in one process."""

import ast
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from torchmend.knowledge.applications import Plugins
from torchmend.knowledge.imports import likely_supplier, scope
from torchmend.model.fault import LoadFault
from torchmend.model.program import Program
from torchmend.model.requirements import split_requirement
from torchmend.observe.imports.finder import Finder
from torchmend.observe.imports.module_text import ModuleText, Statement, has_word, parse
from torchmend.observe.imports.modules import Location, Module, Note, Raised, Reason
from torchmend.observe.imports.packages import top_level_modules
from torchmend.observe.imports.roots import function_in
from torchmend.observe.imports.simulation import Simulation
from torchmend.observe.imports.values import Call
from torchmend.observe.programs.discovery import own_folder
from torchmend.observe.site import Site

_MAX_RETRIES = 25
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_IMPORTS = (ast.Import, ast.ImportFrom)


@dataclass
class Trace:
    """What happened as one program was loaded."""

    program: Program
    entries: list[Module] = field(default_factory=list)
    raised: Raised | None = None
    partial: list[Raised] = field(default_factory=list)
    disbelieved: list[Raised] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


class Loader:
    def __init__(
        self,
        site: Site,
        programs: list[Program],
        faults: Iterable[LoadFault] = (),
        hidden: Iterable[str] = (),
    ) -> None:
        self.site, self.home = site, site.home
        self.rules = site.home.application.plugins if site.home else Plugins()
        self.packages = {name: top_level_modules(site, d) for name, d in site.installed.items()}
        followed = (name for name in self.packages if not name.startswith(scope("not_followed")))
        owned = {own_folder(program): program.name for program in reversed(programs)}
        owned |= {program.path: program.name for program in programs}
        modules = (module for name in followed for module in self.packages[name])
        self.finder = Finder(site, modules, hidden, owned)
        self.python = Simulation(self.finder, faults=faults)

    def load(self, program: Program) -> Trace:
        trace, notes = Trace(program), self.python.execution.notes
        start, path = len(notes), self.finder.path
        load = {"application": self._application, "plugin": self._plugin, "script": self._script}
        load[program.kind](trace)
        if program.kind == "plugin" and self.rules.on_path:
            self.finder.set_path(path)
        trace.notes = notes[start:]
        return trace

    def attempt(self, trace: Trace, step: Callable[[], object]) -> Raised | None:
        """The failure that the step is certain to end in."""
        for _ in range(_MAX_RETRIES):
            try:
                with self.python.execution.separately():
                    step()
                return None
            except Raised as raised:
                if self.is_believed(raised):
                    return raised
                trace.disbelieved.append(raised)
                self.python.ignore_failure_at(raised.chain[-1])
        return None

    def run_entries(self, trace: Trace) -> Raised | None:
        failures = (self.attempt(trace, partial(self._enter, each)) for each in trace.entries)
        return next(filter(None, failures), None)

    def run_file(self, trace: Trace, path: str) -> Raised | None:
        module = self._module_at(path)
        return self.attempt(trace, partial(self.python.run_file, module, None))

    def is_believed(self, raised: Raised) -> bool:
        reason = raised.reason
        return reason is not None and not self.python.absence.is_patched(reason, raised.chain)

    def own_modules(self, program: Program) -> list[Module]:
        modules = self.finder.modules.values()
        return [m for m in modules if m and m.program == program.name and m.started and m.source]

    def _application(self, trace: Trace) -> None:
        assert self.home
        home, application = self.home, self.home.application
        listings = map(self.site.view.entries, home.paths(application.module_folders))
        supplied = (name.removesuffix(".py") for listing in listings for name in listing)
        code = home.code
        self.finder.host_supplies(
            (*application.modules, *supplied), application.modules if code else ()
        )
        if not code or not application.entry:
            return
        self.finder.set_path((code, *self.finder.path))
        main = self.finder.at_file("__main__", os.path.join(code, application.entry))
        trace.entries.append(main)
        trace.raised = self.run_entries(trace)
        required = [split_requirement(line)[0] for line in trace.program.requirements]
        for name in application.imports:
            if not trace.raised and likely_supplier(name, required):
                step = partial(self.python.import_module, name, Location(main, 0))
                trace.raised = self.attempt(trace, step)
        parts = () if trace.raised else home.paths(application.parts, code)
        trace.partial += filter(None, (self.run_file(trace, path) for path in parts))

    def _plugin(self, trace: Trace) -> None:
        assert self.home
        path, rules = trace.program.path, self.rules
        if rules.on_path:
            self.finder.set_path((path, *self.finder.path))
        early = self.home.paths(rules.early_entries, path)
        trace.partial += filter(None, (self.run_file(trace, each) for each in early))
        files = self.home.paths(rules.entries, path) if self.site.view.is_dir(path) else [path]
        trace.entries += map(self._module_at, files)
        trace.raised = self.run_entries(trace)
        if rules.hooks and trace.entries and not trace.raised:
            trace.raised = self._run_hooks(trace)
        if rules.later_imports and not trace.raised:
            self._try_later_imports(trace)

    def _script(self, trace: Trace) -> None:
        path = trace.program.path
        self.finder.set_path((os.path.dirname(path), *self.finder.path))
        main = self.finder.at_file("__main__", path)
        if path.endswith(".ipynb"):
            main.source = _notebook_code(self.site.view.read_text(path) or "")
        trace.entries.append(main)
        trace.raised = self.run_entries(trace)
        if not trace.raised:
            self._try_later_imports(trace)

    def _module_at(self, path: str) -> Module:
        stem = path.removesuffix(".py").removesuffix(os.sep + "__init__")
        return self.finder.at_file(stem.replace(".", "_x_"), path)

    def _enter(self, module: Module) -> None:
        self.python.run_file(module, None)
        for name in self.rules.calls if module.name != "__main__" else ():
            if function := function_in(module, name):
                self.python.call(Call(function, Location(module, function.statement.offset)))

    def _run_hooks(self, trace: Trace) -> Raised | None:
        entry = trace.entries[0].source
        if entry is None or entry.stars or has_word(entry.code, self.rules.defines[0]):
            return None
        return next(self._failing_imports(trace, self.rules.hooks), None)

    def _try_later_imports(self, trace: Trace) -> None:
        for raised in self._failing_imports(trace):
            if not is_optional(raised.reason, raised.chain[-1], trace.program):
                trace.partial.append(raised)

    def _failing_imports(self, trace: Trace, functions: tuple[str, ...] = ()) -> Iterator[Raised]:
        """Of the imports that stand under no condition in these functions, or in any."""
        for module in self.own_modules(trace.program):
            for statement, node in _imports_in_functions(module, functions):
                at = Location(module, statement.offset, node.lineno)
                if raised := self.attempt(trace, partial(self._import, node, at)):
                    yield raised

    def _import(self, node: ast.Import | ast.ImportFrom, at: Location) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                self.python.import_module(alias.name, at)
            else:
                origin = at.module.absolute("." * node.level + (node.module or ""))
                self.python.import_name(self.python.import_module(origin, at), alias.name, at)


def is_optional(reason: Reason | None, at: Location, program: Program) -> bool:
    """Whether code that need not run merely asks for something that the program does without."""
    if reason is None or not at.module.program:
        return reason is None
    if reason.lack == "package":
        required = (split_requirement(line)[0] for line in program.requirements)
        return likely_supplier(reason.module, required) is None
    return reason.lack == "version"


def _imports_in_functions(
    module: Module, names: tuple[str, ...]
) -> Iterator[tuple[Statement, ast.Import | ast.ImportFrom]]:
    marks = list(names) or ["    import ", "    from "]
    for statement in module.source.statements_with(marks) if module.source else ():
        for node in ast.walk(ast.Module(parse(statement.text) or [], [])):
            if isinstance(node, _FUNCTIONS) and (node.name in names or not names):
                imports = (each for each in node.body if isinstance(each, _IMPORTS))
                yield from ((statement, each) for each in imports)


def _notebook_code(text: str) -> ModuleText | None:
    """Its code cells as one text. Shell commands and magics stay, as comments."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        cells = (cell for cell in json.loads(text)["cells"] if cell["cell_type"] == "code")
        sources = ("".join(cell["source"]) for cell in cells)
        lines = [
            "# " + line if source.startswith("%%") or line.lstrip().startswith(("%", "!")) else line
            for source in sources
            for line in source.splitlines()
        ]
        return ModuleText("\n".join([*lines, ""]).encode(errors="replace"))
    return None
