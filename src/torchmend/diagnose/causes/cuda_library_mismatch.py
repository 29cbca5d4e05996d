from collections.abc import Iterator

from torchmend.diagnose.advice import reinstall
from torchmend.diagnose.causes.broken_install import file_evidence
from torchmend.knowledge.cuda_components import is_nvidia_wheel, toolkit_releases, torch_pins
from torchmend.knowledge.releases import torch_release
from torchmend.model.fault import importing
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.requirements import may_be_unmet, split_requirement
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, satisfies, series


def _is_pin(line: str) -> bool:
    return is_nvidia_wheel(split_requirement(line)[0])


def against_torch_pins(snapshot: Snapshot) -> Iterator[Finding]:
    """Only the loader model can prove that such a wheel fails; then the two findings merge."""
    pinning = [snapshot.installed.get(name) for name in ("torch", "cuda-toolkit")]
    wheels = [found for found in snapshot.installed.values() if is_nvidia_wheel(found.name)]
    if not any(may_be_unmet(by, w.name, w.version) for by in pinning if by for w in wheels):
        return
    for name, pin in torch_pins(snapshot).items():
        version = snapshot.version_of(name)
        if version is None or satisfies(version, pin) is not False:
            continue
        older = numbers(version) < numbers(pin.lstrip("=~><"))
        yield Finding(
            "cuda-library-mismatch",
            "warning" if older else "note",
            f"{name} is {'older' if older else 'newer'} than the one that torch was built with",
            (name, "torch"),
            (f"torch requires {name}{pin}; {version} is installed",),
            "perhaps import torch, or its GPU operations" if older else "",
            Fix(f"Install the {name} that torch requires", (Goal("install", name, pin),)),
            "likely" if older else "possible",
        )


def overwritten_by_another_cuda(snapshot: Snapshot) -> Iterator[Finding]:
    for fault in snapshot.file_faults:
        other = fault.other or ""
        if not is_nvidia_wheel(other) or fault.distribution not in torch_pins(snapshot):
            continue
        goals = (Goal("remove", other), reinstall(snapshot, snapshot.installed[fault.distribution]))
        yield Finding(
            "cuda-library-mismatch",
            "error" if any(".so" in path or ".dll" in path for path in fault.examples) else "note",
            f"{other} has overwritten the library that torch needs",
            (fault.distribution, other),
            (file_evidence(fault, f"were overwritten by {other}"),),
            "import torch, or its GPU operations",
            Fix(f"Remove {other} and install {fault.distribution} again", goals),
            broken=importing("torch"),
        )


def mixed_releases(snapshot: Snapshot) -> Iterator[Finding]:
    """Where torch's own pins are not at hand. A library newer than the rest does no harm."""
    torch = snapshot.installed.get("torch")
    pinned = snapshot.platform != "windows" and torch and any(map(_is_pin, torch.requires))
    if pinned or not any(name.startswith("nvidia-") for name in snapshot.installed):
        return
    if snapshot.platform == "windows" and snapshot.torch and snapshot.torch.cuda:
        return  # it brings its own libraries
    releases = _releases_of_wheels(snapshot)
    for name, own in releases.items():
        ahead = {
            other: theirs[0]
            for other, theirs in releases.items()
            if other != name and theirs[0][0] == own[-1][0] and theirs[0] > own[-1]
        }
        expected = _expected_release(snapshot, ahead)
        if expected and expected[0] == own[-1][0] and expected > own[-1]:
            yield _behind(name, own[-1], expected, snapshot)


def _releases_of_wheels(snapshot: Snapshot) -> dict[str, list[tuple[int, ...]]]:
    """For each installed component, the CUDA releases (major, minor) that ship its version."""
    found: dict[str, list[tuple[int, ...]]] = {}
    for release in toolkit_releases():
        for part in release.components_on(None):
            if satisfies(snapshot.version_of(part.distribution), f"=={part.version}.*"):
                found.setdefault(part.distribution, []).append(numbers(release.version)[:2])
    return {name: sorted(releases) for name, releases in found.items()}


def _expected_release(snapshot: Snapshot, ahead: dict[str, tuple[int, ...]]) -> tuple[int, ...]:
    return numbers(torch_cuda(snapshot))[:2] or max(ahead.values(), default=())


def torch_cuda(snapshot: Snapshot) -> str | None:
    """A Linux torch with no label in its version is PyPI's."""
    torch = snapshot.torch
    release = torch_release(torch.version) if torch and torch.backend is None else None
    if release and snapshot.platform == "linux":
        return release.default_cuda
    return torch.cuda if torch else None


def _behind(
    name: str, own: tuple[int, ...], expected: tuple[int, ...], snapshot: Snapshot
) -> Finding:
    old, new = (".".join(map(str, release)) for release in (own, expected))
    versions = [
        part.version
        for release in toolkit_releases()
        for part in release.components_on(None)
        if series(release.version) == new and part.distribution == name
    ]
    goals = tuple(Goal("install", name, f"=={version}") for version in versions[-1:])
    # cuSPARSE imports symbols that carry its own release's number from nvJitLink.
    fatal = "nvjitlink" in name and bool(torch_cuda(snapshot)) and snapshot.native is None
    return Finding(
        "cuda-library-mismatch",
        "error" if fatal else "warning",
        f"{name} is from an older CUDA release than the rest",
        (name,),
        (f"{name} {snapshot.version_of(name)} belongs to CUDA {old}; the rest need {new}",),
        "import torch" if fatal else "the CUDA libraries that depend on it",
        Fix(f"Install the {name} of CUDA {new}", goals),
        "likely",
        broken=importing("torch") if fatal else (),
    )


RULES = (against_torch_pins, overwritten_by_another_cuda, mixed_releases)
