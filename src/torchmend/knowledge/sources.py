"""The packages whose wheels PyPI lacks."""

import os

from torchmend.knowledge.tables import rows, table
from torchmend.model.environment import Platform
from torchmend.model.record import record
from torchmend.model.versions import numbers, series


@record
class PrebuiltPackage:
    """A compiled package whose wheels are each bound to a torch or a CUDA, and are not on PyPI."""

    name: str
    repository: str  # of its source code
    source: str
    aliases: tuple[str, ...] = ()
    needs_triton: bool = False
    needs_torch: bool = True
    needs_gpu: bool = True
    newest_sm: int | None = None  # its kernels do not exist for later GPUs
    plain_on: tuple[Platform, ...] = ()  # where the index's source archive is the usual way
    unserved_sm: tuple[int, ...] = ()  # GPUs that need a build from source
    on_index: str | None = None  # the last of the older, pure-Python releases that PyPI has


def has_variants(name: str) -> bool:
    return labels_its_variant(name) or name in table("sources")["pytorch_index"]["unlabelled"]


def labels_its_variant(name: str) -> bool:
    return name in table("sources")["pytorch_index"]["labelled"]


def always_has_its_label(name: str, architecture: str | None) -> bool:
    """For aarch64, PyTorch's index names some builds of torch's companions as PyPI does."""
    return name == "torch" or architecture != "aarch64"


def uses_cxx11_abi(torch: str, variant: str | None) -> bool:
    """Whether PyTorch's own Linux build of that release does."""
    facts = table("sources")["cxx11_abi"]
    newer = numbers(torch) >= numbers(facts["from_torch"])
    return newer or f"{series(torch)}+{variant}" in facts["earlier"]


def prebuilt_package(name: str) -> PrebuiltPackage | None:
    known = rows("sources", "package", PrebuiltPackage)
    if found := next((row for row in known if name in (row.name, *row.aliases)), None):
        return found
    if os.environ.get("TORCHMEND_SOURCES"):
        from torchmend.knowledge.publishers import own_publishers

        if not has_variants(name) and any(name in own.packages for own in own_publishers()):
            return PrebuiltPackage(name, "", "", needs_gpu=False)
    return None


def has_plain_release(name: str, platform: Platform | None) -> bool:
    package = prebuilt_package(name)
    return package is not None and platform in package.plain_on
