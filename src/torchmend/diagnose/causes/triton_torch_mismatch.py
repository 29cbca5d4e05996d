from collections.abc import Iterator

from torchmend.diagnose.advice import triton_fix, wanted_triton_series
from torchmend.knowledge.triton import breaks_with_newer_triton
from torchmend.model.finding import Finding, Fix, Severity, Unchecked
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


RULES = (mismatch,)
