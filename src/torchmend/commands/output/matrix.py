"""The compatibility tables as text."""

from typing import Any

from torchmend.commands.output.console import columns, wrap
from torchmend.knowledge.releases import COMPANIONS
from torchmend.model.versions import cuda_of_variant, series

_NOTE = (
    "Triton is the package triton on Linux and triton-windows on Windows. A dash means that "
    "torchmend knows of none. --gpu and --driver leave only the CUDA builds that suit them."
)


def matrix_lines(releases: list[dict[str, Any]]) -> list[str]:
    """Two tables, since one would not fit in 80 columns."""
    builds: list[tuple[str, ...]] = [("torch", "Python", "Triton", "on Windows", "CUDA builds")]
    companions: list[tuple[str, ...]] = [("torch", *COMPANIONS)]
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
        companions.append((row["torch"], *(row[name] or "-" for name in COMPANIONS)))
    return [*columns(builds), "", *columns(companions), "", *wrap(_NOTE)]


def cuda_lines(release: dict[str, Any]) -> list[str]:
    driver = f", for driver {release['oldest_driver']} or later" if release["oldest_driver"] else ""
    parts = [(part["name"], part["package"], part["version"]) for part in release["components"]]
    return [
        f"CUDA {release['cuda']}{driver}",
        "",
        *columns([("part", "package", "version"), *parts]),
    ]
