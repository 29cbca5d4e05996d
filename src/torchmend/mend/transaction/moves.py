"""Takes a journal's steps, forwards or backwards. Either can be cut short at any moment."""

import errno
import os
import stat
from collections.abc import Sequence
from contextlib import suppress

from torchmend.mend.transaction.journal import Step
from torchmend.mend.transaction.paths import BYTECODE_FOLDER, is_bytecode, source_of_bytecode
from torchmend.system import disk, log

Move = tuple[Step, str, str]  # a step, its place in the environment and its slot


def partial(slot: str) -> str:
    """Where a folder gathers while it is moved to its slot piece by piece."""
    return slot + "~part"


def is_taken(step: Step, slot: str) -> bool:
    if step.move == "in":
        return not os.path.lexists(slot)
    return os.path.lexists(slot) or os.path.lexists(partial(slot))


def go_forward(moves: Sequence[Move]) -> None:
    for step, place, slot in moves:
        log.debug("moving %s %s", step.move, place)
        if step.move == "out":
            _take_out(place, slot)
        else:
            _put_in(slot, place)


def go_back(moves: Sequence[Move]) -> None:
    """Reverse those of the steps that have been taken."""
    for step, place, slot in reversed(moves):
        if not is_taken(step, slot):
            continue
        log.debug("taking back the move %s of %s", step.move, place)
        if step.move == "out":
            _put_in(slot, place)
        else:
            _drop_bytecode(place)
            _take_out(place, slot)


def _take_out(place: str, slot: str) -> None:
    if not os.path.lexists(partial(slot)) and _renamed(place, slot):
        return
    if os.path.lexists(place):
        _move_contents(place, partial(slot))
    disk.rename(partial(slot), slot)


def _put_in(slot: str, place: str) -> None:
    os.makedirs(os.path.dirname(place), exist_ok=True)
    for source in (partial(slot), slot):
        if os.path.lexists(source):
            move(source, place)


def move(source: str, target: str, replace: bool = False) -> None:
    """Rename a file or folder; a folder is merged into one that is already there."""
    if os.path.lexists(target) and not (disk.is_real_folder(source) and os.path.isdir(target)):
        if not (replace or is_bytecode(target)):
            raise FileExistsError(errno.EEXIST, "a file is in the way", target)
        disk.delete(target)
    if os.path.lexists(target) or not _renamed(source, target):
        _move_contents(source, target, replace)


def _renamed(source: str, target: str) -> bool:
    """False for a folder of a container image's lower layer, which cannot be renamed whole."""
    try:
        disk.rename(source, target)
    except OSError as error:
        if error.errno == errno.EXDEV and disk.is_real_folder(source):
            return False
        raise
    return True


def _move_contents(source: str, target: str, replace: bool = False) -> None:
    if not os.path.isdir(target):
        _make_folder_like(source, target)
    for name in os.listdir(source):
        move(os.path.join(source, name), os.path.join(target, name), replace)
    os.rmdir(source)


def _make_folder_like(source: str, target: str) -> None:
    """In one call: after a kill, nothing would know that the mode was still to be set."""
    umask = os.umask(0)
    try:
        os.mkdir(target, stat.S_IMODE(os.stat(source).st_mode))
    finally:
        os.umask(umask)


def _drop_bytecode(place: str) -> None:
    folder, name = os.path.split(place)
    cache = os.path.join(folder, BYTECODE_FOLDER)
    if name.endswith(".py") and disk.is_real_folder(cache):
        for compiled in os.listdir(cache):
            if source_of_bytecode(compiled) == name:
                disk.delete(os.path.join(cache, compiled))
                with suppress(OSError):
                    os.rmdir(cache)
