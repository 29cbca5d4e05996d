"""Everything that a diagnosis rests on. It serialises to JSON, so it can be replayed anywhere."""

from dataclasses import field
from functools import cached_property
from typing import Literal

from torchmend.model.environment import (
    Distribution,
    FileFault,
    Interpreter,
    Platform,
    Shadow,
    TorchBuild,
)
from torchmend.model.finding import Unchecked
from torchmend.model.imports import ImportReport
from torchmend.model.machine import Machine, Shell
from torchmend.model.native import NativeReport
from torchmend.model.program import Program
from torchmend.model.record import record
from torchmend.model.toolchain import Toolchain

TRITONS = ("triton-windows", "triton")  # those that torchmend installs
_PYTORCHS_TRITONS = ("pytorch-triton", "pytorch-triton-rocm", "pytorch-triton-xpu")
TRITON_DISTRIBUTIONS = (*TRITONS, *_PYTORCHS_TRITONS, "triton-rocm", "triton-xpu")
# The Summary of the empty `triton` distribution that stands in for `triton-windows`.
STAND_IN_SUMMARY = "Empty stand-in for triton-windows, written by torchmend"


@record
class Snapshot:
    """None means unknown, never absent."""

    origin: Literal["files", "text", "target"] = "files"  # "target": a machine given by flags
    chosen_because: str = ""  # such as "the active environment"
    platform: Platform | None = None
    foreign: bool = False  # read from another OS: nothing is known of its machine
    shell: Shell | None = None
    interpreter: Interpreter = field(default_factory=Interpreter)
    distributions: tuple[Distribution, ...] = ()  # in search order; the first of a name wins
    lists_everything: bool = True  # False where a package may be installed yet not listed
    torch: TorchBuild | None = None
    machine: Machine = field(default_factory=Machine)
    variables: dict[str, str] | None = None  # the environment variables that matter
    file_faults: tuple[FileFault, ...] = ()
    shadows: tuple[Shadow, ...] = ()
    native: NativeReport | None = None
    imports: ImportReport | None = None
    programs: tuple[Program, ...] = ()  # an application before its plug-ins
    toolchain: Toolchain | None = None
    no_compiler_hook: bool = False  # the ctypes launcher is switched on
    interrupted_change: str | None = None  # the summary of a change that did not finish
    unchecked: tuple[Unchecked, ...] = ()

    @cached_property
    def installed(self) -> dict[str, Distribution]:
        """The distribution that Python finds for each name."""
        found: dict[str, Distribution] = {}
        for distribution in self.distributions:
            found.setdefault(distribution.name, distribution)
        return found

    def program(self, name: str | None) -> Program | None:
        return next((program for program in self.programs if program.name == name), None)

    def version_of(self, name: str) -> str | None:
        distribution = self.installed.get(name)
        return distribution.version if distribution else None

    @property
    def tritons(self) -> tuple[Distribution, ...]:
        """The distributions that really supply the `triton` package."""
        present = (self.installed.get(name) for name in TRITON_DISTRIBUTIONS)
        return tuple(found for found in present if found and not is_stand_in(found))


def triton_for(platform: Platform | None) -> str:
    """The distribution to install for the `triton` package."""
    return "triton-windows" if platform == "windows" else "triton"


def is_stand_in(distribution: Distribution) -> bool:
    summary = distribution.summary or ""
    return distribution.name == "triton" and (
        summary == STAND_IN_SUMMARY
        or distribution.version.endswith("+standin")
        or any(line.startswith("triton-windows") for line in distribution.requires)
    )
