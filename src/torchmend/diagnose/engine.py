"""Runs the rules, folds the symptoms of one cause into one finding, and puts root causes first."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from torchmend.diagnose.commands import with_commands
from torchmend.diagnose.rules import (
    bugs,
    cuda_wheels,
    driver,
    extensions,
    gpu,
    imports,
    installation,
    native,
    python,
    toolchain,
    triton,
    vc_runtime,
)
from torchmend.model.finding import Diagnosis, Finding, Fix, Unchecked
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot

__all__ = ["diagnose", "with_commands"]

Rule = Callable[[Snapshot], Iterable[Finding | Unchecked]]
_SUBJECTS = (
    *(python, installation, triton, extensions, cuda_wheels, driver, gpu, vc_runtime, bugs),
    *(native, imports, toolchain),
)
RULES: tuple[Rule, ...] = tuple(rule for subject in _SUBJECTS for rule in subject.RULES)

# A cause stands before those that it can bring about. Codes that are not listed come last.
_ROOT_CAUSES_FIRST = (
    "wrong-python",
    "module-shadowed",
    "wrong-package",
    "triton-duplicate",
    "wheel-tag-mismatch",
    "broken-install",
    "vc-runtime-missing",
    "vc-runtime-old",
    "library-conflict",
    "system-library-old",
    "torch-cpu-build",
    "driver-library-mismatch",
    "driver-missing",
    "driver-too-old",
    "gpu-unsupported-by-torch",
    "cuda-library-mismatch",
    "triton-torch-mismatch",
    "extension-torch-mismatch",
    "extension-cuda-mismatch",
    "cuda-library-missing",
    "system-library-missing",
    "numpy-abi-mismatch",
    "triton-missing",
    "package-api-mismatch",
    "known-bug",
    "python-headers-missing",
)
_SEVERITIES = ("error", "warning", "note")
_CONFIDENCES = ("proven", "likely", "possible")
# These have one cause however many packages they hit.
_ONE_CAUSE = {"vc-runtime-missing", "vc-runtime-old", "triton-missing", "triton-torch-mismatch"}
# Each says that a package's version does not fit; on one package they are one fault.
_MISFITS = {
    "triton-torch-mismatch",
    "extension-torch-mismatch",
    "extension-cuda-mismatch",
    "package-api-mismatch",
    "cuda-library-mismatch",
    "cuda-library-missing",
    "triton-missing",
}
# With one of these errors a package's files are not its own, so nothing else said of it counts.
_NOT_ITSELF = {
    "module-shadowed",
    "wrong-package",
    "wheel-tag-mismatch",
    "triton-duplicate",
    "broken-install",
}


def diagnose(snapshot: Snapshot) -> Diagnosis:
    results = [result for rule in RULES for result in rule(snapshot)]
    findings = _fold(result for result in results if isinstance(result, Finding))
    findings.sort(key=lambda finding: (_SEVERITIES.index(finding.severity), _rank(finding)))
    unchecked = (*snapshot.unchecked, *(r for r in results if isinstance(r, Unchecked)))
    return Diagnosis(
        tuple(with_commands(finding, snapshot) for finding in findings),
        tuple(dict.fromkeys(unchecked)),
    )


def _rank(finding: Finding) -> int:
    return (*_ROOT_CAUSES_FIRST, finding.code).index(finding.code)


def _fold(findings: Iterable[Finding]) -> list[Finding]:
    causes: list[Finding] = []
    for finding in sorted(findings, key=lambda f: (_rank(f), _SEVERITIES.index(f.severity))):
        for index, cause in enumerate(causes):
            if _explains(cause, finding):
                causes[index] = _merge(cause, finding)
                break
        else:
            causes.append(finding)
    return causes


def _explains(cause: Finding, symptom: Finding) -> bool:
    if cause.code == symptom.code and cause.code in _ONE_CAUSE:
        return True
    if not cause.packages or _culprit(cause) != _culprit(symptom):
        return False
    if cause.code in _NOT_ITSELF and cause.severity == "error":
        return symptom.code in _MISFITS | _NOT_ITSELF
    if cause.code in _MISFITS and symptom.code in _MISFITS:
        return cause.code == symptom.code or cause.severity != "note"
    return cause.code == symptom.code and cause.code != "known-bug"


def _culprit(finding: Finding) -> str | None:
    name = finding.packages[0] if finding.packages else None
    return "triton" if name in TRITON_DISTRIBUTIONS else name


def _merge(cause: Finding, symptom: Finding) -> Finding:
    worst = min(
        (cause, symptom),
        key=lambda f: (_SEVERITIES.index(f.severity), _CONFIDENCES.index(f.confidence)),
    )
    if cause.code in _NOT_ITSELF:
        worst = cause
    fix = cause.fix
    if cause.code not in _NOT_ITSELF and _is_exact(symptom.fix) and not _is_exact(fix):
        fix = symptom.fix
    return replace(
        cause,
        severity=worst.severity,
        confidence=worst.confidence,
        breaks=worst.breaks or cause.breaks or symptom.breaks,
        packages=tuple(dict.fromkeys(cause.packages + symptom.packages)),
        evidence=tuple(dict.fromkeys(worst.evidence + cause.evidence + symptom.evidence)),
        fix=fix or symptom.fix,
    )


def _is_exact(fix: Fix | None) -> bool:
    return bool(fix and fix.goals) and all(g.action != "refit" for g in (fix.goals if fix else ()))
