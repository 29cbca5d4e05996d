"""The packages that a fault may be mended by moving, the likeliest first."""

from collections import Counter
from collections.abc import Collection, Sequence

from torchmend.knowledge.sources import prebuilt_package
from torchmend.mend.past.blame import install_times
from torchmend.model.finding import Finding
from torchmend.model.requirements import Unmet, requirements_of
from torchmend.model.snapshot import Snapshot, is_stand_in

_MAX_SUSPECTS = 6
_SAME_INSTALL_S = 5
_ODD_ONE_OUT = 3  # unmet requirements that one package takes part in


def ends(finding: Finding) -> list[str]:
    """Who asks and who refuses, the one that is blamed first."""
    named = (name for fault in finding.faults for name in (fault.provider, fault.user))
    return list(dict.fromkeys(filter(None, (*finding.packages, *named))))


def parties(finding: Finding) -> list[str]:
    """The ends, then the packages on the way there."""
    via = (name for fault in finding.faults for name in fault.via)
    return list(dict.fromkeys((*ends(finding), *via)))


def suspects(
    finding: Finding, snapshot: Snapshot, unmet: Collection[Unmet], recent: Collection[str]
) -> list[str]:
    involved = [name for name in parties(finding) if name in snapshot.installed]
    # An error that names no one is often the work of something that its package imports.
    near = _required_by(involved[:3], snapshot)
    near += [name for p in map(snapshot.program, finding.programs) if p for name in p.uses]
    # Its requirement may be what holds one of them in place.
    near += [name for name in recent if set(involved[:2]) & set(_required_by([name], snapshot))]
    quarrels = Counter(name for each in unmet for name in (each.owner, each.name))
    nameless = _names_one_side(finding)
    displaced = [u.name for u in unmet if u.owner in ends(finding) and u.name in recent]
    others = [*near, *(each.owner for each in unmet if each.name in involved), *recent]
    others = [
        n for n in others if quarrels[n] or (n in recent and n in near) or (nameless and involved)
    ]

    def weight(name: str) -> float:
        nearness = 3 / (1 + involved.index(name)) if name in involved else name in near
        # Where the fault names both sides, no third package is likelier than they are.
        nearness += 10 * (not nameless and name in (*ends(finding), *displaced))
        return nearness + 1.5 * min(quarrels[name], _ODD_ONE_OUT) + 4 * (name in recent)

    movable = (name for name in dict.fromkeys(involved + others) if _may_move(name, snapshot))
    return sorted(movable, key=weight, reverse=True)[:_MAX_SUSPECTS]


def rivals(finding: Finding, snapshot: Snapshot, recent: Collection[str]) -> list[str]:
    """The packages that are still worth a trial once one has mended the fault."""
    if not _names_one_side(finding):
        return ends(finding)
    close = [*ends(finding), *_required_by(ends(finding), snapshot)]
    return [name for name in close if name in recent] or close


def _names_one_side(finding: Finding) -> bool:
    """Whether it shows where it failed, but not whose release is the reason."""
    return any(
        fault.lack == "other" or not (fault.provider or fault.lack == "package")
        for fault in finding.faults
    )


def _required_by(names: Sequence[str], snapshot: Snapshot) -> list[str]:
    owners = filter(None, map(snapshot.installed.get, names))
    return [each.name for owner in owners for each in requirements_of(owner, snapshot)]


def torch_is_the_odd_one(finding: Finding, unmet: Collection[Unmet]) -> bool:
    """A torch forced in alone fits neither its own libraries nor what was built for the last."""
    own, others = (sum(getattr(u, side) == "torch" for u in unmet) for side in ("owner", "name"))
    return "torch" in parties(finding) and own > 0 and others > 0 and own + others >= _ODD_ONE_OUT


def installed_last(snapshot: Snapshot) -> set[str]:
    """Those that came clearly later than most of the environment."""
    times = install_times(snapshot)
    bulk = times[len(times) * 3 // 4][0] if times else 0
    return {name for time, name in times if time > bulk + _SAME_INSTALL_S}


def _may_move(name: str, snapshot: Snapshot) -> bool:
    found = snapshot.installed.get(name)
    if found is None or found.editable or found.installer == "conda" or is_stand_in(found):
        return False
    return name != "torch" and prebuilt_package(name) is None
