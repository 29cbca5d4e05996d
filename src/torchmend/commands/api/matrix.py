"""What fits with what, as plain data."""

from typing import Any

from torchmend.knowledge.builds import fitting_variants
from torchmend.knowledge.cuda import oldest_driver
from torchmend.knowledge.cuda_components import toolkit_release
from torchmend.knowledge.releases import COMPANIONS, fitting_releases, torch_releases
from torchmend.model.environment import Platform
from torchmend.model.errors import InputError
from torchmend.model.machine import Machine
from torchmend.model.versions import numbers


def torch_matrix(
    version: str | None, platform: Platform | None, machine: Machine
) -> list[dict[str, Any]]:
    """One row for each torch release whose number starts with `version`."""
    wanted, known = numbers(version), torch_releases()
    releases = [r for r in known if numbers(r.version)[: len(wanted)] == wanted]
    if version is not None and not (wanted and releases):
        span = f"; it knows {known[0].version} to {known[-1].version}" if known else ""
        raise InputError(f"torchmend knows no torch {version}{span}.")
    return [
        {
            "torch": release.version,
            "released": release.released,
            "python": list(release.pythons_on(platform)),
            "cuda": sorted(fitting_variants(release.version, platform, machine)),
            "triton": release.triton,
            "triton-windows": release.triton_windows,
            **{name: _newest_fitting(name, release.version) for name in COMPANIONS},
        }
        for release in releases
    ]


def cuda_matrix(version: str, platform: Platform | None) -> dict[str, Any]:
    release = toolkit_release(version)
    return {
        "cuda": release.version,
        "oldest_driver": oldest_driver(release.version, platform),
        "components": [
            {"name": part.name, "package": part.distribution, "version": part.version}
            for part in release.components_on(platform)
        ],
    }


def _newest_fitting(name: str, torch_version: str) -> str | None:
    fitting = fitting_releases(name, torch_version)
    return fitting[-1].version if fitting else None
