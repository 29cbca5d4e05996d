"""The version or the file of each other package that goes with a chosen torch."""

from dataclasses import replace

from torchmend.index.http import without_credentials
from torchmend.knowledge.releases import (
    COMPANIONS,
    companion_releases,
    companion_specifier,
    fitting_releases,
    torch_release,
)
from torchmend.knowledge.sources import (
    always_has_its_label,
    has_variants,
    labels_its_variant,
    prebuilt_package,
)
from torchmend.knowledge.triton import triton_windows_releases
from torchmend.mend.plan.fit import misfits
from torchmend.mend.plan.prebuilt import Catalog, prebuilt_pin
from torchmend.mend.plan.torch_choice import TorchChoice
from torchmend.model.environment import TorchBuild
from torchmend.model.plan import NoFit, Pin, Request
from torchmend.model.snapshot import TRITONS, Snapshot
from torchmend.model.versions import intersection, public, satisfies, series
from torchmend.model.wheel import python_series, wheel_at


def goes_with_torch(name: str) -> bool:
    """Whether its metadata alone does not tell which build fits."""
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
    package = prebuilt_package(request.name)
    if package and (torch.build or not package.needs_torch):
        return prebuilt_pin(pin, package, torch, snapshot, catalog)
    if torch.build is None:
        return pin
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
        right = torch and next(catalog(wheel.name, snapshot, torch), None)
        where = right and (right.filename if right.index else without_credentials(right.url))
        raise NoFit(
            f"{wheel.filename} does not fit: {'; '.join(wrong)}.",
            f"This one does, and `torchmend install {wheel.name}` takes it: {where}"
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
    labelled = always_has_its_label(pin.name, snapshot.interpreter.architecture)
    return replace(pin, builds=builds, replaces=pin.replaces or other_build, labelled=labelled)
