"""One change that takes every kind of step, and ways to cut it short.

As a program (`python -m tests.mend.transaction.operation ROOT ACTION N`) it dies at the Nth rename.
"""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path

from tests.mend.transaction.patient import Patient, make_wheel, write
from torchmend.mend.transaction.transaction import open_transaction, recover
from torchmend.model.environment import Distribution

KILLED = 77
WRITES = ("os.rename", "os.mkdir", "os.rmdir", "os.remove", "os.chmod", "open")


def prepare(root):
    patient = Patient(Path(root, "patient")).create()
    old = {"kern/__init__.py": "old", "kern/gone/a.py": "a", "single.py": "1", "ns/kern/x.so": "x"}
    patient.preinstall("kern", "1.0", old)
    patient.preinstall("other", "1.0", {"ns/other/y.so": "y"})
    patient.preinstall("spare", "1.0", {"spare/__init__.py": "", "spare/b.py": "b"})
    write(patient.site / "spare/notes.txt", "the user's own")
    write(patient.site / "kern/__pycache__/__init__.cpython-312.pyc")
    write(patient.site / "__pycache__/single.cpython-312.pyc")
    (patient.site / "kern/empty").mkdir(mode=0o700)
    write(patient.base / "runtime.dll", "old").chmod(0o750)
    new = {"kern/__init__.py": "new", "kern/more/b.py": "b", "single.py": "2", "ns/kern/x.so": "X"}
    make_wheel(root, "kern", "2.0", {**new, "kern-2.0.data/scripts/kern": "#!python\n"})
    return patient


def apply(patient):
    with open_transaction(patient.snapshot, "Install kern 2.0") as transaction:
        transaction.may_change_base = True
        transaction.add_wheel(patient.root.parent / "kern-2.0-py3-none-any.whl")
        transaction.remove(Distribution("spare", "1.0", str(patient.site / "spare-1.0.dist-info")))
        transaction.add_file(patient.base / "runtime.dll", b"new")
        transaction.add_file(patient.base / "include" / "Python.h", b"header")
        return transaction.commit()


def mend(patient):
    return recover(patient.snapshot)


ACTIONS = {"apply": apply, "undo": Patient.undo, "recover": mend}


def at_event(number, events, act):
    """Call `act` just before the Nth of those events. An audit hook cannot be removed."""
    seen = 0

    def hook(event, arguments):
        nonlocal seen
        is_reading = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event in events and not is_reading:
            seen += 1
            if seen == number:
                act()

    sys.addaudithook(hook)


def die():
    os._exit(KILLED)


def start_child(work):
    """Fork; the child's exit status is what `work` returns."""
    if child := os.fork():
        return child
    status = 1
    try:
        status = work() or 0
    finally:
        os._exit(status)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def refuse_to_rename_old_folders(patient):
    """Behave as a container's overlay does with the folders of its image."""
    folders = (folder for folder, _, _ in os.walk(patient.prefix))
    lower = {os.open(folder, os.O_RDONLY) for folder in folders}  # held, so no inode is reused
    inodes = {os.fstat(descriptor).st_ino for descriptor in lower}

    def hook(event, arguments):
        with suppress(FileNotFoundError):
            if event == "os.rename" and os.lstat(arguments[0]).st_ino in inodes:
                raise OSError(errno.EXDEV, "Invalid cross-device link")

    sys.addaudithook(hook)


if __name__ == "__main__":
    at_event(int(sys.argv[3]), ("os.rename",), die)
    ACTIONS[sys.argv[2]](Patient(sys.argv[1]))
