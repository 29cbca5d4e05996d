from collections.abc import Iterator

from torchmend.diagnose.advice import PUBLISHED_WITH_TORCH, refit
from torchmend.knowledge.labels import BuildLabel, read_label
from torchmend.knowledge.releases import companion_release
from torchmend.knowledge.stack import is_stack
from torchmend.model.environment import Distribution, TorchBuild
from torchmend.model.finding import Finding, Severity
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
            yield _misfit(found, torch, why, unless_sound(found, snapshot), snapshot)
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
        severity = "note" if same_series else unless_sound(found, snapshot)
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


def unless_sound(found: Distribution, snapshot: Snapshot) -> Severity:
    """Binaries that resolve outweigh a label that says they should not."""
    nightly = snapshot.torch and (v := parse_version(snapshot.torch.version)) and v.is_prerelease
    sound = snapshot.native and found.name in snapshot.native.sound
    return "warning" if sound or nightly else "error"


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


RULES = (built_for_another_torch, torchao_kernels_off)
