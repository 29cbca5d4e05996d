"""The builds of torch that a request allows on a machine, best first."""

import re
from collections.abc import Iterator
from dataclasses import replace

from torchmend.knowledge.builds import fitting_variants, pypi_variant, variants_of
from torchmend.knowledge.cuda import cuda_release, oldest_driver
from torchmend.knowledge.gpus import family_of
from torchmend.knowledge.releases import torch_release, torch_releases
from torchmend.mend.plan.fit import misfits
from torchmend.model.environment import TorchBuild
from torchmend.model.machine import Driver, Machine
from torchmend.model.plan import NoFit, Pin, Request
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import cuda_of_variant, numbers, public, satisfies, variant_of_cuda
from torchmend.model.wheel import python_series, wheel_at
from torchmend.observe.environment.torch_build import build_from_version


@record
class TorchChoice:
    build: TorchBuild | None = None  # None: there is no torch, and none is needed
    builds: tuple[str | None, ...] = (None,)  # of torchvision and the like, as in `Pin.builds`
    pin: Pin | None = None  # None: torch stays as it is


def torch_choices(
    request: Request | None, snapshot: Snapshot, needs_cuda: bool
) -> Iterator[TorchChoice | NoFit]:
    """Each release in turn: its builds, or why it has none."""
    if request is None or _is_met(request, snapshot):
        yield kept_torch(snapshot)
    elif request.url:
        yield _given_wheel(request, snapshot)
    else:
        for version in _versions(request, snapshot):
            try:
                _check_python(version, snapshot)
                variants = _variants(version, request, snapshot, needs_cuda)
            except NoFit as refusal:
                yield refusal
                continue
            yield from (_choice(version, variant, request, snapshot) for variant in variants)


def kept_torch(snapshot: Snapshot) -> TorchChoice:
    torch, recorded = snapshot.torch, snapshot.version_of("torch")
    if torch is None:
        return TorchChoice()
    variant = variant_of(torch)
    if variant is None or not _index_serves(torch.version, variant, snapshot):
        return TorchChoice(torch, (variant,))
    return TorchChoice(torch, (variant, None) if "+" in (recorded or "") else (None, variant))


def variant_of(torch: TorchBuild) -> str | None:
    label = torch.version.partition("+")[2]
    if re.fullmatch(r"cu\d+|cpu|rocm[\d.]+|xpu", label):
        return label
    if torch.backend == "cuda" and torch.cuda:
        return variant_of_cuda(torch.cuda)
    return "cpu" if torch.backend == "cpu" else None


def _is_met(request: Request, snapshot: Snapshot) -> bool:
    torch = snapshot.torch
    if torch is None or request.reinstall or request.url:
        return False
    if not satisfies(torch.version, request.specifier):
        return False
    if request.variant:
        return request.variant == variant_of(torch)
    return not (torch.backend == "cpu" and snapshot.machine.gpus)


def _versions(request: Request, snapshot: Snapshot) -> list[str]:
    """The newest first; or, where torch is installed, the nearest to it."""
    known = [release.version for release in torch_releases()]
    allowed = [version for version in known if satisfies(version, request.specifier)]
    if not allowed:
        if exact := re.fullmatch(r"===?([\w.]+)", request.specifier):
            return [exact[1]]
        raise NoFit(f"No torch from {known[0]} to {known[-1]} matches {request.specifier}.")
    if snapshot.torch is None:
        return allowed[::-1]
    return [version for version in torches_near(snapshot.torch.version) if version in allowed]


def torches_near(wanted: str) -> list[str]:
    """That release, then later series before earlier ones; in each the last patch first."""
    here = (*numbers(wanted), 0, 0)[:2]

    def distance(version: str) -> tuple[bool, bool, int, int]:
        major, minor, patch = numbers(version)
        steps = (major - here[0]) * 100 + minor - here[1]
        return version != public(wanted), steps < 0, abs(steps), -patch

    return sorted((release.version for release in torch_releases()), key=distance)


def _check_python(version: str, snapshot: Snapshot) -> None:
    release, python = torch_release(version), python_series(snapshot)
    if snapshot.interpreter.architecture == "x86":
        raise NoFit("torch has no wheels for a 32-bit Python.", "Use a 64-bit Python.")
    if release and python not in (pythons := release.pythons_on(snapshot.platform)):
        raise NoFit(
            f"torch {version} has no wheel for Python {python} (only {', '.join(pythons)})."
        )


def _variants(
    version: str, request: Request, snapshot: Snapshot, needs_cuda: bool
) -> list[str | None]:
    torch, machine = snapshot.torch, snapshot.machine
    current, architecture = variant_of(torch) if torch else None, snapshot.interpreter.architecture
    if snapshot.platform == "macos":
        return [None]
    if request.variant:
        existing = variants_of(version, snapshot.platform, architecture)
        if cuda_of_variant(request.variant) and existing and request.variant not in existing:
            listed = ", ".join(existing)
            raise NoFit(f"torch {version} has no {request.variant} build (only {listed}).")
        return [request.variant]
    if torch and request.reinstall and public(torch.version) == version:
        return [current]
    if torch and torch.backend in ("rocm", "xpu"):
        if current is None:
            raise NoFit(f"torchmend cannot tell which {torch.backend} build replaces this torch.")
        return [current]
    if not (needs_cuda or _wants_cuda(torch, machine)):
        return ["cpu"]
    _check_driver(snapshot)
    known = version if torch_release(version) else torches_near(version)[0]
    fitting = fitting_variants(known, snapshot.platform, machine, architecture)
    if not fitting:
        raise NoFit(_why_no_variant(version, snapshot))
    return [*sorted(fitting, key=lambda variant: variant != current)]


def _check_driver(snapshot: Snapshot) -> None:
    driver = snapshot.machine.driver.version
    for gpu in snapshot.machine.gpus or ():
        family = family_of(gpu.sm or 0)
        first = cuda_release(family.first_cuda) if family else None
        branch = numbers(first.driver_on(snapshot.platform))[:1] if first else ()
        if driver and numbers(driver)[:1] < branch:
            raise NoFit(f"The {gpu.name} needs driver {branch[0]} or later, not {driver}.")


def _wants_cuda(torch: TorchBuild | None, machine: Machine) -> bool:
    if machine.gpus or "nvidia" in (machine.gpu_vendors or ()):
        return True
    return torch.backend != "cpu" if torch else machine.gpus is None


def _why_no_variant(version: str, snapshot: Snapshot) -> str:
    machine, platform = snapshot.machine, snapshot.platform
    any_driver = Machine(machine.gpus, driver=Driver())
    for_gpus = fitting_variants(version, platform, any_driver, snapshot.interpreter.architecture)
    if not for_gpus:
        gpus = " and ".join(f"{gpu.name} (sm{gpu.sm})" for gpu in machine.gpus or ())
        return f"No CUDA build of torch {version} has code for the {gpus or 'GPU'}."
    needed = oldest_driver(cuda_of_variant(min(for_gpus)) or "", platform)
    return (
        f"torch {version}+{min(for_gpus)} needs driver {needed} or later, and this one is "
        f"{machine.driver.version}."
    )


def _index_serves(version: str, variant: str, snapshot: Snapshot) -> bool:
    """Whether PyPI's build of this release is that variant."""
    served = pypi_variant(version, snapshot.platform, snapshot.interpreter.architecture)
    return served in (None, variant)


def _choice(version: str, variant: str | None, request: Request, snapshot: Snapshot) -> TorchChoice:
    builds: tuple[str | None, ...] = (variant,)
    if variant and _index_serves(version, variant, snapshot) and torch_release(version):
        labelled = "+" in (snapshot.version_of("torch") or "") and request.reinstall
        builds = (variant, None) if labelled else (None, variant)
    elif variant == "cpu" and not (snapshot.torch or request.variant):
        builds = (variant, None)  # PyPI's build for Linux is larger, but also runs without a GPU
    build = build_from_version(f"{version}+{variant}" if variant else version)
    reason = _why_this_build(build, snapshot)
    pin = Pin("torch", f"=={version}", request.extras, builds, build.version, replaces=True)
    pin = replace(pin, alone=request.alone, reason=reason, hashes=request.hashes)
    return TorchChoice(build, builds, pin)


def _why_this_build(build: TorchBuild, snapshot: Snapshot) -> str:
    if build.cuda:
        gpus = " and ".join(dict.fromkeys(gpu.name for gpu in snapshot.machine.gpus or ()))
        return f"CUDA {build.cuda}" + (f", for the {gpus}" if gpus else "")
    return "CPU only" if build.backend == "cpu" else ""


def _given_wheel(request: Request, snapshot: Snapshot) -> TorchChoice | NoFit:
    wheel = wheel_at(request.url or "")
    if wheel is None:
        return NoFit("torchmend installs torch only from a wheel.")
    if wrong := misfits(wheel, snapshot, None):
        return NoFit(f"{wheel.filename} does not fit: {'; '.join(wrong)}.")
    build = build_from_version(wheel.version)
    pin = Pin("torch", version=wheel.version, wheel=wheel, replaces=True)
    return TorchChoice(build, (variant_of(build),), pin)
