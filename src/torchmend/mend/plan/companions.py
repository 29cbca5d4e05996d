"""The version or the file of each other package that goes with a chosen torch."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from torchmend.knowledge.labels import read_label
from torchmend.knowledge.releases import (
    COMPANIONS,
    companion_releases,
    companion_specifier,
    fitting_releases,
    torch_release,
)
from torchmend.knowledge.sources import (
    PrebuiltPackage,
    has_variants,
    labels_its_variant,
    prebuilt_package,
    repository_url,
)
from torchmend.knowledge.stack import package_facts
from torchmend.knowledge.triton import triton_windows_releases
from torchmend.mend.plan.fit import best_wheel, misfits
from torchmend.mend.plan.torch_choice import TorchChoice
from torchmend.model.environment import TorchBuild
from torchmend.model.plan import NoFit, Pin, Request
from torchmend.model.snapshot import TRITONS, Snapshot
from torchmend.model.versions import intersection, numbers, public, satisfies, series
from torchmend.model.wheel import Wheel, python_series, wheel_at

# The prebuilt wheels of a package that are on offer.
Catalog = Callable[[str, Snapshot], Sequence[Wheel]]


def goes_with_torch(name: str) -> bool:
    """Whether pip alone cannot be trusted to pick it."""
    return name in (*TRITONS, *COMPANIONS) or prebuilt_package(name) is not None


def pin_for(request: Request, torch: TorchChoice, snapshot: Snapshot, catalog: Catalog) -> Pin:
    pin = Pin(
        request.name,
        request.specifier,
        request.extras,
        replaces=request.reinstall,
        alone=request.alone,
        hashes=request.hashes,
    )
    if request.url:
        return _given_file(pin, request, torch.build, snapshot, catalog)
    if torch.build is None:
        return pin
    if package := prebuilt_package(request.name):
        return _prebuilt(pin, package, torch, snapshot, catalog)
    if request.name in TRITONS and not request.from_finding:
        return _triton(pin, torch.build, snapshot)
    if request.name in COMPANIONS and not request.from_finding:
        pin = _companion(pin, torch.build)
    return _with_builds(pin, request, torch, snapshot) if has_variants(pin.name) else pin


def _given_file(
    pin: Pin, request: Request, torch: TorchBuild | None, snapshot: Snapshot, catalog: Catalog
) -> Pin:
    wheel = wheel_at(request.url or "")
    if wheel is None:
        return replace(pin, url=request.url, replaces=True)
    if wrong := misfits(wheel, snapshot, torch):
        right = torch and best_wheel(catalog(wheel.name, snapshot), snapshot, torch)
        raise NoFit(
            f"{wheel.filename} does not fit: {'; '.join(wrong)}.",
            f"This one does, and `torchmend install {wheel.name}` takes it: {right.url}"
            if right
            else None,
        )
    # A file named on the command line may be a rebuild of the installed version.
    replaces = not request.yields or snapshot.version_of(wheel.name) != wheel.version
    return replace(pin, wheel=wheel, version=wheel.version, replaces=replaces)


def _triton(pin: Pin, torch: TorchBuild, snapshot: Snapshot) -> Pin:
    release = torch_release(torch.version)
    if snapshot.platform == "macos":
        raise NoFit("Triton has no wheels for macOS.")
    if torch.backend in ("rocm", "xpu") and pin.name == "triton":
        raise NoFit(f"A {torch.backend} build of torch brings its own Triton.")
    if release is None:
        return replace(pin, reason=f"torch {torch.version} is not in the tables")
    specifier, python = companion_specifier(pin.name, torch.version), python_series(snapshot)
    versions = [release.triton.lstrip("=~")]
    if pin.name != "triton":
        built = (found.version for found in triton_windows_releases() if python in found.pythons)
        versions = [version for version in built if satisfies(version, specifier or "")]
    if not (specifier and versions):
        raise NoFit(f"{pin.name} has no release for torch {release.version} on Python {python}.")
    allowed = [version for version in versions if satisfies(version, pin.specifier)]
    if not allowed:
        raise NoFit(f"torch {release.version} needs {pin.name}{specifier}, not {pin.specifier}.")
    reason = f"the Triton for torch {series(release.version)}"
    specifier = intersection(specifier, pin.specifier)
    return replace(pin, specifier=specifier, version=allowed[-1], reason=reason)


def _companion(pin: Pin, torch: TorchBuild) -> Pin:
    versions = [release.version for release in fitting_releases(pin.name, torch.version)]
    allowed = [version for version in versions if satisfies(version, pin.specifier)]
    if allowed:
        span = f">={allowed[0]},<={allowed[-1]}" if allowed[1:] else f"=={allowed[0]}"
        reason = f"built for torch {public(torch.version)}"
        return replace(pin, specifier=span, version=allowed[-1], reason=reason)
    # torchao imports on other torches too, and an unknown release is left to its own metadata.
    listed = any(satisfies(r.version, pin.specifier) for r in companion_releases(pin.name))
    if pin.name == "torchao" or torch_release(torch.version) is None or not listed:
        return pin
    fits = f" ({', '.join(versions)} is)" if versions else ""
    raise NoFit(f"No {pin.name}{pin.specifier} is built for torch {public(torch.version)}{fits}.")


def _with_builds(pin: Pin, request: Request, torch: TorchChoice, snapshot: Snapshot) -> Pin:
    builds = torch.builds if request.variant in (None, *torch.builds) else (request.variant,)
    if not labels_its_variant(pin.name):
        # PyPI has one CUDA build of it, which may do: the file analysis decides.
        first = request.variant or builds[0]
        builds = (None,) if "cpu" in builds else tuple(dict.fromkeys((first, *builds, None)))
    installed = (snapshot.version_of(pin.name) or "").partition("+")[2]
    other_build = bool(torch.pin or request.variant) and (installed or None) not in builds
    return replace(pin, builds=builds, replaces=pin.replaces or other_build)


def _prebuilt(
    pin: Pin, package: PrebuiltPackage, choice: TorchChoice, snapshot: Snapshot, catalog: Catalog
) -> Pin:
    torch, installed = choice.build or TorchBuild(""), snapshot.installed.get(pin.name)
    _check_gpus(package, snapshot)
    if installed and not pin.replaces and satisfies(installed.version, pin.specifier):
        label = read_label(installed.version)
        moved = choice.pin and not (label.or_higher and label.fits_torch(torch.version))
        same_cuda = not label.cuda or numbers(label.cuda)[:1] == numbers(torch.cuda)[:1]
        if _is_on_index(package, installed.version) or (not moved and same_cuda):
            return replace(pin, version=installed.version)
    offered = [w for w in catalog(pin.name, snapshot) if satisfies(w.version, pin.specifier)]
    served = not any(gpu.sm in package.unserved_sm for gpu in snapshot.machine.gpus or ())
    if served and (wheel := best_wheel(offered, snapshot, torch)):
        return replace(pin, wheel=wheel, version=wheel.version, replaces=True)
    built = f"`torchmend build {repository_url(package.repository)}` compiles it."
    # An installed compiled version is never swapped for the older one, which has less in it.
    older = package.on_index and satisfies(package.on_index, pin.specifier)
    if older and (installed is None or _is_on_index(package, installed.version)):
        reason = f"PyPI's older release, as no newer wheel fits; {built}"
        return replace(
            pin, specifier=f"=={package.on_index}", version=package.on_index, reason=reason
        )
    python = series(snapshot.interpreter.version)
    gpu = "" if served else ", this GPU"
    raise NoFit(
        f"No prebuilt {pin.name}{pin.specifier} is known for torch {torch.version}{gpu} and Python "
        f"{python} on {(snapshot.platform or '').title()}; {built}"
    )


def is_second_best(pin: Pin) -> bool:
    package = prebuilt_package(pin.name)
    return bool(package and pin.version and _is_on_index(package, pin.version))


def _is_on_index(package: PrebuiltPackage, version: str) -> bool:
    return bool(package.on_index and satisfies(version, f"<={package.on_index}"))


def _check_gpus(package: PrebuiltPackage, snapshot: Snapshot) -> None:
    gpus = [gpu for gpu in snapshot.machine.gpus or () if gpu.sm]
    best = max(gpus, key=lambda gpu: gpu.sm or 0, default=None)
    for floor in package_facts("gpu_floor"):
        if best and floor.name == package.name and (best.sm or 0) < floor.sm:
            raise NoFit(
                f"{package.name} needs a GPU of sm{floor.sm} or later, and the {best.name} is "
                f"sm{best.sm}."
            )
