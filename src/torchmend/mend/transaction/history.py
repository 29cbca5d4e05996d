"""Lists the changes, takes them back, and forgets them. None of it starts the patient."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from torchmend.mend.transaction.conflicts import (
    ChangedSinceError,
    require_not_in_use,
    require_unchanged,
)
from torchmend.mend.transaction.journal import DamagedJournalError, Store, read_header, read_journal
from torchmend.mend.transaction.moves import Move, go_back, go_forward, is_taken
from torchmend.mend.transaction.own_code import load_what_will_move
from torchmend.mend.transaction.staging import reason
from torchmend.model.change import Change
from torchmend.model.errors import TorchmendError
from torchmend.system import disk
from torchmend.system.signals import uninterrupted

RESERVE_NAME = "reserve"
_FINISHED = "Taking the change back had begun, so it was finished first."


def changes(store: Store) -> tuple[Change, ...]:
    """The newest first; an interrupted one leads."""
    return tuple(_each_change(store))


def newest(store: Store) -> Change | None:
    return next(_each_change(store), None)


def _each_change(store: Store) -> Iterator[Change]:
    if os.path.lexists(store.pending):
        with _advising_on_interrupted():
            header = read_header(store.pending)
        yield replace(header.change, interrupted=True)
    for number in store.numbers():
        yield read_header(store.finished(number)).change


@contextmanager
def _advising_on_interrupted() -> Iterator[None]:
    try:
        yield
    except (ChangedSinceError, DamagedJournalError) as error:
        raise type(error)(
            f"{error}\nThat change was interrupted. To keep the files as they are now and forget "
            "it, run `torchmend history --prune`, then `torchmend fix`."
        ) from None


def recover_pending(store: Store) -> Change | None:
    """Roll back the change that was being made or undone. The caller holds the lock."""
    if not os.path.lexists(store.pending):
        return None
    with _advising_on_interrupted():
        change, moves = _checked(store, store.pending, finished=False)
    roll_back(store, change.number, moves)
    return replace(change, interrupted=True)


def undo_last(store: Store, expected: Change | None = None) -> Change | None:
    """Take back the newest change, which must be `expected` if the user has agreed to that one."""
    if not os.path.isdir(store.root):
        return None
    with store.locked():
        if expected and newest(store) != expected:
            raise TorchmendError("Another torchmend has just changed this environment. Try again.")
        if recovered := recover_pending(store):
            return recovered
        if not (numbers := store.numbers()):
            return None
        change, moves = _checked(store, store.finished(numbers[0]), finished=True)
        take_back(store, numbers[0], moves)
        return change


def _checked(store: Store, path: str, finished: bool) -> tuple[Change, list[Move]]:
    journal = read_journal(path)
    change, moves = journal.header.change, store.locations(journal)
    if not os.path.isdir(store.folder(change.number)):
        raise DamagedJournalError(f'The files kept for "{change.summary}" are gone.')
    require_unchanged(moves, change.summary, finished)
    require_not_in_use(
        [move for move in moves if move[0].move == "in" and is_taken(move[0], move[2])]
    )
    load_what_will_move(moves)
    return change, moves


@uninterrupted(_FINISHED)
def take_back(store: Store, number: int, moves: list[Move]) -> None:
    """Undo a finished change: it becomes pending again, and is rolled back like any other."""
    arrivals = [move for move in moves if move[0].move == "in"]
    try:
        store.mark(store.finished(number), store.pending)
        go_back(arrivals)
    except OSError as error:
        # Most likely a file is in use; then the change stays, rather than half of it.
        try:
            if os.path.lexists(store.pending):
                go_forward(arrivals)
                store.mark(store.pending, store.finished(number))
        except OSError:
            raise _stuck(error) from None
        raise TorchmendError(
            f"Cannot undo: {reason(error)}. Nothing was changed. Close the programs that use "
            "this environment, then try again."
        ) from None
    roll_back(store, number, moves)


@uninterrupted(_FINISHED)
def roll_back(store: Store, number: int, moves: list[Move]) -> None:
    disk.delete(os.path.join(store.folder(number), RESERVE_NAME))
    try:
        go_back(moves)
        store.mark(store.pending, store.void(number))
    except OSError as error:
        raise _stuck(error) from None
    store.sweep()


def _stuck(error: OSError) -> TorchmendError:
    return TorchmendError(
        f"The old files could not all be put back: {reason(error)}. Nothing is lost. Close the "
        "programs that use this environment, then run `torchmend undo` to finish."
    )


def prune(store: Store, keep: int = 0) -> int:
    """Forget all but the newest `keep` changes, and return how many were forgotten.

    An interrupted change is rolled back; it is forgotten only if that has become impossible.
    """
    if not os.path.isdir(store.root):
        return 0
    with store.locked():
        forgotten = 0
        try:
            recover_pending(store)
        except (ChangedSinceError, DamagedJournalError):
            _forget(store, store.pending, _pending_number(store))
            forgotten = 1
        for number in reversed(store.numbers()[keep:]):
            _forget(store, store.finished(number), number)
            forgotten += 1
        return forgotten


def _pending_number(store: Store) -> int:
    try:
        return read_header(store.pending).change.number
    except DamagedJournalError:
        return store.next_number()


def _forget(store: Store, journal: str, number: int) -> None:
    os.makedirs(store.folder(number), exist_ok=True)
    store.mark(journal, store.void(number))
