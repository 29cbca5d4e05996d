"""Loads the TOML tables."""

import os
import pkgutil
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from torchmend.model.errors import InputError
from torchmend.model.serialize import ShapeError, from_data

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

T = TypeVar("T")
P = ParamSpec("P")
parse_toml = tomllib.loads


def remembered(lookup: Callable[P, T]) -> Callable[P, T]:
    """Cache a look-up that depends on nothing but its arguments and the tables."""
    by_tables: Callable[..., T] = cache(lambda _, *arguments, **named: lookup(*arguments, **named))

    @wraps(lookup)
    def remembering(*arguments: P.args, **named: P.kwargs) -> T:
        return by_tables(os.environ.get("TORCHMEND_TABLES"), *arguments, **named)

    return remembering


@cache
def bundled_table(module: str, path: str) -> dict[str, Any]:
    """The file at `path` from a module's folder; empty if there is none."""
    try:
        return tomllib.loads((pkgutil.get_data(module, path) or b"").decode())
    except OSError:
        return {}


def user_tables(folder: str) -> list[str]:
    """The names of the tables in a subfolder of TORCHMEND_TABLES."""
    root = os.environ.get("TORCHMEND_TABLES")
    path = os.path.join(root or "", folder)
    names = os.listdir(path) if root and os.path.isdir(path) else ()
    return sorted(f"{folder}/{name[:-5]}" for name in names if name.endswith(".toml"))


@remembered
def table(name: str) -> dict[str, Any]:
    """The bundled table `data/NAME.toml`, or its replacement in the folder TORCHMEND_TABLES."""
    replacements = os.environ.get("TORCHMEND_TABLES")
    path = os.path.join(replacements, f"{name}.toml") if replacements else ""
    if not os.path.isfile(path):
        return bundled_table(__name__, f"data/{name}.toml")
    return read_table(path)


def read_table(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as stream:
            return tomllib.loads(stream.read())
    except (OSError, ValueError) as error:
        raise InputError(f"The table {path} cannot be read: {error}") from None


@remembered
def rows(name: str, section: str, kind: type[T]) -> tuple[T, ...]:
    """The `[[section]]` rows of a table, as instances of a dataclass."""
    try:
        return tuple(from_data(kind, row) for row in table(name).get(section, ()))
    except ShapeError as error:
        raise InputError(f"A [[{section}]] row of {name}.toml is wrong: {error}") from None
