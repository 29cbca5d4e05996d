"""Which packages make up the stack, and facts about them that no version number carries."""

import re

from torchmend.knowledge.tables import rows, table
from torchmend.model.environment import Distribution
from torchmend.model.record import record
from torchmend.model.serialize import from_data

_REQUIRES_TORCH = re.compile(r"torch(?![\w.-])(?!.*\bextra\b)")


@record
class Flavours:
    names: tuple[str, ...]
    module: str
    source: str
    interchangeable: bool = False  # of one version, any of them serves the usual purposes


@record
class Namesake:
    name: str
    summary: str
    versions: str
    really: str
    wanted: str
    source: str


@record
class PackageFact:
    name: str
    source: str
    versions: str = ""
    sm: int = 0
    major: int = 0


@record
class VcRuntime:
    minimum: str
    download: str
    needed_by: tuple[str, ...]
    source: str


def is_stack(name: str) -> bool:
    stack = table("packages")["stack"]
    return name in stack["names"] or name.startswith(tuple(stack["prefixes"]))


def belongs_to_stack(distribution: Distribution) -> bool:
    """By its name, or because it requires torch."""
    return is_stack(distribution.name) or any(map(_REQUIRES_TORCH.match, distribution.requires))


def headline_packages() -> list[str]:
    return list(table("packages")["stack"]["headline"])


def flavours() -> tuple[Flavours, ...]:
    return rows("packages", "flavours", Flavours)


def namesakes() -> tuple[Namesake, ...]:
    return rows("packages", "namesake", Namesake)


def package_facts(section: str) -> tuple[PackageFact, ...]:
    """The rows of `gpu_floor`, `needs_triton`, `numpy_1_only` or `needs_cudnn`."""
    return rows("packages", section, PackageFact)


def vc_runtime() -> VcRuntime:
    return from_data(VcRuntime, table("packages")["vc_runtime"])
