"""On Windows, packages that require `triton` are served by triton-windows."""

from torchmend.model.environment import Distribution
from torchmend.model.plan import Plan
from torchmend.model.requirements import requirements_of
from torchmend.model.snapshot import Snapshot, is_stand_in
from torchmend.model.versions import numbers


def stand_in_version(plan: Plan, snapshot: Snapshot) -> str | None:
    """The version under which triton-windows answers to the name `triton`."""
    version = snapshot.version_of("triton-windows")
    if pin := plan.pin("triton-windows"):
        version = pin.version or pin.specifier.split(",")[0].lstrip("=>~")
    return three_numbers(version) if numbers(version) else None


def three_numbers(version: str | None) -> str:
    return ".".join(map(str, (*numbers(version), 0, 0)[:3]))


def needed_stand_in(added: list[Distribution], plan: Plan, snapshot: Snapshot) -> str | None:
    """The version of the empty `triton` to install, if a package requires that name."""
    after = snapshot.installed | {distribution.name: distribution for distribution in added}
    real = after.get("triton-windows")
    if real is None or real.name in plan.removals:
        return None
    version = three_numbers(real.version)
    present = None if "triton" in plan.removals else snapshot.installed.get("triton")
    if present:
        return version if real in added and is_stand_in(present) else None
    askers = list(after.values()) if real in added or "triton" in plan.removals else added
    return (
        version if any(requirements_of(one, snapshot, "triton".__eq__) for one in askers) else None
    )
