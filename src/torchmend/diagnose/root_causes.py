"""Findings that look like a package's fault, where what happened to the environment says more."""

from dataclasses import replace

from torchmend.diagnose import causes
from torchmend.diagnose.commands import back_to_conda
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot


def with_root_causes(snapshot: Snapshot, findings: list[Finding]) -> list[Finding]:
    errors = [finding for finding in findings if finding.severity == "error"]
    blamed = {finding.packages[:2] for finding in errors}
    overwritten = {(fault.other, fault.distribution) for fault in snapshot.file_faults}
    # Where the package on disk is at fault, its finding already says that files are shared.
    told = {frozenset(pair) for pair in blamed & overwritten}
    return [
        _as_pip_over_conda(snapshot, finding)
        for finding in findings
        if finding.severity == "error" or frozenset(finding.packages) not in told
    ]


def _as_pip_over_conda(snapshot: Snapshot, finding: Finding) -> Finding:
    """A package of conda's does not fit the torch that pip has put in the place of conda's."""
    torch = snapshot.installed.get("torch")
    culprit = snapshot.installed.get(finding.packages[0]) if finding.packages else None
    if not (torch and torch.over_conda and culprit and culprit.installer == "conda"):
        return finding
    if causes.cause(finding.code).group != "misfit" or "torch" not in finding.packages:
        return finding
    record = f"conda's records list pytorch {torch.over_conda}; {culprit.name} is still conda's"
    return replace(
        finding,
        code="broken-install",
        title=f"{torch.installer} has installed torch {torch.version} over conda's",
        packages=("torch", culprit.name),
        evidence=(record, *finding.evidence),
        fix=Fix("Put conda's torch back", commands=back_to_conda(snapshot, torch)),
    )
