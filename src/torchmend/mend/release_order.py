"""Which releases of a package are worth a trial, and in which order."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from torchmend.diagnose.blame.names import declared_range
from torchmend.index.packages import PackageIndex
from torchmend.knowledge.stack import is_stack
from torchmend.mend.plan.companions import goes_with_torch
from torchmend.mend.plan.limits import required_by_others
from torchmend.model.plan import NoFit
from torchmend.model.record import record
from torchmend.model.requirements import requirements_of, unmet_by, unmet_requirements
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, parse_version, public, satisfies

MANY = 3  # companions; more are not told apart
_MAX_STOPS = 40  # on each side of the installed release
_CALENDAR = 1000  # a larger first number is a year


@record
class Line:
    """Releases of one package on one side of the installed one, the nearest first."""

    name: str
    versions: tuple[str, ...]
    likely: bool  # the evidence points to this side
    unwished: bool  # they are outside the range that the finding or another package asks for
    companions: int  # how many other packages they move at the least
    contemporary: int | None = None  # the place of the release from the other side's time

    def guesses(self) -> list[int]:
        """The nearest, then ever longer steps away from it; at last the gaps that they left."""
        last = len(self.versions) - 1
        steps = [0, self.contemporary or 0, *(min(2**n - 1, last) for n in range(1, 7))]
        return list(dict.fromkeys([*steps, *(place for place in (2, 5, 11, 23) if place < last)]))


def lines_of(
    name: str, snapshot: Snapshot, index: PackageIndex, allowed: str, hint: str, era: str | None
) -> Iterator[Line]:
    """`allowed` is the user's range; `hint` is the one that the finding asks for."""
    installed = snapshot.installed[name].version
    here, offered = parse_version(public(installed)), index.versions(name)
    # On the index, the name of a package that was built here may belong to another project.
    listed = any(parse_version(public(release.version)) == here for release in index.releases(name))
    if not (here and offered and (listed or is_stack(name))):
        raise NoFit(
            f"The package index has no wheel of the installed {name}. Get one for this torch from "
            "its makers, or compile it with `torchmend build`."
        )
    limits = [allowed, *(limit.specifier for limit in required_by_others({name}, {name}, snapshot))]
    possible = [
        v for v in offered if Version(public(v)) != here and all(satisfies(v, s) for s in limits)
    ]
    wished = possible
    asked = (each.specifier for each in unmet_requirements(snapshot) if each.name == name)
    pinned = (declared_range(snapshot, program.name, name) for program in snapshot.programs)
    for specifier in (*asked, hint, *pinned):
        wished = [version for version in wished if satisfies(version, specifier)] or wished
    releases = {release.version: release for release in index.releases(name)}
    uploaded = releases[installed].uploaded if installed in releases else None
    too_new = bool(era and uploaded and uploaded > era)
    for versions in (wished, [version for version in possible if version not in wished]):
        sides = _stops(versions, here)
        index.prefetch(releases[version] for side in sides for version in side)
        for older, side in enumerate(sides):
            by_companions: dict[int, list[str]] = {}
            for version in side:
                needs = index.cheap_metadata(releases[version])
                unmet = unmet_by(name, requirements_of(needs, snapshot), snapshot) if needs else []
                if all(each.name != "torch" for each in unmet):
                    by_companions.setdefault(min(len(unmet), MANY), []).append(version)
            likely = not sides[1 - older] or bool(older) == too_new
            for companions, group in sorted(by_companions.items()):
                dated = [v for v in group if era and (releases[v].uploaded or "9") < era]
                contemporary = group.index(max(dated, key=Version)) if dated else None
                yield Line(
                    name, tuple(group), likely, versions is not wished, companions, contemporary
                )


def in_order(lines: list[Line], names: list[str], recent: set[str]) -> list[tuple[Line, int]]:
    """Every suspect gets its best guesses before any gets its worst."""

    def turn(guess: tuple[Line, int]) -> int:
        line, place = guess
        rank = 2 * names.index(line.name) + 2 * (not line.likely) + 8 * line.unwished
        # What came last often brought others along; then only the release of before will do.
        if line.name in recent and place == line.contemporary:
            return rank + 1
        return rank + line.guesses().index(place) + 2 * line.companions

    return sorted(((line, place) for line in lines for place in line.guesses()), key=turn)


def blockers(name: str, version: str, snapshot: Snapshot, index: PackageIndex) -> list[str]:
    """The installed packages that rule out every release of something that this one needs."""
    release = next(each for each in index.releases(name) if each.version == version)
    needs = index.cheap_metadata(release)
    found = []
    for unmet in unmet_by(name, requirements_of(needs, snapshot), snapshot) if needs else ():
        fitting = [each for each in index.versions(unmet.name) if satisfies(each, unmet.specifier)]
        for limit in required_by_others({unmet.name}, {name}, snapshot):
            if limit.owner and not any(satisfies(each, limit.specifier) for each in fitting):
                found.append(limit.owner.name)
    return [
        owner for owner in dict.fromkeys(found) if owner != "torch" and not goes_with_torch(owner)
    ]


def crosses_major(old: str | None, new: str | None) -> bool:
    before, after = numbers(old)[:1], numbers(new)[:1]
    return bool(before and after) and before != after and before < (_CALENDAR,)


def _stops(versions: Sequence[str], here: Version) -> tuple[list[str], list[str]]:
    """The last release of each series: the newer ones and the older ones, the nearest first."""
    last = {(_series(v), Version(v) > here): v for v in sorted(versions, key=Version)}
    newer = [version for version in last.values() if Version(version) > here]
    older = [version for version in reversed(last.values()) if Version(version) < here]
    return newer[:_MAX_STOPS], older[:_MAX_STOPS]


def _series(version: str) -> tuple[int, ...]:
    found = numbers(version)
    return found[:3] if found[:2] == (0, 0) else found[:2]
