"""What the paper interpreter computes with. Plain data stands for itself."""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from packaging.version import Version

from torchmend.model.fault import Lack
from torchmend.observe.imports.module_text import Source, Statement

if TYPE_CHECKING:
    from torchmend.observe.imports.simulation import World

Value = Any
_SCALARS = (str, int, float, type(None), Version)
END = 1 << 60  # a position after the last statement of any module


class Unclear(enum.Enum):
    UNKNOWN = "exists, with a value that we cannot tell"
    MAYBE = "may or may not exist"
    ABSENT = "certainly does not exist"
    OBJECT = "an object that is true and not None"


UNKNOWN, MAYBE, ABSENT, OBJECT = Unclear


@dataclass(eq=False)
class Module:
    name: str
    path: str | None = None  # None for a namespace package
    folders: tuple[str, ...] = ()  # where its submodules are
    source: Source | None = None  # None where there is no text to read
    foreign: dict[str, str] = field(default_factory=dict)  # other packages' modules, by alias
    started: bool = False
    raised: Raised | None = None
    outcomes: dict[int, Outcome] = field(default_factory=dict)  # by the statement's offset
    attributes: dict[str, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.top = self.name.partition(".")[0]

    @property
    def is_compiled(self) -> bool:
        return self.path is not None and not self.path.endswith(".py")

    def absolute(self, written: str) -> str:
        """The full name of a module that this one names relatively."""
        if written[:1] != ".":
            return written
        tail = written.lstrip(".")
        level = len(written) - len(tail)
        base = self.name.rsplit(".", level - 1 if self.folders else level)[0]
        return f"{base}.{tail}" if tail else base


class Location(NamedTuple):
    module: Module
    offset: int  # of the top-level statement
    line: int = 1  # within that statement


class Fault(NamedTuple):
    lack: Lack
    module: str
    name: str = ""
    by_attribute: bool = False
    distribution: str | None = None  # whose version was refused


class Raised(Exception):
    """An exception that the patient's code is certain to raise."""

    def __init__(
        self,
        classes: tuple[str, ...] | None,  # its class and that one's bases; None if unknown
        fault: Fault | None,
        chain: tuple[Location, ...],
    ) -> None:
        self.classes, self.fault, self.chain = classes, fault, chain

    def through(self, location: Location | None) -> Raised:
        return Raised(self.classes, self.fault, (location, *self.chain) if location else self.chain)


class Undecided(Exception):
    """We cannot tell what runs next."""


@dataclass
class Outcome:
    """What a top-level statement has done."""

    names: dict[str, Value] = field(default_factory=dict)
    body: list[ast.stmt] = field(default_factory=list)
    bindable: set[str] | None = None  # the names of all its branches, once they are asked for
    raised: Raised | None = None
    finished: bool = False


@dataclass(eq=False)
class Frame:
    world: World
    module: Module
    offset: int  # of the top-level statement whose text is running
    now: int  # the module's globals are those bound before this position
    names: dict[str, Value] = field(default_factory=dict)
    outer: Frame | None = None
    depth: int = 0  # of function calls
    handling: Raised | None = None
    refusal: Fault | None = None  # the version check that chose the running branch

    def at(self, node: ast.stmt | ast.expr) -> Location:
        return Location(self.module, self.offset, node.lineno)


@dataclass(frozen=True)
class Library:
    """A name in the standard library, or one whose behaviour we model."""

    name: str


@dataclass(eq=False)
class Later:
    """A bound name whose value is worked out only if it is needed."""

    compute: Callable[[], Value]


@dataclass(eq=False)
class Function:
    module: Module
    name: str
    statement: Statement  # the top-level statement that holds it
    node: ast.FunctionDef | None = None  # parsed on the first call
    closure: Frame | None = None
    may_fail: bool | None = None
    is_plain: bool | None = None  # whether a call simply runs its body
    results: dict[tuple[Value, ...], Value] = field(default_factory=dict)


@dataclass(frozen=True)
class Class:
    lineage: tuple[str, ...] | None  # its name and those of its bases; None if one is unknown


@dataclass(eq=False)
class Partial:
    """A mapping of which we know only some items."""

    known: dict[str, Value]


class InstalledText(str):
    """A version string that remembers whose it is."""

    distribution: str
    compares_as_version = False  # as torch.__version__ does


class InstalledVersion(Version):
    distribution: str


def installed_text(text: str, distribution: str, as_version: bool = False) -> InstalledText:
    tagged = InstalledText(text)
    tagged.distribution, tagged.compares_as_version = distribution, as_version
    return tagged


def forced(value: Value) -> Value:
    return value.compute() if isinstance(value, Later) else value


def is_data(value: Value) -> bool:
    """Whether Python's own operators give the right answer for it."""
    if isinstance(value, _SCALARS):
        return True
    if isinstance(value, (tuple, list, set, frozenset)):
        return all(map(is_data, value))
    return isinstance(value, dict) and all(map(is_data, value.values()))


def truth(value: Value) -> bool | None:
    if value is OBJECT or isinstance(value, Module | Function | Class):
        return True
    return None if isinstance(value, Unclear | Library) else bool(value)


MISSING_MODULE = ("ModuleNotFoundError", "ImportError", "Exception")
MISSING_NAME = ("ImportError", "Exception")
MISSING_ATTRIBUTE = ("AttributeError", "Exception")
