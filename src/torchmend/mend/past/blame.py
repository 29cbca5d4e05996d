"""Says of a finding which change brought it about, whoever made that."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice, pairwise

from torchmend.mend.past.states import key_of, noted_states, run_key, timestamp
from torchmend.model.change import PackageChange
from torchmend.model.finding import Finding, GuiltyChange
from torchmend.model.requirements import requirements_of, split_requirement
from torchmend.model.snapshot import Snapshot
from torchmend.model.state import State
from torchmend.model.versions import satisfies

_MAX_NAMED = 3
_NEW_OCCASION_S = 1800  # a longer pause between two installs parts them
INDIRECT = 2  # the nearness of a package that the finding does not name


def with_changes(
    findings: Sequence[Finding], snapshot: Snapshot, now: State
) -> tuple[Finding, ...]:
    """`now` is the note of the snapshot."""
    past = [state for state in noted_states(snapshot) if state.number != now.number]

    def blamed(finding: Finding) -> Iterator[GuiltyChange]:
        for state in states_without(finding, past, now):
            if found := list(_changes_since(state, finding, snapshot, now)):
                yield from found
                return
        if not any(state.changes_to(now) for state in past):
            yield from _installed_late(finding, snapshot)

    return tuple(
        replace(f, changes=tuple(blamed(f))[:_MAX_NAMED]) if f.severity == "error" else f
        for f in findings
    )


def states_without(finding: Finding, past: Sequence[State], now: State) -> Iterator[State]:
    """Those in which it is not known to have been there, back to one in which it surely was not."""
    for state in past:
        examined = state.errors is not None or state.source
        if examined and state.problems.isdisjoint({key_of(finding), *_steps(finding)}):
            yield state
            shows_in_files = key_of(finding) in (now.errors or ()) and state.errors is not None
            if shows_in_files or _worked(finding, state):
                return


def _steps(finding: Finding) -> list[str]:
    """The keys of the runs that try what it breaks."""
    own = [run_key(each.step, each.title) for each in finding.broken if each.step]
    forms = ("", "package:", "feature:", "import:")
    return own or [form + each.module for each in finding.broken for form in forms]


def _worked(finding: Finding, state: State) -> bool:
    return any(state.runs.get(step) for step in _steps(finding))


def nearness(findings: Collection[Finding], snapshot: Snapshot) -> dict[str, int]:
    """0 for the packages that the findings name, 1 for those on the way, more for their needs."""
    faults = [fault for finding in findings for fault in finding.faults]
    named = [name for finding in findings for name in (*finding.packages, *finding.programs)]
    named += [name for fault in faults for name in (fault.provider, fault.user) if name]
    on_the_way = (name for fault in faults for name in fault.via)
    near = dict.fromkeys(on_the_way, 1) | dict.fromkeys(named, 0)
    pending = sorted(near, key=near.__getitem__)
    for name in pending:
        lines = snapshot.installed[name].requires if name in snapshot.installed else ()
        for needed, rest in map(split_requirement, lines):
            if needed not in near and "extra" not in rest:
                near[needed] = max(near[name] + 1, INDIRECT)
                pending.append(needed)
    return near


def _changes_since(
    state: State, finding: Finding, snapshot: Snapshot, now: State
) -> Iterator[GuiltyChange]:
    near = nearness([finding], snapshot)
    changes = [change for change in state.changes_to(now) if change.name in near]
    changes.sort(key=lambda change: near[change.name])
    # The files prove a fault between the packages that they name; others would only distract.
    if changes and near[changes[0].name] < INDIRECT:
        changes = [change for change in changes if near[change.name] == near[changes[0].name]]
    elif key_of(finding) in (now.errors or ()):
        changes = []
    changes += [change for change in state.plugin_changes_to(now) if change.name in near]
    if state.python and now.python and state.python.split(".")[:2] != now.python.split(".")[:2]:
        changes.append(PackageChange("Python", state.python, now.python))
    if "driver" in finding.code and state.driver and state.driver != now.driver:
        changes.append(PackageChange("the NVIDIA driver", state.driver, now.driver))
    return (guilty(change, state, finding, snapshot) for change in changes)


def guilty(
    change: PackageChange, state: State, finding: Finding, snapshot: Snapshot
) -> GuiltyChange:
    if state.errors is None:
        then = f"the day of {state.source}"
    elif _worked(finding, state):
        then = "when this worked"
    else:
        then = "when torchmend did not find this"
    if change.old and change.new:
        what = f"went from {change.old} to {change.new}"
    else:
        what = f"{change.new} was added" if change.new else f"{change.old} was removed"
    story = f"{change.name} {what} since {day(state.last_seen)}, {then}"
    if asking := list(islice(_asking_for(change, snapshot), _MAX_NAMED)):
        story += f"; {', and '.join(asking)}"
    return GuiltyChange(change.name, change.old, change.new, state.last_seen, story)


def _asking_for(change: PackageChange, snapshot: Snapshot) -> Iterator[str]:
    """The programs whose requirements the new release meets, and the old one did not."""
    old, new = ((version or "").partition(" ")[0] or None for version in (change.old, change.new))
    for program in snapshot.programs:
        for wanted in requirements_of(program.as_distribution, snapshot, change.name.__eq__):
            specifier = str(wanted.specifier)
            if new and satisfies(new, specifier) and not (old and satisfies(old, specifier)):
                yield f"{program.name} asks for {change.name}{specifier}"


def _installed_late(finding: Finding, snapshot: Snapshot) -> Iterator[GuiltyChange]:
    near = nearness([finding], snapshot)
    for when, names in reversed(later_installs(snapshot)):
        for name in (name for name in names if near.get(name) == 0):
            version = snapshot.version_of(name)
            story = f"{name} {version} came after most other packages: {day(when)}"
            yield GuiltyChange(name, None, version, when, story)


def install_times(snapshot: Snapshot) -> list[tuple[float, str]]:
    """When each package came, oldest first."""
    times = []
    for name, found in snapshot.installed.items():
        with suppress(OSError):
            times.append((os.stat(found.metadata_path or "").st_mtime, name))
    return sorted(times)


def later_installs(snapshot: Snapshot) -> list[tuple[str, list[str]]]:
    """The packages by the occasion on which they came, oldest first, once half were there."""
    times = install_times(snapshot)
    occasions: list[tuple[str, list[str]]] = []
    for place, ((earlier, _), (later, name)) in enumerate(pairwise(times), 1):
        if later - earlier > _NEW_OCCASION_S and 2 * place >= len(times):
            occasions.append((timestamp(later), []))
        if occasions:
            occasions[-1][1].append(name)
    return occasions


def day(when: str) -> str:
    """Such as "24 December", with the year if it is another, and the time if it is today."""
    try:
        then = datetime.fromisoformat(when).astimezone()
    except (ValueError, OverflowError, OSError):
        return when
    year, month, today = time.localtime()[:3]
    if (then.year, then.month, then.day) == (year, month, today):
        return f"{then:%H:%M} today"
    return f"{then.day} {then:%B}" + (f" {then.year}" if then.year != year else "")
