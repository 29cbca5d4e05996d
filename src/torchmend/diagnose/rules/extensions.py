"""Packages that are bound to one torch: by their pin, by the tables, or by their wheel's name."""

from collections.abc import Iterator

from torchmend.diagnose.advice import PUBLISHED_WITH_TORCH, refit
from torchmend.knowledge.labels import BuildLabel, read_label
from torchmend.knowledge.releases import companion_release, torch_release, torch_releases
from torchmend.knowledge.stack import is_stack, package_facts
from torchmend.model.environment import Distribution, TorchBuild
from torchmend.model.finding import Finding, Fix, Goal, Severity, Unchecked
from torchmend.model.requirements import may_be_unmet, requirements_of
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, parse_version, public, satisfies, series


def built_for_another_torch(snapshot: Snapshot) -> Iterator[Finding]:
    torch = snapshot.torch
    for found in snapshot.installed.values():
        if torch is None or found.name in ("torch", "torchao"):
            continue
        label = read_label(found.version)
        label = label if label.torch else BuildLabel(found.built_for_torch)
        if label.fits_torch(torch.version) is False:
            built = f"{label.torch} or later" if label.or_higher else label.torch
            why = f"its wheel is labelled as built for torch {built}"
            yield _misfit(found, torch, why, _unless_sound(found, snapshot), snapshot)
        elif (pin := _torch_pin(found, snapshot)) and _excludes(pin, torch):
            yield _violated_pin(found, torch, pin, snapshot)


def _torch_pin(found: Distribution, snapshot: Snapshot) -> str | None:
    if may_be_unmet(found, "torch", snapshot.version_of("torch") or ""):
        for requirement in requirements_of(found, snapshot, only=lambda name: name == "torch"):
            return str(requirement.specifier)
    release = companion_release(found.name, found.version)
    return release.torch if release else None


def _excludes(pin: str, torch: TorchBuild) -> bool:
    """The CUDA build is another rule's matter, and a nightly counts as the release it leads to."""
    release = ".".join(map(str, numbers(torch.version)))
    return satisfies(torch.version, pin) is False and satisfies(release, public(pin)) is False


def _violated_pin(found: Distribution, torch: TorchBuild, pin: str, snapshot: Snapshot) -> Finding:
    why = f"it requires torch{pin}"
    native = any(not tag.endswith("-any") for tag in found.tags)
    if found.name in PUBLISHED_WITH_TORCH or (native and pin.startswith("==")):
        # Patch releases of torch keep their binary interface.
        same_series = pin.startswith("==") and series(pin[2:]) == series(torch.version)
        severity = "note" if same_series else _unless_sound(found, snapshot)
        return _misfit(found, torch, why, severity, snapshot)
    return Finding(
        "package-api-mismatch",
        "warning" if is_stack(found.name) else "note",
        f"{found.name} {found.version} asks for another torch",
        (found.name, "torch"),
        (f"{why}; torch is {torch.version}",),
        f"perhaps {found.name}; and installing it again would replace torch",
        refit(snapshot, found.name),
        "possible",
    )


def _misfit(
    found: Distribution, torch: TorchBuild, why: str, severity: Severity, snapshot: Snapshot
) -> Finding:
    return Finding(
        "extension-torch-mismatch",
        severity,
        f"{found.name} {public(found.version)} was built for another torch",
        (found.name, "torch"),
        (f"{found.name} {found.version}: {why}; torch is {torch.version}",),
        "" if severity == "note" else f"the compiled part of {found.name}",
        refit(snapshot, found.name),
        "possible" if severity == "note" else "likely",
    )


def _unless_sound(found: Distribution, snapshot: Snapshot) -> Severity:
    """Binaries that resolve outweigh a label that says they should not."""
    nightly = snapshot.torch and (v := parse_version(snapshot.torch.version)) and v.is_prerelease
    sound = snapshot.native and found.name in snapshot.native.sound
    return "warning" if sound or nightly else "error"


def built_for_another_cuda(snapshot: Snapshot) -> Iterator[Finding]:
    torch = snapshot.torch
    if torch is None or torch.cuda is None:
        return
    for found in snapshot.installed.values():
        local = found.version.partition("+")[2]
        cuda = found.built_for_cuda or ("cpu" if local == "cpu" else read_label(found.version).cuda)
        if found.name == "torch" or not cuda or not (severity := _cuda_clash(found, cuda, torch)):
            continue
        if found.name not in ("torchvision", "torchaudio"):
            severity = _unless_sound(found, snapshot)
        built = "the CPU only" if cuda == "cpu" else f"CUDA {cuda}"
        yield Finding(
            "extension-cuda-mismatch",
            severity,
            f"{found.name} was built for {built}, and torch for CUDA {torch.cuda}",
            (found.name, "torch"),
            (f"{found.name} {found.version} is a build for {built}; torch is {torch.version}",),
            f"the GPU operators of {found.name}" if cuda == "cpu" else f"import {found.name}",
            refit(snapshot, found.name),
            "likely",
        )


def _cuda_clash(found: Distribution, cuda: str, torch: TorchBuild) -> Severity | None:
    if cuda == "cpu":
        by_name: dict[str, Severity] = {"torchvision": "error", "torchaudio": "warning"}
        return by_name.get(found.name)
    # Until 2.11.1 torchaudio refuses to import over the minor number too.
    digits = 2 if found.name == "torchaudio" and numbers(found.version) < (2, 11, 1) else 1
    return "error" if numbers(cuda)[:digits] != numbers(torch.cuda)[:digits] else None


def torchao_kernels_off(snapshot: Snapshot) -> Iterator[Finding]:
    torchao, torch = snapshot.installed.get("torchao"), snapshot.torch
    release = torchao and companion_release("torchao", torchao.version)
    # Windows gets a wheel without kernels.
    if not torch or not release or not release.torch or snapshot.platform != "linux":
        return
    if numbers(release.version) >= (0, 13) and _excludes(release.torch, torch):
        yield Finding(
            "extension-torch-mismatch",
            "note",
            f"torchao {release.version} leaves its compiled kernels off with this torch",
            ("torchao", "torch"),
            (f"it loads them only for torch{release.torch}; torch is {torch.version}",),
            "torchao's own CUDA kernels; the rest of it does not need them",
            refit(snapshot, "torchao"),
        )


def numpy_2(snapshot: Snapshot) -> Iterator[Finding]:
    """For pasted lists; with the files at hand, the binaries tell."""
    numpy = None if snapshot.native else snapshot.version_of("numpy")
    for fact in package_facts("numpy_1_only"):
        version = snapshot.version_of(fact.name)
        rebuilt = version and snapshot.installed[fact.name].installer == "conda"
        if numbers(numpy) >= (2,) and satisfies(version, fact.versions) and not rebuilt:
            yield Finding(
                "numpy-abi-mismatch",
                "error",
                f"{fact.name} {version} does not work with NumPy 2",
                ("numpy", fact.name),
                (f"{fact.name} {version} was built for NumPy 1; NumPy is {numpy}",),
                f"every exchange of arrays between {fact.name} and NumPy",
                Fix("Install NumPy 1", (Goal("install", "numpy", ">=1.24,<2"),)),
                "likely",
            )


def newer_than_tables(snapshot: Snapshot) -> Iterator[Unchecked]:
    torch, known = snapshot.torch, torch_releases()
    if torch is None or not known or torch_release(torch.version):
        return
    why = f"torchmend's tables hold releases {known[0].version} to {known[-1].version} only"
    if numbers(torch.version) > numbers(known[-1].version):
        why = (
            "it is newer than what torchmend knows: its tables end with torch "
            f"{known[-1].version} of {known[-1].released}; a newer torchmend has newer ones"
        )
    yield Unchecked(f"which versions go with torch {torch.version}", why)


RULES = (
    built_for_another_torch,
    built_for_another_cuda,
    torchao_kernels_off,
    numpy_2,
    newer_than_tables,
)
