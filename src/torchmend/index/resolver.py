"""Which releases meet a set of requirements together: resolvelib, fed from a `PackageIndex`.

It chooses as pip does: what is installed, else the newest wheel, else the newest source archive.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from resolvelib import AbstractProvider, BaseReporter, ResolutionImpossible, ResolutionTooDeep
from resolvelib.resolvers import Resolution

from torchmend.index.links import link_to
from torchmend.index.needs import Candidate, Need, NoMatch, no_match, parse_needs
from torchmend.index.packages import PackageIndex
from torchmend.index.releases import Release
from torchmend.index.settings import Settings, load_settings
from torchmend.model.environment import Distribution
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Progress
from torchmend.model.requirements import marker_environment
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import parse_version, satisfies
from torchmend.model.wheel import wheel_at
from torchmend.system.garbage import collector_paused

MAX_RELEASES = 2000  # whose requirements are read
MAX_STEPS = 20_000
_MAX_READ_AHEAD = 32
_NEWS_AT = (10, 50, 200, 500)  # releases of one package


@collector_paused()
def resolve(
    index: PackageIndex,
    requirements: Sequence[str],
    *,
    constraints: Sequence[str] = (),
    installed: Iterable[Distribution] = (),
    may_build: Callable[[str], bool] = lambda name: False,
    dependencies: bool = True,
    say: Callable[[str], None] = lambda news: None,
) -> list[Release]:
    """What must be added to `installed` to meet the requirements. Raises `NoMatch`."""
    provider = _Provider(index, constraints, installed, may_build, dependencies, say)
    with index.reading_ahead():
        needs = [need for line in requirements for need in provider.root_needs(line)]
        provider.read_ahead(needs)
        try:
            chosen = _solve(provider, needs)
        except ResolutionImpossible as error:
            for cause in error.causes:
                index.raise_if_unanswered(cause.requirement.name)
            raise no_match(error.causes, provider.constraints, provider.exists) from None
        except ResolutionTooDeep:
            raise provider.gave_up() from None
    return [found.release for found in chosen if found.release and not found.extra]


def _solve(provider: "_Provider", roots: list[Need]) -> list[Candidate]:
    """resolvelib can lose a requirement when it takes a choice back, so its answer is checked."""
    lost: list[Need] = []
    while True:
        pins = Resolution(provider, BaseReporter()).resolve(roots + lost, MAX_STEPS).mapping
        reached: dict[str, Candidate] = {}
        for need in (pending := list(roots)):
            if need.key not in pins or not provider.is_satisfied_by(need, pins[need.key]):
                lost.append(need)
                break
            if need.key not in reached:
                reached[need.key] = pins[need.key]
                pending += provider.get_dependencies(pins[need.key])
        else:
            return list(reached.values())


def fetch_wheel(
    requirement: str,
    snapshot: Snapshot,
    folder: Path,
    *,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Path:
    """One wheel for the patient, without its dependencies."""
    index = PackageIndex(
        snapshot, settings or load_settings(snapshot.interpreter), folder, progress
    )
    for release in resolve(index, [requirement], dependencies=False):
        return index.obtain(release)
    raise NoMatch(f"{requirement} does not apply to this environment")


class _Provider(AbstractProvider[Need, Candidate, str]):
    """`name[extra]` counts as a package of its own, which requires the same release of `name`."""

    def __init__(
        self,
        index: PackageIndex,
        constraints: Sequence[str],
        installed: Iterable[Distribution],
        may_build: Callable[[str], bool],
        dependencies: bool,
        say: Callable[[str], None],
    ) -> None:
        self._index, self._may_build, self._follows, self._say = index, may_build, dependencies, say
        self._installed = {distribution.name: distribution for distribution in installed}
        markers = marker_environment(index.target.platform, index.target.interpreter)
        self._python = markers["python_full_version"]
        self._needs = cache(partial(parse_needs, markers=markers))
        self.constraints: dict[str, list[Need]] = {}
        for need in (need for line in constraints for need in self._needs(line, "")):
            self.constraints.setdefault(need.name, []).append(need)
        self._order: dict[str, int] = {}
        self._dependencies: dict[tuple[str, str, str | None], list[Need]] = {}
        self._tried: Counter[str] = Counter()
        self._steps = 0
        self._named_urls: set[str | None] = set()
        self._read_ahead: set[Need] = set()

    def root_needs(self, line: str) -> tuple[Need, ...]:
        """The line may be the bare address or path of a source, whose name shows once built."""
        name = line.partition(" @ ")[0]
        if "/" in name or "\\" in name:
            found: tuple[Need, ...] = (Need(self._direct("", line).name, url=line),)
        else:
            found = self._needs(line, "")
        self._named_urls.update(need.url for need in found)
        return found

    def identify(self, requirement_or_candidate: Need | Candidate) -> str:
        return requirement_or_candidate.key

    def get_preference(self, identifier: str, *_: Any, **known: Any) -> Any:
        """What leaves no choice comes first; then what was met first gets the newest release."""
        is_exact = any(found.requirement.is_exact for found in known["information"][identifier])
        return not is_exact, self._order[identifier]

    def find_matches(
        self,
        identifier: str,
        requirements: Mapping[str, Iterator[Need]],
        incompatibilities: Mapping[str, Iterator[Candidate]],
    ) -> Callable[[], Iterator[Candidate]]:
        self._order.setdefault(identifier, len(self._order))
        name, _, extra = identifier.rstrip("]").partition("[")
        needs = [need for key in {identifier, name} for need in requirements.get(key, ())]
        excluded = {candidate.version for candidate in incompatibilities[identifier]}
        return partial(self._candidates, name, extra, needs, excluded)

    def is_satisfied_by(self, requirement: Need, candidate: Candidate) -> bool:
        return requirement.allows(candidate.version) and requirement.url in (None, candidate.url)

    def get_dependencies(self, candidate: Candidate) -> list[Need]:
        self._steps += 1
        if self._steps > MAX_STEPS or self._tried.total() > MAX_RELEASES:
            raise self.gave_up()
        if (key := (candidate.key, candidate.version, candidate.url)) not in self._dependencies:
            if candidate.release and not candidate.extra:
                self._count(candidate.release)
            self._dependencies[key] = self._read_dependencies(candidate)
            self.read_ahead(self._dependencies[key])
        return self._dependencies[key]

    def exists(self, need: Need) -> bool:
        """Whether anything meets this requirement alone."""
        installed = self._installed.get(need.name)
        if need.url or (installed and need.allows(installed.version)):
            return True
        return any(self._releases(need.name, [need]))

    def gave_up(self) -> NoMatch:
        most = self._tried.most_common(3)
        return NoMatch(
            f"Stopped after trying {self._tried.total()} releases without finding a set that fits, "
            f"most of them of {', '.join(f'{name} ({count})' for name, count in most)}. "
            f"Name a version of {most[0][0]} to narrow the search."
        )

    def _candidates(
        self, name: str, extra: str, needs: list[Need], excluded: Collection[str]
    ) -> Iterator[Candidate]:
        needs = [*needs, *self.constraints.get(name, ())]
        installed = self._installed.get(name)

        def fits(version: str) -> bool:
            return version not in excluded and all(need.allows(version) for need in needs)

        if any(need.obstacle for need in needs) or len(urls := {n.url for n in needs if n.url}) > 1:
            return
        for url in urls:
            if not (url in self._named_urls or wheel_at(url) or self._may_build(name)):
                return
            release = self._direct(name, url)
            present = release.is_wheel and installed and installed.version == release.version
            if fits(release.version):
                yield Candidate(name, extra, release.version, None if present else release, url)
            return
        if installed and fits(installed.version):
            yield Candidate(name, extra, installed.version)
        for release in self._releases(name, needs):
            is_installed = installed and parse_version(installed.version) == parse_version(
                release.version
            )
            if release.version not in excluded and not is_installed:
                yield Candidate(name, extra, release.version, release)

    def _releases(self, name: str, needs: list[Need]) -> Iterator[Release]:
        """A pre-release only if asked for, or if nothing else will do; a yanked one if pinned."""
        pinned = any(need.is_exact for need in needs)
        early = self._index.settings.pre or any(need.names_prerelease for need in needs)
        kinds = (True, False) if self._may_build(name) else (True,)
        found = False
        for with_early in (early, True):
            for is_wheel in () if found else kinds:
                for release in self._index.releases(name):
                    if release.is_wheel != is_wheel or (release.link.yanked and not pinned):
                        continue
                    if (with_early or release.is_final) and all(
                        n.allows(release.version) for n in needs
                    ):
                        found = True
                        yield release

    def _direct(self, name: str, url: str) -> Release:
        if wheel := wheel_at(url):
            return Release(wheel.name, wheel.version, link_to(url), True)
        # pip reads what follows "#" itself.
        release = Release(name, "", replace(link_to(url), url=url), True)
        built = self._index.metadata(release)
        if name not in ("", built.name):
            raise TorchmendError(f"The source given for {name} holds {built.name}.")
        return replace(release, name=built.name, version=built.version)

    def _read_dependencies(self, candidate: Candidate) -> list[Need]:
        name, release = candidate.name, candidate.release
        own = [Need(name, "", f"=={candidate.version}", candidate.url)] if candidate.extra else []
        distribution = self._index.metadata(release) if release else self._installed[name]
        if release and satisfies(self._python, distribution.requires_python or "") is False:
            obstacle = f"requires Python {distribution.requires_python}, not {self._python}"
            return [Need("<python>", obstacle=obstacle)]
        lines = distribution.requires if self._follows else ()
        found = [need for line in lines for need in self._needs(line, candidate.extra)]
        return own + [need for need in found if release or not need.obstacle]

    def _count(self, release: Release) -> None:
        """The more releases of a package have failed, the more of the next are read ahead."""
        self._tried[release.name] += 1
        tried = self._tried[release.name]
        if tried in _NEWS_AT:
            self._say(f"Looking for a release of {release.name} that fits; {tried} tried so far")
        if tried > 1 and not release.is_direct:
            older = self._releases(
                release.name, [Need(release.name, "", f"<{release.version.partition('+')[0]}")]
            )
            for each in islice(older, min(2 * tried**2, _MAX_READ_AHEAD)):
                self._index.ahead(partial(self._index.cheap_metadata, each))

    def read_ahead(self, needs: Iterable[Need]) -> None:
        """Follow the first choice for each requirement down its dependencies, side by side."""
        for need in needs:
            if need not in self._read_ahead and not (need.url or need.obstacle):
                self._read_ahead.add(need)
                self._index.ahead(partial(self._follow, need))

    def _follow(self, need: Need) -> None:
        first = next(self._candidates(need.name, need.extra, [need], ()), None)
        if first and first.release and self._index.cheap_metadata(first.release):
            self.read_ahead(self._read_dependencies(first))
