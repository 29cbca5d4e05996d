"""However a change is cut short, the environment ends in its old state or its new one."""

import errno
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.mend.transaction import operation
from tests.mend.transaction.operation import (
    ACTIONS,
    KILLED,
    WRITES,
    at_event,
    die,
    start_child,
    status_of,
)
from tests.mend.transaction.patient import make_wheel, write
from torchmend.mend.transaction.history import changes, prune
from torchmend.mend.transaction.transaction import open_transaction
from torchmend.model.errors import TorchmendError
from torchmend.observe.environment.journal import interrupted_change
from torchmend.system.files import FileView

CAN_FORK = hasattr(os, "fork")
needs_fork = pytest.mark.skipif(not CAN_FORK, reason="needs fork")
CHECKOUT = Path(__file__).parents[3]
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


class Trial:
    def __init__(self, root):
        self.patient = operation.prepare(root)
        self.old = self.patient.everything()
        operation.apply(self.patient)
        self.new = self.patient.state()
        self.patient.undo()
        assert self.patient.everything() == self.old != self.new

    def kill(self, action, number, in_container=False):
        """Whether the action lived to be killed, before its Nth write (without fork: rename)."""
        if CAN_FORK:

            def work():
                if in_container:
                    operation.refuse_to_rename_old_folders(self.patient)
                at_event(number, WRITES, die)
                ACTIONS[action](self.patient)

            status = status_of(start_child(work))
        else:
            words = [
                "-m",
                "tests.mend.transaction.operation",
                self.patient.root,
                action,
                str(number),
            ]
            status = subprocess.run([sys.executable, *words], cwd=CHECKOUT, input=b"").returncode
        assert status in (0, KILLED)
        return status == KILLED

    def settle(self):
        """Recover, check the state, return to the old one, and say which it was."""
        between = self.patient.state() not in (self.old, self.new)
        reported = interrupted_change(FileView(), str(self.patient.prefix))
        assert reported == "Install kern 2.0" or not (between or reported)
        assert operation.mend(self.patient) == reported
        outcome = "new" if changes(self.patient.store) else "old"
        if outcome == "new":
            assert self.patient.state() == self.new
            self.patient.undo()
        assert self.patient.everything() == self.old
        return "recovered" if between else outcome


@pytest.fixture
def trial(tmp_path):
    return Trial(tmp_path)


in_and_out_of_containers = pytest.mark.parametrize(
    "in_container", [False, pytest.param(True, marks=needs_fork)]
)


@in_and_out_of_containers
@pytest.mark.parametrize("action", ["apply", "undo"])
def test_killed_at_every_step(trial, action, in_container):
    outcomes = set()
    for number in itertools.count(1):
        if action == "undo":
            operation.apply(trial.patient)
        killed = trial.kill(action, number, in_container)
        outcomes.add(trial.settle())
        if not killed:
            break
    assert outcomes == {"old", "recovered", "new"}


def leave_half_done(patient):
    """Every step is taken, but the change is not marked as finished."""
    operation.apply(patient)
    os.rename(patient.store.finished(1), patient.store.pending)


def test_recovery_killed_at_every_step(trial):
    for number in itertools.count(1):
        leave_half_done(trial.patient)
        killed = trial.kill("recover", number)
        assert trial.settle() != "new"
        if not killed:
            break
    assert number > 15


@needs_fork
def test_killed_200_times_at_random(trial):
    chance, outcomes = random.Random(4), []

    def churn():
        os.write(signal_end, b".")
        while True:
            operation.apply(trial.patient)
            trial.patient.undo()

    wait_end, signal_end = os.pipe()
    started = time.perf_counter()
    operation.apply(trial.patient)
    trial.patient.undo()
    cycle = time.perf_counter() - started
    for _ in range(200):
        child = start_child(churn)
        os.read(wait_end, 1)
        time.sleep(chance.uniform(0, 2 * cycle))
        os.kill(child, signal.SIGKILL)
        assert status_of(child) == -signal.SIGKILL
        outcomes.append(trial.settle())
    assert "recovered" in outcomes


@needs_fork
@pytest.mark.parametrize(
    ("action", "fault", "events"),
    [
        ("apply", OSError(errno.ENOSPC, "No space left"), WRITES),
        ("undo", OSError(errno.EACCES, "In use"), ("os.rename",)),
        ("apply", KeyboardInterrupt(), ("os.rename",)),
    ],
)
def test_a_fault_at_every_step(trial, action, fault, events):
    def work(number):
        struck = []

        def strike():
            struck.append(True)
            raise fault

        at_event(number, events, strike)
        with suppress(TorchmendError, KeyboardInterrupt):
            ACTIONS[action](trial.patient)
        return KILLED if struck else 0

    for number in itertools.count(1):
        if action == "undo":
            operation.apply(trial.patient)
        status = status_of(start_child(lambda number=number: work(number)))
        assert status in (0, KILLED)
        outcome = trial.settle()
        assert action == "undo" or outcome != "recovered"  # a change rolls back by itself
        if status == 0:
            break
    assert number > 15


@pytest.fixture
def mount():
    mounted = []

    def mount(folder, *arguments):
        folder.mkdir(exist_ok=True)
        command = ["mount", *arguments, folder]
        if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("needs the right to mount a file system")
        mounted.append(folder)
        return folder

    yield mount
    for folder in reversed(mounted):
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, leave=0):
    with open(disk / "filler", "wb", buffering=0) as stream:
        with suppress(OSError):
            while True:
                stream.write(bytes(4096))
        stream.truncate(max(0, stream.tell() - leave))


def test_a_really_full_disk(tmp_path, mount, monkeypatch):
    disk = mount(tmp_path / "disk", "-t", "tmpfs", "-o", "size=1m", "tmpfs")
    trial = Trial(disk)
    fill(disk, leave=100_000)
    with pytest.raises(TorchmendError, match=r"Not enough free space: kern-2\.0"):
        operation.apply(trial.patient)
    assert trial.patient.everything() == trial.old

    # As if the disk filled after the check, at every point of the work.
    monkeypatch.setattr("torchmend.mend.transaction.wheels.require_space", lambda *_: None)
    for leave in itertools.count(0, 4096):
        fill(disk, leave)
        try:
            operation.apply(trial.patient)
            break
        except TorchmendError as error:
            message = str(error)
        assert "the disk is full" in message
        assert trial.patient.everything() == trial.old
    assert leave > 0

    fill(disk)
    assert shutil.disk_usage(disk).free == 0
    trial.patient.undo()
    assert trial.patient.everything() == trial.old


def test_a_real_container_overlay(tmp_path, mount):
    layers = mount(tmp_path / "layers", "-t", "tmpfs", "tmpfs")
    for name in ("lower", "upper", "work"):
        (layers / name).mkdir()
    old = operation.prepare(layers / "lower").everything()
    options = f"lowerdir={layers}/lower,upperdir={layers}/upper,workdir={layers}/work"
    merged = mount(tmp_path / "merged", "-t", "overlay", "-o", options, "overlay")
    patient = operation.Patient(merged / "patient")
    operation.apply(patient)
    assert (patient.site / "kern/__init__.py").read_text() == "new"
    patient.undo()
    assert patient.everything() == old


def test_a_base_python_on_another_volume(tmp_path, mount):
    (tmp_path / "patient").mkdir()
    mount(tmp_path / "patient/base", "-t", "tmpfs", "tmpfs")
    trial = Trial(tmp_path)
    assert trial.new["/base/runtime.dll"] != trial.old["/base/runtime.dll"]


def test_a_second_run_is_refused_while_the_first_holds_the_lock(trial):
    words = [
        sys.executable,
        "-m",
        "tests.mend.transaction.operation",
        trial.patient.root,
        "apply",
        "0",
    ]
    with open_transaction(trial.patient.snapshot, "First"):
        second = subprocess.run(words, cwd=CHECKOUT, capture_output=True, text=True, input="")
    assert "Another torchmend is changing" in second.stderr
    assert trial.patient.everything() == trial.old


@needs_fork
def test_many_runs_at_once_never_mix(patient, tmp_path):
    patient.preinstall("kern", "0", {"kern/v0.py": ""})
    old = patient.everything()

    def work(version):
        wheel = make_wheel(tmp_path, "kern", str(version), {f"kern/v{version}.py": ""})
        done = 0
        while done < 5:
            try:
                done += bool(patient.change(wheel))
            except TorchmendError as error:
                if "Another torchmend" not in str(error):
                    raise
                time.sleep(0.001)

    children = [start_child(lambda version=version: work(version)) for version in range(1, 5)]
    assert [status_of(child) for child in children] == [0] * 4
    assert len(changes(patient.store)) == 20
    for change in changes(patient.store):
        version = change.packages[0].new
        assert patient.packages() == ["kern", f"kern-{version}.dist-info"]
        assert os.listdir(patient.site / "kern") == [f"v{version}.py"]
        patient.undo()
    assert patient.everything() == old


def test_recovery_spares_what_was_installed_after_the_interruption(trial):
    leave_half_done(trial.patient)
    write(trial.patient.site / "kern/__init__.py", "by pip, later")
    later = trial.patient.state()
    with pytest.raises(TorchmendError, match=r"(?s)__init__\.py \(changed\).*history --prune"):
        operation.mend(trial.patient)
    assert prune(trial.patient.store) == 1
    assert trial.patient.everything() == later
