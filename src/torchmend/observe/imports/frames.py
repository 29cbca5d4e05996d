"""A piece of code that is being run, and what it can ask of the import system."""

import ast
from dataclasses import dataclass, field
from typing import Protocol

from torchmend.observe.imports.execution import Execution
from torchmend.observe.imports.finder import Finder
from torchmend.observe.imports.module_text import Statement
from torchmend.observe.imports.modules import Location, Module, Outcome, Raised, Reason
from torchmend.observe.imports.names import Names
from torchmend.observe.imports.values import Call, Scope, Value


class ImportSystem(Protocol):
    """Running code imports and calls, which runs code. `Simulation` closes that circle."""

    finder: Finder
    names: Names
    execution: Execution

    def import_module(self, name: str, at: Location | None) -> Value: ...
    def import_name(self, module: Value, name: str, at: Location) -> None: ...
    def run_file(self, module: Module, at: Location | None) -> None: ...
    def outcome(self, module: Module, statement: Statement) -> Outcome: ...
    def call(self, call: Call, caller: "Frame | None" = None) -> Value: ...


@dataclass(eq=False)
class Frame:
    system: ImportSystem
    module: Module
    offset: int  # of the top-level statement whose text is running
    now: int  # the module's globals are those bound before this position
    names: Scope = field(default_factory=dict)
    enclosing: tuple[Scope, ...] = ()  # the innermost first
    depth: int = 0  # of function calls
    handling: Raised | None = None
    refusal: Reason | None = None  # the test that chose the running branch

    def __post_init__(self) -> None:
        self.execution = self.system.execution
        self.scopes = (self.names, *self.enclosing)

    @property
    def is_lazy(self) -> bool:
        """Whether its imports only tell where a lazy module's names come from."""
        return not self.depth and self.module.is_lazy_at(self.offset)

    def at(self, node: ast.stmt | ast.expr) -> Location:
        return Location(self.module, self.offset, node.lineno)

    def nested(self) -> "Frame":
        return Frame(self.system, self.module, self.offset, self.now, {}, self.scopes, self.depth)
