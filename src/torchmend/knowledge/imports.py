"""Where the import analysis starts, and what it takes on trust."""

from torchmend.knowledge.tables import rows, table
from torchmend.model.record import record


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


def entries() -> tuple[Entry, ...]:
    return rows("imports", "entry", Entry)


def dynamic_modules() -> tuple[DynamicModules, ...]:
    """`witness` is the name of these rows in older tables."""
    return rows("imports", "dynamic", DynamicModules) + rows("imports", "witness", DynamicModules)


def standard_modules() -> tuple[StandardModules, ...]:
    return rows("imports", "standard", StandardModules)


def removal_of(name: str) -> Removal | None:
    """`name` is a dotted module or attribute; a row for one of its parents counts too."""
    matches = (row for row in rows("imports", "removal", Removal) if _within(name, row.name))
    return max(matches, key=lambda row: len(row.name), default=None)


def aliases() -> dict[str, str]:
    found: dict[str, str] = table("imports").get("aliases", {})
    return found


def suppliers_of(module: str) -> tuple[str, ...]:
    return _words("suppliers", module)


def modules_supplied_by(distribution: str) -> tuple[str, ...]:
    known = table("imports").get("suppliers", {})
    return tuple(module for module in known if distribution in known[module])


def scope(key: str) -> tuple[str, ...]:
    """`anchors`, `not_followed` or `self_contained`."""
    return _words("scope", key)


def guards(key: str) -> tuple[str, ...]:
    """`words`, `decorators`, `contexts`, `reporting` or `lazy_fallbacks`."""
    return _words("guards", key)


def _words(section: str, key: str) -> tuple[str, ...]:
    return tuple(table("imports").get(section, {}).get(key, ()))


def _within(name: str, parent: str) -> bool:
    return name == parent or name.startswith(parent + ".")
