"""Fixes that several rules give."""

import ntpath
from collections.abc import Iterator

from torchmend.knowledge.builds import best_variant
from torchmend.knowledge.releases import (
    CompanionRelease,
    companion_specifier,
    fitting_releases,
    torch_release,
)
from torchmend.knowledge.stack import vc_runtime
from torchmend.knowledge.triton import fitting_series, triton_windows_releases
from torchmend.model.environment import Distribution
from torchmend.model.finding import Fix, Goal
from torchmend.model.requirements import split_requirement
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot, triton_for
from torchmend.model.versions import public, series, series_specifier, variant_of_cuda

# Built once for each of torch's own builds, and published beside it.
PUBLISHED_WITH_TORCH = ("torchvision", "torchaudio", "xformers")
# torch stays, and it decides the version of the others.
FIXED_BY_TORCH = ("torch", *PUBLISHED_WITH_TORCH, *TRITON_DISTRIBUTIONS)


def refit(snapshot: Snapshot, package: str) -> Fix:
    """Make a package fit the installed torch."""
    if package in TRITON_DISTRIBUTIONS:
        return triton_fix(snapshot)
    torch = snapshot.torch
    if torch is None:
        return Fix(f"Install a {package} that fits", (Goal("refit", package),))
    build = f" and CUDA {torch.cuda}" if torch.cuda else ""
    made_for = f"made for torch {public(torch.version)}{build}"
    fitting = fitting_releases(package, torch.version)
    if not fitting:
        return Fix(f"Install a {package} {made_for}", (Goal("refit", package),))
    newest = fitting[-1]
    again = public(snapshot.version_of(package) or "") == newest.version
    variant = _variant_for(newest, again, snapshot)
    if again and _is_that_wheel(snapshot, snapshot.installed[package], variant):
        other = Goal("refit", package, f"!={newest.version}")
        return Fix(f"Install another {package} that is {made_for}", (other,))
    goal = Goal("reinstall" if again else "install", package, f"=={newest.version}", variant)
    return Fix(f"Install {package} {newest.version}, {made_for}", (goal,))


def _is_that_wheel(snapshot: Snapshot, installed: Distribution, variant: str | None) -> bool:
    """Whether installing its version again, from this index, is certain to give the same files."""
    local = installed.version.partition("+")[2]
    if snapshot.origin != "files" or installed.installer == "conda" or installed.built_for_torch:
        return False
    faults = snapshot.native.faults if snapshot.native else ()
    for_other_python = any(f.package == installed.name and f.family == "python" for f in faults)
    if for_other_python or any("-linux_" in tag for tag in installed.tags if not variant):
        return False  # the second is a build of the user's own
    built_for = installed.built_for_cuda
    label = local or (built_for if built_for in (None, "cpu") else variant_of_cuda(built_for or ""))
    return label == variant if variant else not local


def triton_pin(snapshot: Snapshot) -> str | None:
    """The Triton that this torch requires on Linux; its Windows wheel often lists that too."""
    torch = snapshot.installed.get("torch")
    for name, rest in map(split_requirement, torch.requires if torch else ()):
        if name in ("triton", "pytorch-triton") and rest:
            return public(rest.partition(";")[0].strip(" ()"))
    release = torch_release(snapshot.torch.version if snapshot.torch else None)
    return release.triton if release else None


def wanted_triton_series(snapshot: Snapshot) -> tuple[str, ...]:
    pin = triton_pin(snapshot)
    return fitting_series(snapshot.torch.version, pin) if pin and snapshot.torch else ()


def triton_fix(snapshot: Snapshot) -> Fix:
    windows = snapshot.platform == "windows"
    name = triton_for(snapshot.platform)
    wanted = wanted_triton_series(snapshot)
    published = {series(release.version) for release in triton_windows_releases()}
    if windows and wanted and published and wanted[-1] not in published:
        return _no_windows_triton(wanted[-1])
    rivals = tuple(Goal("remove", other.name) for other in snapshot.tritons if other.name != name)
    # Removing one Triton takes the other's files with it.
    gutted = bool(rivals) and name in snapshot.installed
    if not wanted:
        goal = Goal("refit" if snapshot.torch else "install", name)
        if gutted:
            goal = reinstall(snapshot, snapshot.installed[name])
        return Fix(f"Install a {name} that fits torch", (*rivals, goal))
    specifier = series_specifier(wanted[-1]) if windows else triton_pin(snapshot) or ""
    goal = Goal("reinstall" if gutted else "install", name, specifier)
    summary = f"Install Triton {wanted[-1 if windows else 0]}"
    if snapshot.platform != "linux" and "triton-windows" not in snapshot.installed:
        summary += " (on Windows the package is triton-windows)"
    return Fix(summary, (*rivals, goal))


def _no_windows_triton(wanted: str) -> Fix:
    return Fix(
        f"This torch needs Triton {wanted}, and torchmend knows of no Windows build of that",
        steps=(
            "Use a torch that has one; `torchmend matrix` lists them, and "
            "`torchmend install torch==VERSION triton` moves the whole stack.",
        ),
    )


def reinstall(snapshot: Snapshot, distribution: Distribution) -> Goal:
    version, _, local = distribution.version.partition("+")
    if local and local == installed_variant(snapshot):
        return Goal("reinstall", distribution.name, f"=={version}", local)
    return Goal("reinstall", distribution.name, f"=={distribution.version}")


def installed_variant(snapshot: Snapshot) -> str | None:
    """The PyTorch index that torch came from; None for PyPI's, conda's or a source build."""
    local = (snapshot.version_of("torch") or "").partition("+")[2]
    return local if local.startswith(("cu", "cpu", "rocm", "xpu")) else None


def _variant_for(release: CompanionRelease, again: bool, snapshot: Snapshot) -> str | None:
    """PyPI has one build of a release: if that is installed and does not fit, it is no cure."""
    if release.name not in PUBLISHED_WITH_TORCH:
        return None
    cuda = snapshot.torch.cuda if snapshot.torch else None
    # On Windows PyPI has the CPU builds, but for xformers, which has CUDA builds only.
    windows, xformers = snapshot.platform == "windows", release.name == "xformers"
    if cuda and (again or (windows and not (xformers and "windows" in release.platforms))):
        return variant_of_cuda(cuda)
    variant = installed_variant(snapshot)
    return None if variant == "cpu" and (xformers or windows) else variant


def move_torch(snapshot: Snapshot, version: str, variant: str | None) -> tuple[Goal, ...]:
    """Goals for another torch, with the installed packages that are bound to it."""
    return (Goal("install", "torch", f"=={version}", variant), *_bound(snapshot, version, variant))


def _bound(snapshot: Snapshot, version: str, variant: str | None) -> Iterator[Goal]:
    for name in PUBLISHED_WITH_TORCH:
        if name in snapshot.installed and (fitting := fitting_releases(name, version)):
            yield Goal("install", name, f"=={fitting[-1].version}", variant)
    same_series = snapshot.torch and series(snapshot.torch.version) == series(version)
    specifier = companion_specifier("triton-windows", version)
    if "triton-windows" in snapshot.installed and specifier and not same_series:
        yield Goal("install", "triton-windows", specifier)


def other_build(snapshot: Snapshot) -> Fix | None:
    """The installed torch release in a CUDA build that suits the machine, if there is one."""
    release = torch_release(snapshot.torch.version if snapshot.torch else None)
    variant = release and best_variant(release.version, snapshot)
    if not release or not variant:
        return None
    goals = move_torch(snapshot, release.version, variant)
    return Fix(f"Install the {variant} build of torch {release.version}", goals)


def vc_runtime_fix(snapshot: Snapshot, path: str | None) -> Fix:
    """`path` is the outdated DLL that Windows picks, if there is one."""
    install = f"Install Microsoft's current Visual C++ runtime: {vc_runtime().download}"
    folder = ntpath.dirname(path or "")
    if folder.lower().endswith("blender.crt"):
        replace_them = (
            "Close Blender, keep a copy of the DLLs in "
            f"{folder}, and replace msvcp140*.dll and vcruntime140*.dll there with those of "
            "C:\\Windows\\System32; or use a newer Blender."
        )
        caveat = "A test with python.exe does not cover this: only Blender loads that folder."
        return Fix(
            "Give Blender a current Visual C++ runtime", steps=(install, replace_them, caveat)
        )
    if path is None or folder.lower().endswith("system32"):
        return Fix(
            "Install the current Visual C++ runtime",
            (Goal("repair", "vc-runtime"),),
            steps=(f"Or, as an administrator and for all programs: {install}",),
        )
    if snapshot.interpreter.kind == "conda":
        update = "Run: conda update -c conda-forge vc14_runtime"
        return Fix("Update conda's Visual C++ runtime", steps=(update,))
    return Fix(f"Put current Visual C++ runtime DLLs in {folder}", (Goal("repair", "vc-runtime"),))


def driver_steps(snapshot: Snapshot) -> tuple[str, ...]:
    """How to get a current NVIDIA driver, which depends on where the program runs."""
    place = snapshot.machine.place
    if place == "container":
        return (
            "The driver belongs to the host, not to the container: install or update it there.",
            "Start the container with access to the GPU, such as `docker run --gpus all`, which "
            "needs the NVIDIA Container Toolkit on the host.",
        )
    if place == "wsl":
        return (
            "Install the current driver in Windows, from https://www.nvidia.com/drivers, and run "
            "`wsl --shutdown`. Install no NVIDIA driver inside WSL: it hides the one of Windows.",
        )
    if snapshot.platform == "linux":
        return (
            "Install the current NVIDIA driver with your system's package manager (on Ubuntu: "
            "`sudo ubuntu-drivers install`) and restart the machine.",
        )
    return ("Install the current driver from https://www.nvidia.com/drivers and restart.",)
