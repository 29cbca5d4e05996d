"""Runs the rules, folds the symptoms of one cause into one finding, and puts root causes first."""

from collections.abc import Iterable
from dataclasses import replace

from torchmend.diagnose import causes, unchecked
from torchmend.diagnose.commands import with_commands
from torchmend.diagnose.faults.imports import failed_imports
from torchmend.diagnose.faults.native import native_modules_load
from torchmend.diagnose.faults.programs import failed_programs, program_results
from torchmend.diagnose.root_causes import with_root_causes
from torchmend.model.finding import Diagnosis, Finding, Fix, Unchecked
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot

_SEVERITIES = ("error", "warning", "note")
_CONFIDENCES = ("proven", "likely", "possible")


def diagnose(snapshot: Snapshot) -> Diagnosis:
    rules = (
        *causes.rules(),
        *unchecked.RULES,
        native_modules_load,
        failed_imports,
        failed_programs,
    )
    results = [result for rule in rules for result in rule(snapshot)]
    found = [result for result in results if isinstance(result, Finding)]
    findings = _fold(with_root_causes(snapshot, found))
    findings.sort(key=lambda finding: (_SEVERITIES.index(finding.severity), _rank(finding)))
    unknown = (*snapshot.unchecked, *(r for r in results if isinstance(r, Unchecked)))
    return Diagnosis(
        tuple(with_commands(finding, snapshot) for finding in findings),
        tuple(dict.fromkeys(unknown)),
        program_results(snapshot),
    )


def _rank(finding: Finding) -> int:
    return causes.cause(finding.code).rank


def _fold(findings: Iterable[Finding]) -> list[Finding]:
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda f: (_rank(f), _SEVERITIES.index(f.severity))):
        for index, root in enumerate(kept):
            if _explains(root, finding):
                kept[index] = _merge(root, finding)
                break
        else:
            kept.append(finding)
    return kept


def _explains(root: Finding, symptom: Finding) -> bool:
    cause = causes.cause(root.code)
    same_culprit = bool(root.packages) and _culprit(root) == _culprit(symptom)
    if root.code == symptom.code:
        return cause.findings == "one" or (same_culprit and cause.findings != "separate")
    # Files that are only suspected of being wrong leave the other findings standing.
    sure = root.severity == "error" or (root.severity == "warning" and cause.group == "misfit")
    return same_culprit and sure and causes.cause(symptom.code).group in cause.absorbs


def _culprit(finding: Finding) -> str | None:
    name = finding.packages[0] if finding.packages else None
    return "triton" if name in TRITON_DISTRIBUTIONS else name


def _merge(cause: Finding, symptom: Finding) -> Finding:
    worst = min(
        (cause, symptom),
        key=lambda f: (_SEVERITIES.index(f.severity), _CONFIDENCES.index(f.confidence)),
    )
    fix, faults = cause.fix, cause.faults + symptom.faults
    if causes.cause(cause.code).group == "wrong-files":
        worst = cause
    elif _is_exact(symptom.fix) and not _is_exact(fix):
        fix = symptom.fix
    return replace(
        cause,
        severity=worst.severity,
        confidence=worst.confidence,
        breaks=worst.breaks or cause.breaks or symptom.breaks,
        packages=tuple(dict.fromkeys(cause.packages + symptom.packages)),
        evidence=tuple(dict.fromkeys(worst.evidence + cause.evidence + symptom.evidence)),
        fix=fix or symptom.fix,
        faults=faults,
        broken=tuple(dict.fromkeys(cause.broken + symptom.broken)),
        programs=tuple(dict.fromkeys(cause.programs + symptom.programs)),
    )


def _is_exact(fix: Fix | None) -> bool:
    return bool(fix and fix.goals) and all(g.action != "refit" for g in (fix.goals if fix else ()))
