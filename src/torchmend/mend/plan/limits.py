"""What the installed packages demand of a change, which pip by itself would override."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from torchmend.knowledge.cuda_components import is_nvidia_wheel, torch_pins
from torchmend.knowledge.releases import companion_specifier
from torchmend.mend.plan.companions import goes_with_torch
from torchmend.model.environment import Distribution
from torchmend.model.plan import Plan
from torchmend.model.record import record
from torchmend.model.requirements import requirements_of
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import intersection, parse_version, satisfies


@record
class Limit:
    name: str
    specifier: str
    owner: Distribution | None = None  # who requires it; None if it is simply held in place

    @property
    def requirement(self) -> str:
        return self.name + self.specifier


def held_in_place(plan: Plan, snapshot: Snapshot) -> list[Limit]:
    """torch and what is bound to it stay unless the plan names them; so does what is not ours."""
    found = []
    for name, distribution in snapshot.installed.items():
        bound = name == "torch" or goes_with_torch(name) or distribution.built_for_torch
        follows_torch = name == "triton" and (plan.pin("torch") or snapshot.platform == "windows")
        foreign = distribution.editable or distribution.installer == "conda"
        changing = plan.pin(name) or name in plan.removals or follows_torch
        if (bound or foreign) and not changing and parse_version(distribution.version):
            found.append(Limit(name, f"=={distribution.version}"))
    for name, specifier in ({} if plan.pin("torch") else torch_pins(snapshot)).items():
        if satisfies(snapshot.version_of(name), specifier):
            found.append(Limit(name, specifier, snapshot.installed["torch"]))
    # Spares the resolver from reading one release after another in search of these.
    for name in ("torchvision", "torchaudio", "xformers"):
        fitting = plan.torch and companion_specifier(name, plan.torch.version)
        if fitting and name not in snapshot.installed and not plan.pin(name):
            found.append(Limit(name, fitting))
    return found


def required_by_others(
    names: Collection[str], leaving: Collection[str], snapshot: Snapshot
) -> Iterator[Limit]:
    """What the packages that stay require of these. One that is already unmet binds no one."""
    for owner in snapshot.installed.values():
        if owner.name in leaving:
            continue
        for requirement in requirements_of(owner, snapshot, names.__contains__):
            current, specifier = snapshot.version_of(requirement.name), str(requirement.specifier)
            if specifier and (current is None or satisfies(current, specifier)):
                yield Limit(requirement.name, specifier, owner)


def staying(plan: Plan, snapshot: Snapshot) -> list[Distribution]:
    """What stays installed, without its requirements: the resolver would mend those too."""
    found = []
    for name, distribution in snapshot.installed.items():
        pin = plan.pin(name)
        if (pin and pin.replaces) or name in plan.removals:
            continue
        if parse_version(distribution.version):
            kept = (line for line in distribution.requires if pin or "extra" in line)
            found.append(replace(distribution, requires=tuple(kept)))
    return found


def orphans(added: Sequence[Distribution], snapshot: Snapshot) -> list[str]:
    """The old torch's NVIDIA libraries that nothing needs: they share paths with the new ones."""
    old = snapshot.installed.get("torch")
    new = {distribution.name: distribution for distribution in added}
    if old is None or "torch" not in new:
        return []
    libraries = _libraries(old, snapshot.installed, snapshot)
    after = snapshot.installed | new
    needed = set(new)
    for name, distribution in after.items():
        if name not in libraries:
            needed |= _libraries(distribution, after, snapshot)
    removable = (name for name in libraries - needed if name in snapshot.installed)
    return sorted(name for name in removable if snapshot.installed[name].installer != "conda")


def _libraries(
    distribution: Distribution, installed: dict[str, Distribution], snapshot: Snapshot
) -> set[str]:
    found: set[str] = set()
    pending = [(distribution, "")]
    while pending:
        owner, extra = pending.pop()
        for requirement in requirements_of(owner, snapshot, is_nvidia_wheel, extra):
            if requirement.name not in found and requirement.name in installed:
                pending += [(installed[requirement.name], e) for e in ("", *requirement.extras)]
            found.add(requirement.name)
    return found


def wanted_range(name: str, added: Sequence[Distribution], snapshot: Snapshot) -> str:
    """What these distributions, together, require of that one."""
    lines = (r for owner in added for r in requirements_of(owner, snapshot, name.__eq__))
    return intersection(*(str(requirement.specifier) for requirement in lines))


def blame(constrained: Collection[str], active: Sequence[Limit]) -> str | None:
    """Name the installed package behind a limit that has a part in a conflict."""
    for limit in (limit for limit in active if limit.name in constrained):
        if limit.owner:
            return (
                f"The installed {limit.owner.name} {limit.owner.version} requires "
                f"{limit.requirement}; name it too in `torchmend install`, so that it may move."
            )
        return f"{limit.name} is held in place; name it in `torchmend install` to move it."
    return None
