"""An environment as the tables expect it to be after a plan."""

from dataclasses import replace

from torchmend.diagnose.engine import diagnose
from torchmend.knowledge.releases import torch_release
from torchmend.model.environment import Distribution
from torchmend.model.fault import Fault
from torchmend.model.finding import Diagnosis, Finding
from torchmend.model.plan import Plan
from torchmend.model.snapshot import Snapshot


def projected(plan: Plan, snapshot: Snapshot) -> Snapshot:
    """Names and versions only: there are no files to analyse yet."""
    versions = {pin.name: pin.version for pin in plan.pins}
    torch = plan.torch or snapshot.torch
    release = torch_release(torch.version) if torch and plan.pin("torch") else None
    if release and torch and torch.backend == "cuda" and snapshot.platform == "linux":
        versions.setdefault("triton", release.triton.lstrip("=~"))  # torch requires it
    gone = {*versions, *plan.removals}
    kept = (Distribution(d.name, d.version, summary=d.summary) for d in snapshot.distributions)
    added = (Distribution(name, version) for name, version in versions.items() if version)
    return Snapshot(
        origin="target",
        platform=snapshot.platform,
        interpreter=replace(snapshot.interpreter, headers=None),
        distributions=(*(found for found in kept if found.name not in gone), *added),
        torch=torch,
        machine=replace(snapshot.machine, vc_runtimes=None),
    )


def foreseen_findings(plan: Plan, snapshot: Snapshot) -> list[Finding]:
    """What the rules would newly say of the packages that the plan changes."""
    after = diagnose(projected(plan, snapshot))
    changed = {pin.name for pin in plan.pins}
    found = new_findings(diagnose(projected(Plan(), snapshot)), after)
    return [
        finding
        for finding in found
        # A missing driver is no reason to prefer one stack to another.
        if changed.intersection(finding.packages) and finding.code != "driver-missing"
    ]


def subject(finding: Finding) -> tuple[str, str, str]:
    """What makes two findings the same fault."""
    return finding.severity, finding.code, next(iter(finding.packages), "")


def is_same(one: Finding, other: Finding) -> bool:
    """The same thing is lacking, whoever is blamed for it now."""
    # A run and the files may word one program's failure differently.
    both_ways = any(each.step for each in one.broken) != any(each.step for each in other.broken)
    if both_ways and other.severity == "error" and set() < set(one.programs) <= set(other.programs):
        return True
    if one.faults and other.faults and one.severity == other.severity:
        first = other.faults[0]
        if _lacking(first) in map(_lacking, one.faults):
            return True
        # Which symbol the loader misses first differs from release to release.
        return first.load is not None and subject(one) == subject(other)
    return subject(one) == subject(other)


def _lacking(fault: Fault) -> tuple[str, ...]:
    where = fault.file if fault.lack == "other" else ""
    return fault.module, fault.name, fault.user, where


def new_findings(before: Diagnosis, after: Diagnosis) -> list[Finding]:
    known = set(map(subject, before.findings))
    return [finding for finding in after.findings if subject(finding) not in known]
