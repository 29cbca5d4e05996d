"""The goals of a finding, and requests for CUDA itself, in the planner's terms."""

from collections.abc import Sequence
from dataclasses import replace

from torchmend.knowledge.cuda_components import CUDA_NAMES, requirements_for
from torchmend.knowledge.sources import labels_its_variant
from torchmend.mend.plan.requests import real_name
from torchmend.model.finding import Finding, Goal
from torchmend.model.plan import Plan, Request
from torchmend.model.requirements import split_requirement
from torchmend.model.snapshot import Snapshot


def goals_of(finding: Finding) -> tuple[Goal, ...]:
    return finding.fix.goals if finding.fix else ()


def requests_for(goals: Sequence[Goal], snapshot: Snapshot) -> list[Request]:
    wanted = (goal for goal in goals if goal.action in ("install", "reinstall", "refit"))
    return [_request(goal, snapshot) for goal in wanted]


def with_other_goals(plan: Plan, goals: Sequence[Goal]) -> Plan:
    """Add the removals and repairs, which leave nothing to choose."""
    removals = tuple(goal.target for goal in goals if goal.action == "remove")
    repairs = tuple(goal.target for goal in goals if goal.action == "repair")
    return replace(plan, removals=removals, repairs=repairs)


def _request(goal: Goal, snapshot: Snapshot) -> Request:
    name, specifier, variant = real_name(goal.target, snapshot), goal.specifier, goal.variant
    if labels_its_variant(name) and "+" in specifier:
        specifier, _, label = specifier.partition("+")
        variant = variant or label
    version, _, label = (snapshot.version_of(name) or "").partition("+")
    same_release = specifier.partition("+")[0] == f"=={version}"
    return Request(
        name,
        specifier,
        variant=variant,
        # Even within the range, the installed one is the one at fault.
        reinstall=name in snapshot.installed,
        from_finding=True,
        # Putting the same files back is no reason to touch what they require.
        alone=goal.action == "reinstall" and same_release and variant in (None, label),
    )


def with_cuda_components(requests: Sequence[Request], snapshot: Snapshot) -> list[Request]:
    """Replace `cuda` and `cudnn` with NVIDIA's wheels."""
    components = map(split_requirement, requirements_for(requests, snapshot))
    others = [request for request in requests if request.name not in CUDA_NAMES]
    return others + [Request(name, specifier, alone=True) for name, specifier in components]
