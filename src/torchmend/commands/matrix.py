"""What fits with what."""

import argparse
from typing import Any

from torchmend.commands import options
from torchmend.commands.output.console import columns, show_result, wrap
from torchmend.knowledge.builds import fitting_variants
from torchmend.knowledge.cuda import oldest_driver
from torchmend.knowledge.cuda_components import toolkit_release
from torchmend.knowledge.labels import label_of
from torchmend.knowledge.publishers import known_wheels, publishers
from torchmend.knowledge.releases import COMPANIONS, fitting_releases, torch_releases
from torchmend.model.environment import Platform
from torchmend.model.errors import InputError
from torchmend.model.machine import Machine
from torchmend.model.versions import cuda_of_variant, numbers, public, series
from torchmend.observe.environment.machine import with_stated_facts

_COLUMNS = (*COMPANIONS, "flash-attn")
_NOTE = (
    "Triton is the package triton on Linux and triton-windows on Windows. A dash means that "
    "torchmend knows of none. --gpu and --driver leave only the CUDA builds that suit them."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--torch", metavar="VERSION", help="only this release, such as 2.8")
    subject.add_argument("--cuda", metavar="RELEASE", help="list this CUDA release's components")
    options.add_machine(parser)
    options.add(parser, "--json")


def run(arguments: argparse.Namespace) -> int:
    if arguments.cuda is not None:
        data = cuda_matrix(arguments.cuda, arguments.platform)
        lines = cuda_lines(data)
    else:
        machine = with_stated_facts(Machine(), arguments.gpu, arguments.driver)
        data = {"releases": torch_matrix(arguments.torch, arguments.platform, machine)}
        lines = matrix_lines(data["releases"])
    show_result(arguments.json, data, lines)
    return 0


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
            "flash-attn": _newest_prebuilt("flash-attn", release.version, platform),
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


def _newest_prebuilt(name: str, torch_version: str, platform: Platform | None) -> str | None:
    systems: list[Platform] = [platform] if platform else ["windows", "linux"]
    versions = (
        public(wheel.version)
        for system in systems
        for publisher in publishers(name, system)
        for wheel in known_wheels(publisher, name)
        if ("-win_" in wheel.filename) == (system == "windows")
        if label_of(wheel).fits_torch(torch_version)
    )
    return max(versions, key=numbers, default=None)


def matrix_lines(releases: list[dict[str, Any]]) -> list[str]:
    """Two tables, since one would not fit in 80 columns."""
    builds: list[tuple[str, ...]] = [("torch", "Python", "Triton", "on Windows", "CUDA builds")]
    companions: list[tuple[str, ...]] = [("torch", *_COLUMNS)]
    for row in releases:
        pythons = [python for python in row["python"] if not python.endswith("t")]
        windows = series((row["triton-windows"] or "").lstrip(">="))
        builds.append(
            (
                row["torch"],
                f"{pythons[0]} to {pythons[-1]}" if pythons else "-",
                row["triton"].lstrip("=~"),
                f"{windows}.x" if windows else "-",
                ", ".join(filter(None, map(cuda_of_variant, row["cuda"]))) or "-",
            )
        )
        companions.append((row["torch"], *(row[name] or "-" for name in _COLUMNS)))
    return [*columns(builds), "", *columns(companions), "", *wrap(_NOTE)]


def cuda_lines(release: dict[str, Any]) -> list[str]:
    driver = f", for driver {release['oldest_driver']} or later" if release["oldest_driver"] else ""
    parts = [(part["name"], part["package"], part["version"]) for part in release["components"]]
    return [
        f"CUDA {release['cuda']}{driver}",
        "",
        *columns([("part", "package", "version"), *parts]),
    ]
