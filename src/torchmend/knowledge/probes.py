"""How packages are tried by really importing them."""

from typing import Literal

from torchmend.knowledge.tables import rows, table
from torchmend.model.record import record


@record
class PackageProbe:
    name: str
    module: str
    source: str
    attention: str | None = None
    heads_first: bool = False
    tolerance: float = 0.02


def package_probes() -> tuple[PackageProbe, ...]:
    return rows("probes", "package", PackageProbe)


@record
class LazyFeatures:
    module: str
    targets: tuple[str, ...]
    source: str
    needs: tuple[str, ...] = ()


@record
class LackingHardware:
    needs: str
    messages: tuple[str, ...]
    source: str


def features() -> tuple[LazyFeatures, ...]:
    return rows("probes", "feature", LazyFeatures)


def lacking_hardware() -> tuple[LackingHardware, ...]:
    return rows("probes", "lacking", LackingHardware)


def import_order(key: Literal["last", "never"]) -> tuple[str, ...]:
    return tuple(table("probes").get("order", {}).get(key, ()))


def offline_variables() -> dict[str, str]:
    return dict(table("probes").get("offline", {}).get("variables", {}))
