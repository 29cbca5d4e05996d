"""From a plan to the wheels on this disk: the index settles what the tables leave open."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from torchmend.index.download import has_digest
from torchmend.index.http import FetchError, without_credentials
from torchmend.index.links import local_path
from torchmend.index.needs import NoMatch
from torchmend.index.packages import PackageIndex
from torchmend.index.releases import Release
from torchmend.index.resolver import resolve
from torchmend.index.settings import Settings
from torchmend.knowledge.sources import has_plain_release, has_variants, labels_its_variant
from torchmend.knowledge.stack import is_stack
from torchmend.mend.options import Dialogue
from torchmend.mend.plan import limits
from torchmend.mend.plan.companions import goes_with_torch
from torchmend.mend.plan.requests import read_constraints, real_name
from torchmend.mend.plan.sources import Sources
from torchmend.mend.plan.stand_in import needed_stand_in, stand_in_version, three_numbers
from torchmend.model.environment import Distribution
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import NoFit, Pin, Plan, Request
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import intersection, satisfies

_MAX_ROUNDS = 6


@record
class Fetched:
    name: str
    path: Path
    requested: bool = False
    origin: str | None = None  # the address, if it is not from the package index
    digest_checked: bool = False
    lacks_hash: bool = False  # downloaded, from a source that states none


@record
class Resolution:
    wheels: tuple[Fetched, ...] = ()
    removals: tuple[str, ...] = ()
    stand_in: str | None = None  # the version of the empty `triton` to install


class Unavailable(NoFit):
    """That build of a package is not to be had; another build may be."""


class AlsoNeeds(Exception):
    """A dependency is one of those that metadata alone cannot choose; plan again with it."""

    def __init__(self, request: Request) -> None:
        self.request = request


class Resolver:
    """`approve(source, statement)` comes before a stranger's package is taken, and may raise."""

    def __init__(
        self,
        target: Snapshot,
        settings: Settings,
        folder: Path,
        approve: Callable[[str, str], None],
        dialogue: Dialogue,
        may_build: bool = False,
    ) -> None:
        self.index = PackageIndex(target, settings, folder, dialogue.progress)
        self.sources = Sources(settings, self.index)
        self.downloads: set[Path] = set()
        self._settings, self._approve, self._dialogue = settings, approve, dialogue
        self._builds_allowed = may_build and ":all:" not in settings.only_binary
        self._has_narrowed = False

    def resolve(self, plan: Plan, snapshot: Snapshot) -> Resolution:
        plan = replace(plan, pins=tuple(map(self._approved, plan.pins)))
        self._ask_about_strangers(plan, snapshot)
        if plan.pin("torch") and plan.torch and not self._has_narrowed:
            self._has_narrowed = True
            allowed = self._torch_range(plan, snapshot)
            if not satisfies(plan.torch.version, allowed):
                raise AlsoNeeds(Request("torch", allowed))
        refusals = []
        for route in range(max((len(pin.builds) for pin in plan.pins), default=1)):
            try:
                pins = [self._located(pin, route, snapshot) for pin in plan.pins]
                return self._resolve(replace(plan, pins=tuple(pins)), snapshot)
            except Unavailable as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _torch_range(self, plan: Plan, snapshot: Snapshot) -> str:
        """What the constraints and the other named packages allow, before gigabytes are fetched."""
        others = [
            pin.requirement
            for pin in plan.pins
            if not (pin.name == "torch" or goes_with_torch(pin.name) or pin.wheel or pin.url)
            if pin.name not in snapshot.installed
        ]
        found = resolve(self.index, others, may_build=self._may_build, dependencies=False)
        allowed = limits.wanted_range("torch", list(map(self.index.metadata, found)), snapshot)
        return intersection(allowed, *(c.specifier for c in self._constraints if c.name == "torch"))

    @cached_property
    def _constraints(self) -> list[Request]:
        return read_constraints(self._settings.foreign_constraints, self.index.target)

    def _may_build(self, name: str) -> bool:
        """torch and what is compiled against it take hours, and must not start unannounced."""
        slow = name in ("torch", "numpy") or (goes_with_torch(name) and name != "torchao")
        slow = slow and not has_plain_release(name, self.index.target.platform)
        return self._builds_allowed and not slow and name not in self._settings.only_binary

    def _ask_about_strangers(self, plan: Plan, snapshot: Snapshot) -> None:
        """While one index is silent, a package of the same name on another may be anyone's."""
        new = [
            pin.name
            for pin in plan.pins
            if not (pin.wheel or pin.url or pin.name in snapshot.installed or is_stack(pin.name))
        ]
        with self.index.reading_ahead():
            for name in new:
                self.index.ahead(partial(self.index.releases, name))
            for name in new:
                urls = [release.link.url for release in self.index.releases(name)]
                if (failed := self.index.failures(name)) and not all(map(local_path, urls)):
                    statement = (
                        f"{failed[0]}. Another index has a package named {name}; if yours is on "
                        "the one that failed, this may be a stranger's."
                    )
                    self._approve(name, statement)

    def _approved(self, pin: Pin) -> Pin:
        """Without the consent for a community build, the index's own release if there is one."""
        if not (pin.wheel and pin.wheel.community):
            return pin
        sentences = [f"{text}." for text in self.sources.problems.values()]
        sentences.append(
            f"{pin.wheel.filename} is a community build from {pin.wheel.source}, not from the "
            f"makers of {pin.name}{'' if pin.wheel.digest else ', and no hash is stated for it'}."
        )
        try:
            self._approve(pin.wheel.source, " ".join(sentences))
        except TorchmendError:
            if not has_plain_release(pin.name, self.index.target.platform):
                raise
            self._dialogue.say(f"Taking the package index's {pin.name}, not the community build")
            return replace(pin, wheel=None, version=None)
        return pin

    def _located(self, pin: Pin, route: int, snapshot: Snapshot) -> Pin:
        """The pin, narrowed to the right build."""
        variant = pin.builds[min(route, len(pin.builds) - 1)]
        if pin.wheel or pin.url or not has_variants(pin.name):
            return pin
        if variant and (wheel := self.sources.variant_wheel(pin, variant, snapshot)):
            return replace(pin, wheel=wheel)
        exact = re.fullmatch(r"==([\w.]+)", pin.specifier)
        if not labels_its_variant(pin.name) or not (exact or variant):
            return pin
        # The user's index may be a mirror of PyTorch's. "==2.6.0" would also take 2.6.0+cpu.
        version = exact[1] if exact else pin.version
        if version is None:
            raise Unavailable(f"No {variant} build of {pin.name}{pin.specifier} was found.")
        version = three_numbers(version) if version.count(".") < 2 else version
        version += f"+{variant}" if variant else ""
        return replace(pin, specifier=f"==={version}")

    def _resolve(self, plan: Plan, snapshot: Snapshot) -> Resolution:
        named = {pin.name for pin in plan.pins}
        active = limits.held_in_place(plan, snapshot)
        active += limits.required_by_others(named, {*named, *plan.removals}, snapshot)
        for _ in range(_MAX_ROUNDS):
            chosen = self._choose(active, plan, snapshot)
            versions = {release.name: release.version for release in chosen}
            broken = [
                limit
                for limit in limits.required_by_others(
                    versions, {*versions, *plan.removals}, snapshot
                )
                if not satisfies(versions[limit.name], limit.specifier)
            ]
            if not broken:
                return self._resolution(chosen, plan, snapshot)
            active += broken
        raise NoFit("No versions were found that keep the installed packages' requirements.")

    def _choose(self, active: list[limits.Limit], plan: Plan, snapshot: Snapshot) -> list[Release]:
        installed = limits.staying(plan, snapshot)
        if stand_in := stand_in_version(plan, snapshot):
            installed.append(Distribution("triton", stand_in))
        constraints = [*(limit.requirement for limit in active), *map(_as_line, self._constraints)]
        chosen: list[Release] = []
        try:
            for alone in (True, False):
                chosen += resolve(
                    self.index,
                    [_line(pin) for pin in plan.pins if pin.alone == alone],
                    constraints=constraints,
                    installed=installed + [Distribution(r.name, r.version) for r in chosen],
                    may_build=self._may_build,
                    dependencies=not alone,
                    say=self._dialogue.say,
                )
        except FetchError as error:
            if error.status != 404:
                raise
            raise NoFit(f"{error}.") from None  # a list that is out of date; another wheel may do
        except NoMatch as error:
            name = real_name(error.missing or "", snapshot)
            if goes_with_torch(name) and not plan.pin(name) and name not in snapshot.installed:
                raise AlsoNeeds(Request(name)) from None
            if has_variants(name) and plan.pin(name):
                raise Unavailable(str(error)) from None
            raise NoFit(str(error), limits.blame(error.constrained, active)) from None
        return chosen

    def _resolution(self, chosen: list[Release], plan: Plan, snapshot: Snapshot) -> Resolution:
        added = [replace(self.index.metadata(r), name=r.name, version=r.version) for r in chosen]
        blind = [
            Request(name, limits.wanted_range(name, added, snapshot))
            for name in sorted((release.name for release in chosen), key="torch".__ne__)
            if name == "torch" or (goes_with_torch(name) and name != "triton")
            if not (plan.pin(name) or has_plain_release(name, snapshot.platform))
        ]
        if blind:
            raise AlsoNeeds(blind[0])
        wheels = tuple(
            self._fetched(release, path, plan.pin(release.name))
            for release, path in zip(chosen, self.index.obtain_all(chosen), strict=True)
        )
        removals = (*plan.removals, *limits.orphans(added, snapshot))
        return Resolution(wheels, removals, needed_stand_in(added, plan, snapshot))

    def _fetched(self, release: Release, path: Path, pin: Pin | None) -> Fetched:
        self.downloads.add(path)
        link = release.link
        if (
            pin
            and pin.hashes
            and link.digest not in pin.hashes
            and not any(has_digest(path, h) for h in pin.hashes)
        ):
            raise TorchmendError(f"{path.name} has none of the hashes that the file lists for it.")
        foreign = pin and pin.wheel and "://" in pin.wheel.url and not has_variants(pin.name)
        origin = without_credentials(link.url) if foreign else None
        lacks_hash = release.is_wheel and not (
            link.digest or local_path(link.url) or (pin and pin.hashes)
        )
        checked = release.is_wheel and link.digest is not None
        return Fetched(release.name, path, pin is not None, origin, checked, lacks_hash)


def _line(pin: Pin) -> str:
    if (wheel := pin.wheel) is None:
        return pin.requirement
    url = wheel.url if "://" in wheel.url else Path(wheel.url).absolute().as_uri()
    fragment = f"#{wheel.digest.replace(':', '=')}" if wheel.digest else ""
    return replace(pin, wheel=None, url=url.replace(" ", "%20") + fragment).requirement


def _as_line(constraint: Request) -> str:
    label = f"+{constraint.variant}" if constraint.variant else ""
    return Pin(constraint.name, constraint.specifier + label, url=constraint.url).requirement
