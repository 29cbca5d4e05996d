"""Gets a package exactly as it was in a state, and nothing with it."""

import os
from collections.abc import Sequence
from dataclasses import replace

from torchmend.index.http import FetchError
from torchmend.index.links import local_path
from torchmend.index.packages import PackageIndex
from torchmend.knowledge.sources import has_variants, labels_its_variant
from torchmend.mend.draft import Draft
from torchmend.mend.past.states import STAND_IN, state_of
from torchmend.mend.plan.resolve import Fetched
from torchmend.mend.rehearsal import Declined, Rehearsal
from torchmend.mend.stand_in_wheel import write_stand_in
from torchmend.model.change import PackageChange
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import NoFit, Pin, Plan
from torchmend.model.snapshot import Snapshot
from torchmend.model.state import State
from torchmend.model.versions import parse_version, variant_of_cuda


def pin_for(name: str, state: State) -> Pin:
    version, build = state.versions[name], state.builds.get(name, "")
    if origin := state.origins.get(name):
        return Pin(name, url=origin, replaces=True, alone=True)
    release, _, label = version.partition("+")
    if label and labels_its_variant(name):
        return Pin(
            name, f"=={release}", builds=(label,), version=release, replaces=True, alone=True
        )
    # xformers has one version for all its builds; only its files tell which one it was.
    unlabelled = has_variants(name) and not labels_its_variant(name) and build[:1].isdigit()
    builds = (variant_of_cuda(build), None) if unlabelled else (None,)
    exactly = "==" if has_variants(name) else "==="
    return Pin(name, exactly + version, builds=builds, version=version, replaces=True, alone=True)


def obstacle(name: str, state: State, snapshot: Snapshot) -> str | None:
    """Why it cannot go back, as far as this machine shows."""
    found, origin = snapshot.installed.get(name), state.origins.get(name)
    was_conda = state.builds.get(name, "").count("_") and not origin
    if (found and found.installer == "conda") or was_conda:
        return "conda manages it: `conda list --revisions` shows conda's own way back"
    if found and found.editable:
        return "it is installed from your own source folder"
    own = os.path.realpath(snapshot.interpreter.site_packages or "")
    if found and os.path.realpath(found.location or "") != own:
        return f"it is installed outside this environment, in {found.location}"
    if origin and "://" not in origin:
        return "its address is not known"
    if origin and (path := local_path(origin.partition("#")[0])) and not os.path.isfile(path):
        return f"it was built from the folder {path}" if os.path.isdir(path) else f"{path} is gone"
    if name in state.versions and not (origin or parse_version(state.versions[name])):
        return "its version is not known"
    return None


def is_withdrawn(pin: Pin, index: PackageIndex) -> bool:
    if pin.url or pin.builds != (None,):
        return False
    wanted = parse_version(pin.version)
    if any(parse_version(release.version) == wanted for release in index.releases(pin.name)):
        return False
    index.raise_if_unanswered(pin.name)
    return True


class Reverter:
    """Makes drafts in which some packages are as they were in a state."""

    def __init__(self, rehearsal: Rehearsal, state: State) -> None:
        self._rehearsal, self._state = rehearsal, state
        self._wheels: dict[str, Fetched] = {}
        self.unavailable: dict[str, str] = {}  # why, by name

    def reverted(self, draft: Draft, changes: Sequence[PackageChange]) -> Draft:
        """What cannot be had is left as it is, and noted in `unavailable`."""
        wheels, removals, pins = dict(draft.wheels), set(draft.removals), []
        for name in filter(self._is_at_hand, (change.name for change in changes)):
            if name in self._wheels:
                wheels[name] = self._wheels[name]
                pins.append(pin_for(name, self._state))
            else:
                wheels.pop(name, None)
                removals.add(name)
        plan = draft.plan.joined(Plan(tuple(pins), tuple(sorted(removals - draft.removals))))
        result = replace(draft, wheels=wheels, removals=frozenset(removals), plan=plan)
        result = self._rehearsal.analysed(result)
        # Builds that share a version show only in their files.
        builds = state_of(result.snapshot).builds
        for name in (pin.name for pin in pins):
            if (then := self._state.builds.get(name)) and builds.get(name, then) != then:
                self.unavailable[name] = (
                    f"only its build for {builds[name]} is on offer, not that for {then}"
                )
                return self.reverted(draft, changes)
        return result

    def _is_at_hand(self, name: str) -> bool:
        if name not in self._wheels and name not in self.unavailable:
            try:
                if why := obstacle(name, self._state, self._rehearsal.start.snapshot):
                    raise NoFit(why)
                if name in self._state.versions:
                    self._wheels[name] = self._fetch(name)
            except Declined:
                raise
            except TorchmendError as error:
                # A fault of the network says nothing about what can be had.
                if isinstance(error, FetchError) and error.status not in (403, 404, 410):
                    raise
                self.unavailable[name] = str(error).rstrip(".")
        return name not in self.unavailable

    def _fetch(self, name: str) -> Fetched:
        if self._state.builds.get(name) == STAND_IN:
            return Fetched(name, write_stand_in(self._rehearsal.folder, self._state.versions[name]))
        # With nothing installed, no requirement of today's packages can stand in the way.
        empty = replace(self._rehearsal.start.snapshot, distributions=(), torch=None)
        wheels = self._rehearsal.resolver.resolve(Plan((pin_for(name, self._state),)), empty).wheels
        return replace(wheels[0], origin=self._state.origins.get(name))
