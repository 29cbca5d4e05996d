"""Findings that look like a package's fault, where what happened to the environment says more."""

from dataclasses import replace

from torchmend.diagnose import causes
from torchmend.diagnose.commands import back_to_conda
from torchmend.knowledge.stack import is_stack
from torchmend.model.finding import Finding, Fix
from torchmend.model.requirements import split_requirement
from torchmend.model.snapshot import Snapshot


def with_root_causes(snapshot: Snapshot, findings: list[Finding]) -> list[Finding]:
    errors = [finding for finding in findings if finding.severity == "error"]
    blamed = {finding.packages[:2] for finding in errors}
    overwritten = {(fault.other, fault.distribution) for fault in snapshot.file_faults}
    # Where the package on disk is at fault, its finding already says that files are shared.
    told = {frozenset(pair) for pair in blamed & overwritten}
    unused = _unused_packages(snapshot) if errors else set()
    return [
        _unless_unused(_as_pip_over_conda(snapshot, finding), unused)
        for finding in findings
        if finding.severity == "error" or frozenset(finding.packages) not in told
    ]


def _unused_packages(snapshot: Snapshot) -> set[str]:
    """In an application, those outside the torch stack that none of its programs leads to."""
    if not any(each.kind == "application" and each.status == "loads" for each in snapshot.programs):
        return set()
    unused = {name for name in snapshot.installed if not is_stack(name)}
    used = list(dict.fromkeys(name for program in snapshot.programs for name in program.uses))
    for name in used:
        unused.discard(name)
        lines = snapshot.installed[name].requires if name in snapshot.installed else ()
        required = (split_requirement(line)[0] for line in lines if "extra" not in line)
        used += [each for each in dict.fromkeys(required) if each not in used]
    return unused


def _unless_unused(finding: Finding, unused: set[str]) -> Finding:
    victims = {fault.user for fault in finding.faults} or set(finding.packages[:1])
    if finding.severity != "error" or finding.programs or not victims or not victims <= unused:
        return finding
    evidence = (*finding.evidence, f"no program here uses {', '.join(sorted(victims))}")
    return replace(finding, severity="warning", evidence=evidence)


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
