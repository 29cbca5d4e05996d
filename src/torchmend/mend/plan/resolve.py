"""From a plan to the wheels on this disk: pip settles everything that the tables leave open."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from torchmend.index.download import cached_download, has_digest
from torchmend.index.http import without_credentials
from torchmend.index.listings import local_path
from torchmend.index.pip import Pip, Resolved
from torchmend.index.pip_output import PipError
from torchmend.index.settings import Settings
from torchmend.knowledge.sources import has_variants, labels_its_variant, prebuilt_packages
from torchmend.mend.plan import limits
from torchmend.mend.plan.companions import goes_with_torch
from torchmend.mend.plan.requests import read_requirements, real_name
from torchmend.mend.plan.sources import Sources
from torchmend.mend.plan.stand_in import needed_stand_in, stand_in_version, three_numbers
from torchmend.model.environment import Distribution
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.plan import NoFit, Pin, Plan, Progress, Request
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import intersection, satisfies
from torchmend.model.wheel import Wheel

_MAX_ROUNDS = 6


@record
class Fetched:
    name: str
    path: Path
    requested: bool = False
    origin: str | None = None  # the address, if it is not from the package index
    digest_checked: bool = False


@record
class Resolution:
    wheels: tuple[Fetched, ...] = ()
    removals: tuple[str, ...] = ()
    stand_in: str | None = None  # the version of the empty `triton` to install


class Unavailable(NoFit):
    """That build of a package is not to be had; another build may be."""


class AlsoNeeds(Exception):
    """A dependency is one of those that pip cannot be trusted to choose; plan again with it."""

    def __init__(self, request: Request) -> None:
        self.request = request


class Resolver:
    """`approve` is called before a wheel is downloaded from outside the index, and may raise."""

    def __init__(
        self,
        target: Snapshot,
        settings: Settings,
        folder: Path,
        approve: Callable[[Wheel], None],
        progress: Progress | None = None,
        may_build: bool = False,
    ) -> None:
        self.pip = Pip(target, settings, folder, progress)
        self.sources = Sources(settings)
        self.downloads: set[Path] = set()
        self._paths: dict[str, Path] = {}  # of the downloads, by address
        self._settings, self._approve, self._progress = settings, approve, progress
        # Building these from source takes hours, and must not start unannounced.
        compiled = ["torch", "torchvision", "torchaudio", "xformers", "triton", "numpy"]
        compiled += [package.name for package in prebuilt_packages()]
        self._wheels_only = ",".join(compiled) if may_build else ":all:"
        self._torches: list[str] | None = None  # on the index; listed after the first miss
        self._has_narrowed = False

    def resolve(self, plan: Plan, snapshot: Snapshot) -> Resolution:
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
        ask = partial(self.pip.resolve, wheels_only=self._wheels_only, dependencies=False)
        found = [item.distribution for item in ask(others)] if others else []
        ranges = [limits.wanted_range("torch", found, snapshot)]
        for path in filter(None, map(local_path, self._settings.foreign_constraints)):
            with suppress(InputError):  # pip reads the file too, and says what is wrong with it
                listed = read_requirements([path], snapshot).requests
                ranges += [request.specifier for request in listed if request.name == "torch"]
        return intersection(*ranges)

    def _located(self, pin: Pin, route: int, snapshot: Snapshot) -> Pin:
        """The pin as pip must get it so as to pick the right build."""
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
        if pin.name == "torch" and self._torches is not None and version not in self._torches:
            raise Unavailable(f"The package index has no torch {version}.")
        return replace(pin, specifier=f"==={version}")

    def _resolve(self, plan: Plan, snapshot: Snapshot) -> Resolution:
        for pin in plan.pins:
            if pin.wheel:
                self._approve(pin.wheel)
        lines = {pin: self._line(pin) for pin in plan.pins}
        named = {pin.name for pin in plan.pins}
        active = limits.held_in_place(plan, snapshot)
        active += limits.required_by_others(named, {*named, *plan.removals}, snapshot)
        for _ in range(_MAX_ROUNDS):
            resolved = self._ask_pip(lines, active, plan, snapshot)
            versions = {item.distribution.name: item.distribution.version for item in resolved}
            broken = [
                limit
                for limit in limits.required_by_others(
                    versions, {*versions, *plan.removals}, snapshot
                )
                if not satisfies(versions[limit.name], limit.specifier)
            ]
            if not broken:
                return self._resolution(resolved, plan, snapshot)
            active += broken
        raise NoFit("No versions were found that keep the installed packages' requirements.")

    def _line(self, pin: Pin) -> str:
        wheel = pin.wheel
        if wheel is None:
            return pin.requirement
        if "://" in wheel.url and wheel.url not in self._paths:
            self._paths[wheel.url] = cached_download(
                wheel.url, wheel.filename, wheel.digest, self._settings, self._progress
            )
            self.downloads.add(self._paths[wheel.url])
        path = self._paths.get(wheel.url, Path(wheel.url))
        return replace(pin, wheel=None, url=path.absolute().as_uri()).requirement

    def _ask_pip(
        self, lines: dict[Pin, str], active: list[limits.Limit], plan: Plan, snapshot: Snapshot
    ) -> list[Resolved]:
        installed = limits.as_pip_sees(plan, snapshot)
        if stand_in := stand_in_version(plan, snapshot):
            installed = [found for found in installed if found.name != "triton"]
            installed.append(Distribution("triton", stand_in))
        constraints = [limit.requirement for limit in active]
        resolved: list[Resolved] = []
        try:
            for alone in (True, False):
                if group := [line for pin, line in lines.items() if pin.alone == alone]:
                    chosen = [replace(item.distribution, requires=()) for item in resolved]
                    resolved += self.pip.resolve(
                        group,
                        constraints=constraints,
                        installed=installed + chosen,
                        wheels_only=self._wheels_only,
                        dependencies=not alone,
                    )
        except PipError as error:
            raise self._explained(error, active, plan, snapshot) from None
        return resolved

    def _explained(
        self, error: PipError, active: list[limits.Limit], plan: Plan, snapshot: Snapshot
    ) -> Exception:
        name = real_name(error.missing or "", snapshot)
        if goes_with_torch(name) and not plan.pin(name) and name not in snapshot.installed:
            return AlsoNeeds(Request(name))
        if name == "torch" and plan.pin(name) and self._torches is None:
            try:
                self._torches = self.pip.versions("torch")
            except PipError:
                self._torches = []
        if has_variants(name) and plan.pin(name):
            return Unavailable(str(error))
        return NoFit(str(error), limits.blame(str(error), active))

    def _resolution(self, resolved: list[Resolved], plan: Plan, snapshot: Snapshot) -> Resolution:
        added = [item.distribution for item in resolved]
        for name in sorted((found.name for found in added), key="torch".__ne__):
            chosen_blindly = name == "torch" or (goes_with_torch(name) and name != "triton")
            if chosen_blindly and not plan.pin(name):
                raise AlsoNeeds(Request(name, limits.wanted_range(name, added, snapshot)))
        wheels = tuple(self._fetched(item, plan.pin(item.distribution.name)) for item in resolved)
        removals = (*plan.removals, *limits.orphans(added, snapshot))
        return Resolution(wheels, removals, needed_stand_in(added, plan, snapshot))

    def _fetched(self, item: Resolved, pin: Pin | None) -> Fetched:
        name, path = item.distribution.name, self.pip.obtain(item)
        self.downloads.add(path)
        if pin and pin.hashes and not any(has_digest(path, digest) for digest in pin.hashes):
            raise TorchmendError(f"{path.name} has none of the hashes that the file lists for it.")
        if pin and pin.wheel:
            remote = "://" in pin.wheel.url and not has_variants(name)
            origin = without_credentials(pin.wheel.url) if remote else None
            return Fetched(name, path, True, origin, pin.wheel.digest is not None)
        checked = item.digest is not None and item.url.startswith("http")
        return Fetched(name, path, pin is not None, None, checked)
