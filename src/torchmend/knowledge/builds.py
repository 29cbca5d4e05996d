"""The CUDA builds of each torch release, and which one suits a machine."""

import os

from torchmend.knowledge.cuda import driver_matches, driver_runs
from torchmend.knowledge.releases import torch_release
from torchmend.knowledge.tables import remembered, rows, table
from torchmend.model.architectures import runs_on
from torchmend.model.environment import Platform
from torchmend.model.machine import Machine
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import cuda_of_variant, satisfies, variant_of_cuda


@record
class _Variants:
    torch: str
    variants: tuple[str, ...]
    source: str
    linux_only: tuple[str, ...] = ()


@record
class Architectures:
    variants: tuple[str, ...]
    sm: tuple[int, ...]
    source: str
    torch: str = ""
    floor_confirmed: bool = True
    platform: Platform | None = None

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(f"sm_{sm}" for sm in self.sm)


def torch_index(variant: str) -> str:
    """The address of PyTorch's index for a build, or of the mirror in TORCHMEND_TORCH_INDEX."""
    base = os.environ.get("TORCHMEND_TORCH_INDEX") or table("torch_builds")["index"]
    return f"{base.rstrip('/')}/{variant}"


@remembered
def variants_of(
    torch_version: str, platform: Platform | None, architecture: str | None = None
) -> tuple[str, ...]:
    """The CUDA builds known to exist, oldest CUDA first."""
    found: set[str] = set()
    for row in rows("torch_builds", _section("variants", platform, architecture), _Variants):
        if satisfies(torch_version, row.torch):
            found.update(row.variants, row.linux_only if platform == "linux" else ())
    found |= {pypi_variant(torch_version, platform, architecture) or "cpu"} - {"cpu"}
    return () if platform == "macos" else tuple(sorted(found))


@remembered
def variant_architectures(
    torch_version: str,
    variant: str,
    platform: Platform | None = None,
    architecture: str | None = None,
) -> Architectures | None:
    section = _section("architectures", platform, architecture)
    for row in rows("torch_builds", section, Architectures):
        applies = variant in row.variants and row.platform in (None, platform)
        if applies and satisfies(torch_version, row.torch):
            return row
    return None


def pypi_variant(
    torch_version: str, platform: Platform | None, architecture: str | None
) -> str | None:
    """The build that PyPI has of a release; None if the tables do not know."""
    cuda_from = table("torch_builds").get("aarch64_cuda_on_pypi", "")
    if platform != "linux" or (
        architecture == "aarch64" and not satisfies(torch_version, cuda_from)
    ):
        return "cpu"
    release = torch_release(torch_version)
    return variant_of_cuda(release.default_cuda) if release else None


def _section(name: str, platform: Platform | None, architecture: str | None) -> str:
    return f"aarch64_{name}" if (platform, architecture) == ("linux", "aarch64") else name


def fitting_variants(
    torch_version: str, platform: Platform | None, machine: Machine, architecture: str | None = None
) -> list[str]:
    """The builds that nothing known about the GPUs and the driver rules out, best first."""
    release = torch_release(torch_version)
    default = variant_of_cuda(release.default_cuda) if release else ""
    driver = machine.driver.version
    capabilities = [gpu.sm for gpu in machine.gpus or () if gpu.sm]

    def fits(variant: str) -> bool:
        built = variant_architectures(torch_version, variant, platform, architecture)
        return driver_runs(cuda_of_variant(variant) or "", driver, platform) is not False and all(
            built and runs_on(built.targets, sm) for sm in capabilities
        )

    def preference(variant: str) -> tuple[bool, bool, int]:
        # Third-party wheels are mostly built for the default, so the nearest to it comes first.
        outruns_driver = driver_matches(cuda_of_variant(variant) or "", driver, platform) is False
        number = int(variant[2:])
        return outruns_driver, variant > default, number if variant > default else -number

    return sorted(filter(fits, variants_of(torch_version, platform, architecture)), key=preference)


def best_variant(torch_version: str, snapshot: Snapshot) -> str | None:
    facts = snapshot.platform, snapshot.machine, snapshot.interpreter.architecture
    return next(iter(fitting_variants(torch_version, *facts)), None)
