"""Notes the states of an environment, one small file each, in the user's data folder."""

import json
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from torchmend.model.finding import Diagnosis, Finding
from torchmend.model.serialize import from_data, to_data
from torchmend.model.snapshot import Snapshot, is_stand_in
from torchmend.model.state import FORMAT, State
from torchmend.model.verification import Verification
from torchmend.observe.programs.revisions import revisions
from torchmend.system import disk, log

STAND_IN = "stand-in"
MAX_STATES = 30  # of one environment
_MAX_ENVIRONMENTS = 200


def state_of(snapshot: Snapshot, diagnosis: Diagnosis | None = None) -> State:
    installed, torch = snapshot.installed.values(), snapshot.torch
    builds = {d.name: build for d in installed if (build := d.build or d.built_for_cuda)}
    if torch and (build := torch.cuda or torch.backend):
        builds["torch"] = build
    builds |= {found.name: STAND_IN for found in installed if is_stand_in(found)}
    return State(
        versions={found.name: found.version for found in installed},
        builds=builds,
        origins={found.name: found.origin for found in installed if found.origin},
        plugins=revisions(snapshot.programs),
        python=snapshot.interpreter.version,
        driver=snapshot.machine.driver.version,
        errors=tuple(sorted(set(map(key_of, diagnosis.errors)))) if diagnosis else None,
        lists_everything=snapshot.lists_everything,
    )


def key_of(finding: Finding) -> str:
    return " ".join([finding.code, *finding.packages[:1]])


def run_key(step: str, title: str) -> str:
    """Each test of the user's is another step. Its words may hold a secret, and are not kept."""
    return f"test:{zlib.crc32(title.encode(errors='replace')):08x}" if step == "test" else step


def timestamp(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(seconds))


def note(
    snapshot: Snapshot,
    diagnosis: Diagnosis | None = None,
    verification: Verification | None = None,
    made_by: str = "",
) -> State:
    """Note the present state, if anything about it is new, and return all that is known of it."""
    now, steps = timestamp(), verification.steps if verification else ()
    runs = {run_key(s.name, s.title): s.status == "passed" for s in steps if s.status != "skipped"}
    state = replace(state_of(snapshot, diagnosis), first_seen=now, last_seen=now, runs=runs)
    if not _is_here(snapshot):
        return state
    folder = _folder(snapshot)
    last = next(_stored(folder), None) or _adopt_a_past(snapshot, folder)
    if last and not last.source and _is_same(last, state, examined=diagnosis is not None):
        seen = last if state.errors is None else state
        state = replace(
            last,
            errors=seen.errors,
            plugins=seen.plugins,
            driver=seen.driver,
            runs=last.runs | runs,
        )
        if state == last and last.last_seen[:13] == now[:13]:  # an hour is exact enough
            return last
        state = replace(state, last_seen=now)
    else:
        state = replace(state, number=max(_numbers(folder), default=0) + 1, made_by=made_by)
    _save(folder, state)
    return state


def _is_here(snapshot: Snapshot) -> bool:
    """Only an environment of this machine has a past; a pasted report has none."""
    return snapshot.origin == "files" and not snapshot.foreign and bool(snapshot.interpreter.prefix)


def _is_same(noted: State, now: State, examined: bool) -> bool:
    packages = (noted.versions, noted.origins) == (now.versions, now.origins)
    if not (packages and noted.python == now.python and noted.builds == now.builds):
        return False
    if not examined or noted.errors is None:
        return True
    # An error can come with no change of packages; the time without it must not be forgotten.
    return (noted.errors, noted.plugins, noted.driver) == (now.errors, now.plugins, now.driver)


def noted_states(snapshot: Snapshot) -> Iterator[State]:
    """The newest first."""
    if not _is_here(snapshot):
        return iter(())
    folder = _folder(snapshot)
    if not _numbers(folder):
        _adopt_a_past(snapshot, folder)
    return _stored(folder) if _numbers(folder) else reversed(_others_notes(snapshot))


def _others_notes(snapshot: Snapshot) -> list[State]:
    from torchmend.mend.past.lists import earlier_states

    return [replace(state, number=n) for n, state in enumerate(earlier_states(snapshot), 1)]


def _adopt_a_past(snapshot: Snapshot, folder: str) -> State | None:
    adopted = [] if _numbers(folder) else _others_notes(snapshot)
    for state in adopted:
        _save(folder, state)
    return adopted[-1] if adopted else None


def data_folder() -> str:
    if chosen := os.environ.get("TORCHMEND_DATA_DIR"):
        return chosen
    from platformdirs import user_data_dir

    return user_data_dir("torchmend", appauthor=False)


def _folder(snapshot: Snapshot) -> str:
    prefix = os.fsencode(os.path.normcase(os.path.realpath(snapshot.interpreter.prefix or "")))
    return os.path.join(
        data_folder(), "states", f"{zlib.crc32(prefix):08x}{zlib.adler32(prefix):08x}"
    )


def _numbers(folder: str) -> list[int]:
    try:
        stems = [name.removesuffix(".json") for name in os.listdir(folder)]
    except OSError:
        return []
    return sorted((int(stem) for stem in stems if stem.isdecimal()), reverse=True)


def _stored(folder: str) -> Iterator[State]:
    """A damaged note, or one of a later format, is passed over."""
    for number in _numbers(folder):
        try:
            with open(os.path.join(folder, f"{number}.json"), "rb") as stream:
                state = from_data(State, json.load(stream))
        except (OSError, ValueError, RecursionError):
            continue
        if (state.format, state.number) == (FORMAT, number):
            yield state


def _save(folder: str, state: State) -> None:
    log.debug("noting state %d in %s", state.number, folder)
    with suppress(OSError):  # a read-only home is no reason to fail
        disk.write_atomically(
            os.path.join(folder, f"{state.number}.json"), json.dumps(to_data(state))
        )
        if len(numbers := _numbers(folder)) > MAX_STATES:
            # However long it stays broken, the last good states are the ones that matter.
            good = [each.number for each in _stored(folder) if each.is_good][:3]
            for number in [n for n in numbers if n not in good][MAX_STATES - len(good) :]:
                os.remove(os.path.join(folder, f"{number}.json"))
        if state.number == 1:
            with os.scandir(os.path.dirname(folder)) as entries:
                by_age = sorted((entry.path for entry in entries), key=os.path.getmtime)
            for stale in by_age[:-_MAX_ENVIRONMENTS]:
                disk.delete(stale)
