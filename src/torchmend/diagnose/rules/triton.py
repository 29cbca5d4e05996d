"""Triton against torch, by their versions. The import analysis adds the proof."""

from collections.abc import Iterator

from torchmend.diagnose.advice import triton_fix, wanted_triton_series
from torchmend.knowledge.stack import package_facts
from torchmend.knowledge.triton import breaks_with_newer_triton, triton_windows_releases
from torchmend.model.finding import Finding, Fix, Goal, Severity, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, parse_version, series

_LAST_FOR_TURING = "3.2"


def mismatch(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    torch = snapshot.torch
    if torch is None or not snapshot.tritons or torch.backend in ("rocm", "xpu"):
        return
    triton, wanted = snapshot.tritons[0], wanted_triton_series(snapshot)
    installed = series(triton.version)
    if not wanted or installed is None:
        why = f"torchmend's tables do not pair torch {torch.version} with a Triton"
        yield Unchecked("Triton's version against torch's", why)
        return
    if installed in wanted:
        return
    newer = numbers(installed) > numbers(wanted[-1])
    fix = triton_fix(snapshot)
    if not newer and installed == _LAST_FOR_TURING and _only_turing(snapshot):
        fix = Fix(f"Keep it if it works: Triton {installed} is the last that supports this GPU")
    severity = _severity(snapshot, newer) if fix.goals else "warning"
    verb = "does not work with" if newer and severity == "error" else "was not made for"
    yield Finding(
        "triton-torch-mismatch",
        severity,
        f"Triton {installed} {verb} torch {series(torch.version)}",
        (triton.name, "torch"),
        (
            f"torch {torch.version} is made for Triton {' or '.join(wanted)}; "
            f"{triton.name} {triton.version} is too {'new' if newer else 'old'}",
        ),
        "torch.compile, and packages that import it",
        fix,
        "likely",
    )


def _severity(snapshot: Snapshot, newer: bool) -> Severity:
    version = parse_version(snapshot.torch.version if snapshot.torch else None)
    if version is None or version.is_prerelease:
        return "warning"
    if newer and breaks_with_newer_triton(str(version)):
        return "error"
    followed = snapshot.imports.followed if snapshot.imports else ()
    # Where the sources were read and agree, failure is likely but unproven.
    return "warning" if "torch" in followed else "error"


def _only_turing(snapshot: Snapshot) -> bool:
    gpus = snapshot.machine.gpus
    return bool(gpus) and all(gpu.sm and gpu.sm < 80 for gpu in gpus or ())


def duplicate(snapshot: Snapshot) -> Iterator[Finding]:
    tritons = snapshot.tritons
    # AMD's and Intel's builds of torch bring pairs of Triton packages themselves.
    if len(tritons) < 2 or (snapshot.torch and snapshot.torch.backend in ("rocm", "xpu")):
        return
    names = tuple(triton.name for triton in tritons)
    listed = " and ".join(f"{triton.name} {triton.version}" for triton in tritons)
    harmless = "triton-windows" not in names and len({series(t.version) for t in tritons}) == 1
    fix = triton_fix(snapshot)
    yield Finding(
        "triton-duplicate",
        "warning" if harmless else "error",
        "Two Triton packages are installed over each other",
        names[::-1],
        (f"{listed} write the same files, and removing either takes the other's with it",),
        "import triton, or its kernels, depending on which files were written last",
        Fix(f"Keep one Triton. {fix.summary}", fix.goals, fix.steps),
        "likely",
    )


def missing(snapshot: Snapshot) -> Iterator[Finding]:
    """For pasted lists; with the files at hand, the import analysis decides."""
    if snapshot.tritons or snapshot.imports or not snapshot.lists_everything:
        return
    for fact in package_facts("needs_triton"):
        if fact.name in snapshot.installed:
            yield Finding(
                "triton-missing",
                "error",
                f"{fact.name} needs Triton, which is not installed",
                ("triton-windows" if snapshot.platform == "windows" else "triton", fact.name),
                (f"{fact.name} imports triton as it starts, and the list has no Triton",),
                f"import {fact.name}",
                triton_fix(snapshot),
                "likely",
            )


def newest_windows_fix(snapshot: Snapshot, post: int) -> Goal | None:
    """The installed series of triton-windows with at least that post-release's fixes."""
    installed = series(snapshot.version_of("triton-windows"))
    for release in reversed(triton_windows_releases()):
        version = parse_version(release.version)
        if series(release.version) == installed and version and (version.post or 0) >= post:
            return Goal("install", "triton-windows", f"=={release.version}")
    return None


RULES = (mismatch, duplicate, missing)
