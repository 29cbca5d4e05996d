"""What the paper interpreter computes with. Plain data stands for itself."""

import ast
import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from packaging.version import Version

from torchmend.model.record import record
from torchmend.observe.imports.module_text import Statement
from torchmend.observe.imports.modules import Location, Module, Reason

Value = Any
Scope = dict[str, Value]
_SCALARS = (str, int, float, type(None), Version, PurePath)


class Unclear(enum.Enum):
    UNKNOWN = "exists, with a value that we cannot tell"
    MAYBE = "may or may not exist"
    ABSENT = "certainly does not exist"
    OBJECT = "an object that is true and not None"


UNKNOWN, MAYBE, ABSENT, OBJECT = Unclear


@record
class StandardName:
    """A name in the standard library, or one whose behaviour we model."""

    name: str


@record
class Deferred:
    """A bound name whose value is worked out only if it is needed."""

    compute: Callable[[], Value]


@dataclass(eq=False)
class Function:
    module: Module
    name: str
    statement: Statement  # the top-level statement that holds it
    node: ast.FunctionDef | None = None  # parsed on the first call
    closure: tuple[Scope, ...] = ()
    may_fail: bool | None = None
    is_plain: bool | None = None  # whether a call simply runs its body
    # Of a call without arguments: the value, whether it is doubtful, and the test behind it.
    result: tuple[Value, bool, Reason | None] | None = None


@record
class Call:
    function: Function
    at: Location
    arguments: tuple[Value, ...] = ()
    keywords: Scope = field(default_factory=dict)


@record
class FileSpec:
    """What `importlib.util.spec_from_file_location` returns."""

    module: Module


@record
class Class:
    lineage: tuple[str, ...] | None  # its name and those of its bases; None if one is unknown


def resolved(value: Value) -> Value:
    return value.compute() if isinstance(value, Deferred) else value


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
    return None if isinstance(value, Unclear | StandardName) else bool(value)
