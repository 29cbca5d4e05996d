"""Operations on strings, containers and versions: a short list of pure ones, done for real."""

import operator
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from packaging.version import Version

from torchmend.model.record import record
from torchmend.observe.imports.execution import Execution
from torchmend.observe.imports.modules import Reason
from torchmend.observe.imports.values import OBJECT, UNKNOWN, FileSpec, Value, is_data, truth

_MAX_LENGTH = 10_000
_TEXT_METHODS = {
    *("lower", "upper", "strip", "lstrip", "rstrip", "removeprefix", "removesuffix"),
    *("split", "rsplit", "partition", "rpartition", "startswith", "endswith", "isdigit", "count"),
    *("replace", "join", "format", "isidentifier"),
}
_VERSION_PARTS = {
    *("major", "minor", "micro", "release", "base_version", "public", "local"),
    *("is_devrelease", "is_prerelease", "dev"),
}
_PATH_PARTS = ("parent", "parents", "parts", "name", "stem", "suffix")
_LATER_NUMBERS = ("minor", "micro", "dev")
_PYTHON_VERSION_PARTS = ("major", "minor", "micro")
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NEGATED = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


@record
class PartialDict:
    """A mapping of which we know only some items."""

    known: dict[str, Value]


class InstalledText(str):
    """A version string that remembers whose it is."""

    distribution: str
    compares_as_version = False  # as torch.__version__ does


class InstalledVersion(Version):
    distribution: str


class InstalledNumber(int):
    """The first number of an installed version."""

    distribution: str


def integer(text: Value) -> Value:
    return _tagged(apply(int, text), text)


def installed_text(text: str, distribution: str, as_version: bool = False) -> InstalledText:
    tagged = InstalledText(text)
    tagged.distribution, tagged.compares_as_version = distribution, as_version
    return tagged


def apply(function: Callable[..., Any], *arguments: Value) -> Value:
    if not is_data(arguments):
        return UNKNOWN
    try:
        result = function(*arguments)
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError):
        return UNKNOWN
    too_long = isinstance(result, str | list | tuple) and len(result) > _MAX_LENGTH
    return UNKNOWN if too_long else result


def parse_version(text: Value) -> Value:
    if not isinstance(text, InstalledText):
        return apply(Version, text)
    version = apply(InstalledVersion, str(text))
    if version is not UNKNOWN:
        version.distribution = text.distribution
    return version


def attribute(owner: Value, name: str) -> Value:
    if isinstance(owner, Version) and name in _VERSION_PARTS:
        return _tagged(getattr(owner, name), None if name in _LATER_NUMBERS else owner)
    if isinstance(owner, PurePath) and name in _PATH_PARTS:
        return tuple(owner.parents) if name == "parents" else getattr(owner, name)
    if isinstance(owner, FileSpec) and name == "loader":
        return OBJECT
    if isinstance(owner, tuple) and name in _PYTHON_VERSION_PARTS:
        return item(owner, _PYTHON_VERSION_PARTS.index(name))
    return UNKNOWN


def call_method(owner: Value, name: str, arguments: list[Value], keywords: Value) -> Value:
    if keywords:
        return UNKNOWN
    if name == "format" and isinstance(owner, str) and ":" in owner:
        return UNKNOWN  # a width could ask for any amount of memory
    if isinstance(owner, str) and name in _TEXT_METHODS:
        return _tagged(apply(getattr(str(owner), name), *arguments), owner)
    if isinstance(owner, dict) and name in ("keys", "values", "items"):
        return list(getattr(owner, name)())
    if isinstance(owner, dict) and name == "get" and arguments and isinstance(arguments[0], str):
        return owner.get(*arguments[:2])
    if isinstance(owner, PartialDict) and name == "get" and arguments:
        return item(owner, arguments[0])
    if isinstance(owner, set) and name == "union":
        return apply(owner.union, *arguments)
    return UNKNOWN


def item(container: Value, key: Value) -> Value:
    container = container.known if isinstance(container, PartialDict) else container
    if isinstance(container, str | tuple | list | dict) and isinstance(key, str | int | slice):
        try:
            return container[key]  # type: ignore[index]
        except (TypeError, ValueError, LookupError):
            pass
    return UNKNOWN


def compare(execution: Execution, symbol: str, left: Value, right: Value) -> Value:
    if symbol in ("is", "is not"):
        return _negate(_is_same(left, right), symbol == "is not")
    if symbol in ("in", "not in"):
        container = list(right) if isinstance(right, dict) else right
        return _negate(apply(operator.contains, container, left), symbol == "not in")
    if any(getattr(side, "compares_as_version", False) for side in (left, right)):
        left, right = _as_version(left), _as_version(right)
    result = apply(_OPERATORS[symbol], left, right)
    if result is not UNKNOWN:
        _note_version_check(execution, symbol if result else _NEGATED[symbol], left, right)
    return result


def _note_version_check(execution: Execution, holds: str, left: Value, right: Value) -> None:
    """Should a `raise` follow, the opposite of what holds is what the code wants."""
    if holds in ("==", "!=") and any(map(_is_whole_version, (left, right))):
        left, right = parse_version(left), parse_version(right)
    if _distribution(right):
        holds, left, right = _MIRRORED.get(holds, holds), right, left
    owner = None if _distribution(right) else _distribution(left)
    if owner and (wanted := _specifier(_NEGATED[holds], left, right)):
        execution.note_check(Reason("version", "", wanted, distribution=owner))


def _is_whole_version(value: Value) -> bool:
    return isinstance(value, InstalledText) and value.count(".") > 1


def _distribution(value: Value) -> str | None:
    """Whose version it is, unless it is compared as text."""
    first = value[0] if isinstance(value, tuple | list) and value else value
    return first.distribution if isinstance(first, InstalledVersion | InstalledNumber) else None


def _specifier(symbol: str, installed: Value, bound: Value) -> str:
    if isinstance(bound, Version):
        return symbol + bound.public
    parts, limit = (list(x) if isinstance(x, tuple | list) else [x] for x in (installed, bound))
    if not limit or not all(isinstance(part, int) for part in limit):
        return ""
    # A version that is cut to (2, 2) stands for the whole series.
    if len(parts) == len(limit) < 3 and symbol in ("<=", ">"):
        symbol, limit = {"<=": "<", ">": ">="}[symbol], [*limit[:-1], limit[-1] + 1]
    series = ".*" if symbol in ("==", "!=") and len(limit) < 3 else ""
    return symbol + ".".join(map(str, limit)) + series


def _as_version(value: Value) -> Value:
    if isinstance(value, tuple):
        value = apply(lambda parts: ".".join(map(str, parts)), value)
    return value if isinstance(value, Version) else parse_version(value)


def _is_same(left: Value, right: Value) -> Value:
    if truth(left) is None or truth(right) is None:
        return UNKNOWN
    singleton = any(side is None or isinstance(side, bool) for side in (left, right))
    return left is right if singleton else UNKNOWN


def _negate(value: Value, wanted: bool) -> Value:
    return not value if wanted and value is not UNKNOWN else value


def _tagged(result: Value, origin: Value) -> Value:
    """A piece of an installed version still belongs to its distribution."""
    distribution = getattr(origin, "distribution", None)
    if distribution and isinstance(result, str):
        return installed_text(result, distribution)
    if distribution and type(result) is int:
        result = InstalledNumber(result)
        result.distribution = distribution
    if distribution and isinstance(result, list | tuple) and result:
        return type(result)([_tagged(result[0], origin), *result[1:]])
    return result
