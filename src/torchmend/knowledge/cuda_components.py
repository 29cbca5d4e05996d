"""CUDA from pip: the wheels that make up each release, and which of them fit an environment."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from torchmend.knowledge.releases import torch_release
from torchmend.knowledge.tables import rows
from torchmend.model.environment import Platform
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.record import record
from torchmend.model.requirements import requirements_of
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, satisfies, series

if TYPE_CHECKING:
    from torchmend.model.plan import Request

CUDA_NAMES = ("cuda", "cudnn")
_COMPILER = frozenset({"nvcc", "nvvm", "crt", "cccl", "cudart"})
_LIBRARIES = {"nvrtc", "nvjitlink", "cublas", "cufft", "curand", "cusolver", "cusparse"}


@record
class Component:
    distribution: str
    version: str
    linux_only: bool = False

    @property
    def name(self) -> str:
        """NVIDIA's short name for it, such as "cublas"."""
        name = re.sub(r"^nvidia-(cuda-)?|-cu\d+$", "", self.distribution)
        return "cudart" if name == "runtime" else name


@record
class ToolkitRelease:
    version: str
    components: tuple[str, ...]  # "distribution==version"
    linux_only: tuple[str, ...]
    source: str

    def components_on(self, platform: Platform | None = None) -> tuple[Component, ...]:
        pins = self.components + (() if platform == "windows" else self.linux_only)
        return tuple(
            Component(pin.partition("==")[0], pin.partition("==")[2], pin in self.linux_only)
            for pin in sorted(pins)
        )


def toolkit_releases() -> tuple[ToolkitRelease, ...]:
    return rows("cuda_components", "release", ToolkitRelease)


def toolkit_release(version: str) -> ToolkitRelease:
    """The release of that number; "12.4" or "12" stands for its newest update."""
    if not re.fullmatch(r"\d{1,3}(\.\d{1,3}){0,3}", version):
        raise InputError(f"{version!r} is not a CUDA release; give one such as 12.8 or 12.8.1.")
    return _matching(f"=={version}")[-1]


def is_nvidia_wheel(name: str) -> bool:
    return name.startswith("nvidia-") or name == "cuda-toolkit"


def torch_pins(snapshot: Snapshot) -> dict[str, str]:
    """The versions of NVIDIA's wheels that torch requires, by distribution.

    From 2.11 on it pins `cuda-toolkit`, whose installed metadata, else the table, pins the rest.
    """
    torch, toolkit = snapshot.installed.get("torch"), snapshot.installed.get("cuda-toolkit")
    wanted = requirements_of(torch, snapshot, is_nvidia_wheel) if torch else []
    pins: dict[str, str] = {}
    for meta in [requirement for requirement in wanted if requirement.name == "cuda-toolkit"]:
        if toolkit and satisfies(toolkit.version, str(meta.specifier)):
            for extra in sorted(meta.extras):
                wanted[:0] = requirements_of(toolkit, snapshot, is_nvidia_wheel, extra)
            continue
        for release in toolkit_releases():
            if satisfies(release.version, str(meta.specifier)):
                parts = (c for c in release.components_on() if c.name in meta.extras)
                pins |= {part.distribution: f"=={part.version}.*" for part in parts}
    return pins | {r.name: str(r.specifier) for r in wanted if r.name != "cuda-toolkit"}


def requirements_for(requests: Sequence["Request"], snapshot: Snapshot) -> tuple[str, ...]:
    """The wheels that requests such as `cuda==12.4.1`, `cuda[nvcc]` and `cudnn` stand for."""
    asked = {request.name: request for request in requests if request.name in CUDA_NAMES}
    if asked and snapshot.platform == "macos":
        raise TorchmendError("NVIDIA makes no CUDA for macOS.")
    found: dict[str, str] = {}
    major = _major_in_use(snapshot)
    if request := asked.get("cuda"):
        release = _fitting_release(request.specifier, snapshot)
        pins, major = torch_pins(snapshot), numbers(release.version)[0]
        for component in _selected(release, request.extras, snapshot.platform):
            own = f"=={component.version}.*"
            found[component.distribution] = pins.get(component.distribution) or own
    if request := asked.get("cudnn"):
        name = f"nvidia-cudnn-cu{major}"
        found[name] = _cudnn_specifier(name, request.specifier, snapshot)
    for name in found:
        _refuse_overwriting(name, snapshot)
    return tuple(name + specifier for name, specifier in found.items())


def _matching(specifier: str) -> list[ToolkitRelease]:
    specifier = re.sub(r"^==\d+(\.\d+)?$", r"\g<0>.*", specifier)
    found = [release for release in toolkit_releases() if satisfies(release.version, specifier)]
    if not found:
        known = ", ".join(dict.fromkeys(series(each.version) or "" for each in toolkit_releases()))
        raise InputError(f"torchmend knows no CUDA release {specifier} on PyPI. It knows {known}.")
    return found


def _fitting_release(specifier: str, snapshot: Snapshot) -> ToolkitRelease:
    cuda = snapshot.torch.cuda if snapshot.torch else None
    matching = _matching(specifier or f"=={series(cuda) or _major_in_use(snapshot)}")
    pins = torch_pins(snapshot)
    own = [release for release in toolkit_releases() if series(release.version) == series(cuda)]
    # torch's pins sometimes mix two updates of a release; then the nearest one is torch's.
    fewest = min((len(_conflicts(release, pins)) for release in own), default=0)
    own = [release for release in own if len(_conflicts(release, pins)) == fewest]
    preferred = [release for release in matching if release in own]
    fitting = preferred or [release for release in matching if not _conflicts(release, pins)]
    if fitting:
        return fitting[-1]
    clash = _conflicts(matching[-1], pins)[0]
    advice = f" Ask for cuda=={own[-1].version}, which fits." if own else ""
    raise TorchmendError(
        f"CUDA {matching[-1].version} has {clash.distribution} {clash.version}, but torch "
        f"{snapshot.version_of('torch')} requires {pins[clash.distribution]}.{advice}"
    )


def _conflicts(release: ToolkitRelease, pins: dict[str, str]) -> list[Component]:
    return [
        component
        for component in release.components_on()
        if not satisfies(component.version, pins.get(component.distribution, ""))
    ]


def _selected(
    release: ToolkitRelease, extras: Collection[str], platform: Platform | None
) -> list[Component]:
    components = release.components_on(platform)
    names = {component.name for component in components}
    if unknown := set(extras) - names - {"all"}:
        raise InputError(
            f"CUDA {release.version} has no component {min(unknown)}. "
            f"It has {', '.join(sorted(names))}."
        )
    wanted = names if "all" in extras else set(extras) or _LIBRARIES | _COMPILER
    if "nvcc" in wanted:
        wanted |= _COMPILER
    return [component for component in components if component.name in wanted]


def _major_in_use(snapshot: Snapshot) -> int:
    """Without a hint it is 12, which the programs that bring no CUDA of their own still need."""
    cuda = snapshot.torch.cuda if snapshot.torch else None
    runtimes = (
        distribution.version
        for name, distribution in snapshot.installed.items()
        if name.startswith("nvidia-cuda-runtime")
    )
    return (numbers(cuda or next(runtimes, None)) or (12,))[0]


def _cudnn_specifier(name: str, specifier: str, snapshot: Snapshot) -> str:
    specifier = re.sub(r"^==\d+(\.\d+){0,2}$", r"\g<0>.*", specifier)
    pin, torch = torch_pins(snapshot).get(name), snapshot.torch
    if pin and pin.startswith("==") and satisfies(pin[2:], specifier) is False:
        raise TorchmendError(f"torch {snapshot.version_of('torch')} requires {name}{pin}.")
    # A torch that bundles cuDNN loads its own copy first, and cuDNN's parts must be of one version.
    release = torch_release(torch.version) if torch and torch.cuda else None
    bundled = f"=={series(release.cudnn)}.*" if release else ""
    return pin or specifier or bundled


def _refuse_overwriting(name: str, snapshot: Snapshot) -> None:
    """Wheels that differ only in their `-cuNN` suffix write the same files."""
    stem, suffixed, _ = name.rpartition("-cu")
    for other in snapshot.installed:
        if suffixed and other != name and re.fullmatch(rf"{re.escape(stem)}-cu\d\d", other):
            raise TorchmendError(f"{name} would overwrite the files of the installed {other}.")
