"""The steps of `verify` and its verdict."""

from collections import Counter
from typing import Any

from torchmend.commands.output.console import wrap
from torchmend.commands.output.findings import diagnosis_data, finding_lines
from torchmend.model.finding import Diagnosis
from torchmend.model.serialize import to_data
from torchmend.model.verification import StepResult, Verification

_SHOWN_LINES = 15


def step_lines(step: StepResult) -> list[str]:
    status = step.status.upper() if step.status == "failed" else step.status
    return wrap(f"{step.title}: {step.detail}" if step.detail else step.title, f"{status:<9}")


def verdict_lines(verification: Verification) -> list[str]:
    lines = []
    for finding in verification.findings:
        lines += ["", *finding_lines(finding)]
    if not any(finding.severity == "error" for finding in verification.findings):
        for step in (step for step in verification.failed if step.output.strip()):
            lines += ["", f'The cause is not known. "{step.title}" ended with:']
            lines += [f"  {line}" for line in step.output.rstrip().splitlines()[-_SHOWN_LINES:]]
    counts = Counter(step.status for step in verification.steps)
    summary = ", ".join(f"{counts[status]} {status}" for status in ("passed", "failed", "skipped"))
    return [*lines, "", f"{summary}."]


def verification_data(verification: Verification) -> dict[str, Any]:
    return {
        "schema": 1,
        "ok": verification.ok,
        "steps": to_data(verification.steps),
        "findings": diagnosis_data(Diagnosis(verification.findings))["findings"],
    }
