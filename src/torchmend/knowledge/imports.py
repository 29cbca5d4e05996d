"""Where the import analysis starts, and what it takes on trust."""

from collections.abc import Iterable

from torchmend.knowledge.tables import remembered, rows, table
from torchmend.model.record import record
from torchmend.model.versions import normalize_name, numbers


@record
class Entry:
    package: str
    feature: str
    targets: tuple[str, ...]
    source: str
    needs: tuple[str, ...] = ()


@record
class DynamicModules:
    """Modules that get names from compiled code or a loop, and the files that list those."""

    modules: tuple[str, ...]
    source: str
    stubs: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()
    binaries: tuple[str, ...] = ()
    words: tuple[str, ...] = ()  # plain words that only the binaries know


@record
class StandardModules:
    names: tuple[str, ...]
    source: str
    removed_in: str | None = None
    not_on: str | None = None


@record
class Removal:
    name: str
    package: str
    removed_in: str
    source: str

    def holds_for(self, version: str | None) -> bool:
        return numbers(version) >= numbers(self.removed_in)


def entries() -> tuple[Entry, ...]:
    return rows("imports", "entry", Entry)


def dynamic_modules() -> tuple[DynamicModules, ...]:
    """`witness` is the name of these rows in older tables."""
    return rows("imports", "dynamic", DynamicModules) + rows("imports", "witness", DynamicModules)


def standard_modules() -> tuple[StandardModules, ...]:
    return rows("imports", "standard", StandardModules)


def removal_of(name: str) -> Removal | None:
    """`name` is a dotted module or attribute; a row for one of its parents counts too.

    Only a user's own table has such rows, for packages that the history of names lacks.
    """
    found = rows("imports", "removal", Removal)
    matches = (row for row in found if f"{name}.".startswith(f"{row.name}."))
    return max(matches, key=lambda row: len(row.name), default=None)


def judged_by_history() -> dict[str, str]:
    found: dict[str, str] = table("imports").get("judged_by_history", {})
    return found


def implied_bases(name: str) -> tuple[str, ...]:
    """The base classes of a class that no history holds, such as one in a model's own code."""
    endings = table("imports").get("bases", {})
    return next((_words("bases", ending) for ending in endings if name.endswith(ending)), ())


def aliases() -> dict[str, str]:
    found: dict[str, str] = table("imports").get("aliases", {})
    return found


def suppliers_of(module: str) -> tuple[str, ...]:
    listed = _words("suppliers", module)
    return listed or ((normalize_name(module),) if module in _namesakes() else ())


def supplied_modules() -> list[str]:
    return [*table("imports").get("suppliers", {}), *_namesakes()]


@remembered
def _namesakes() -> dict[str, None]:
    return dict.fromkeys(table("imports").get("namesakes", {}).get("modules", "").split())


def likely_supplier(module: str, distributions: Iterable[str]) -> str | None:
    """Of distributions that someone has named, the one whose name best suits the module."""

    def closeness(name: str) -> tuple[bool, bool, bool]:
        listed = name in (*suppliers_of(module), *suppliers_of(top))
        words = {word.removeprefix("py") for word in name.split("-")}
        partly = {part.removeprefix("py") for part in normalize_name(top).split("-")} <= words
        return name == normalize_name(module), listed or name == normalize_name(top), partly

    top = module.partition(".")[0]
    best = max(sorted(distributions, key=len), key=closeness, default=None)
    return best if best and any(closeness(best)) else None


def modules_supplied_by(distribution: str) -> tuple[str, ...]:
    return _modules_by_supplier().get(distribution, ())


@remembered
def _modules_by_supplier() -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for module in supplied_modules():
        for name in suppliers_of(module):
            found[name] = (*found.get(name, ()), module)
    return found


def scope(key: str) -> tuple[str, ...]:
    """`anchors`, `not_followed` or `self_contained`."""
    return _words("scope", key)


def guards(key: str) -> tuple[str, ...]:
    """`words`, `decorators`, `contexts`, `reporting`, or one of the `lazy_` keys."""
    return _words("guards", key)


def _words(section: str, key: str) -> tuple[str, ...]:
    return tuple(table("imports").get(section, {}).get(key, ()))
