"""Writes the journal for what has been staged, and carries it out."""

import os
import shutil
from collections.abc import Sequence

from torchmend.mend.transaction.conflicts import require_not_in_use
from torchmend.mend.transaction.history import RESERVE_NAME, roll_back
from torchmend.mend.transaction.journal import BaseSlots, Journal, Store, write_journal
from torchmend.mend.transaction.moves import Move, go_forward, move
from torchmend.mend.transaction.own_code import load_what_will_move
from torchmend.mend.transaction.paths import below
from torchmend.mend.transaction.staging import Tree, reason
from torchmend.model.errors import TorchmendError
from torchmend.observe.environment.journal import STORE_NAME
from torchmend.system import disk

# Given up at the start of a rollback, in case a folder must grow to take a name back.
_RESERVE_BYTES = 64 * 1024


def slots_in(base: str, prefix: str) -> BaseSlots:
    return BaseSlots(f"{STORE_NAME}-{os.urandom(4).hex()}", places_of(base, prefix))


def places_of(path: str, prefix: str) -> tuple[str, ...]:
    """From the prefix if there is a way, and absolute."""
    try:
        return os.path.relpath(path, prefix).replace(os.sep, "/"), path
    except ValueError:  # on another drive
        return (path,)


def prepare(store: Store, journal: Journal, trees: Sequence[Tree], for_base: Tree) -> list[Move]:
    """Fill the slots of the steps. Only torchmend's own folders are written."""
    number, base = journal.header.change.number, journal.header.base
    folder = store.folder(number)
    write_journal(store.void(number), journal)
    disk.write_durably(os.path.join(folder, RESERVE_NAME), os.urandom(_RESERVE_BYTES))
    os.mkdir(os.path.join(folder, "old"))
    for tree in trees:
        move(tree.root, os.path.join(folder, "new"), replace=True)
    if base:
        slots = os.path.join(disk.long_path(base.places[-1]), base.name)
        os.makedirs(os.path.join(slots, "old"))
        disk.write_durably(os.path.join(slots, ".gitignore"), b"*\n")  # it may be in a project
        for path in for_base.files:
            slot = below(slots, f"new/{path}")
            os.makedirs(os.path.dirname(slot), exist_ok=True)
            shutil.copy(below(for_base.root, path), slot)
    moves = store.locations(journal)
    require_not_in_use([move for move in moves if move[0].move == "out"])
    load_what_will_move(moves)
    return moves


def carry_out(store: Store, number: int, moves: list[Move]) -> None:
    try:
        store.mark(store.void(number), store.pending)
        go_forward(moves)
        store.mark(store.pending, store.finished(number))
    except BaseException as error:  # Ctrl+C too
        if os.path.lexists(store.pending):
            roll_back(store, number, moves)
        if isinstance(error, OSError):
            raise TorchmendError(
                f"The change failed and was rolled back: {reason(error)}."
            ) from None
        raise
    disk.delete(os.path.join(store.folder(number), RESERVE_NAME))
