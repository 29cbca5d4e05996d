"""What stands in the way of going back: files that have changed since, and files in use."""

import os
from collections.abc import Iterator, Sequence

from torchmend.mend.transaction.journal import Step
from torchmend.mend.transaction.moves import Move, is_taken, partial
from torchmend.mend.transaction.paths import below, is_bytecode, key, relative_to
from torchmend.mend.transaction.staging import digest_of
from torchmend.model.errors import TorchmendError
from torchmend.system import disk
from torchmend.system.in_use import files_in_use

_MAX_NAMED = 5


class ChangedSinceError(TorchmendError):
    """Going back would lose something that was done later."""


def require_unchanged(moves: Sequence[Move], summary: str, finished: bool) -> None:
    taken = [(step, place, slot) for step, place, slot in moves if is_taken(step, slot)]
    vacated = {key(place) for step, place, _ in taken if step.move == "in"}
    found: list[tuple[str, str]] = []
    for step, place, slot in taken:
        if step.move == "in":
            found += _altered(step, place, slot)
        elif key(place) not in vacated:
            found += _occupied(place, slot)
    if finished:
        lost = (move for move in moves if move[0].move == "out" and not is_taken(move[0], move[2]))
        found += [("its backup is gone", place) for _, place, _ in lost]
    if found:
        lines = [f"{disk.plain_path(path)} ({how})" for how, path in found]
        raise ChangedSinceError(
            f'Cannot take back "{summary}": files have changed since, and that would be lost.'
            f"{_listed(lines)}"
        )


def _altered(step: Step, place: str, slot: str) -> Iterator[tuple[str, str]]:
    for path, digest in step.files.items():
        now = digest_of(below(place, path)) or digest_of(below(partial(slot), path))
        if now != digest:
            yield "changed" if now else "deleted", below(place, path)
    known = set(map(key, step.files))
    for file, _ in disk.files_below(place):
        path = relative_to(place, file) or ""
        if key(path) not in known and not is_bytecode(path):
            yield "added", file


def _occupied(place: str, slot: str) -> Iterator[tuple[str, str]]:
    if not os.path.lexists(place):
        return
    for kept in (slot, partial(slot)):
        for file, _ in disk.files_below(kept):
            target = below(place, relative_to(kept, file) or "")
            if os.path.lexists(target) and not is_bytecode(target):
                yield "added", target


def require_not_in_use(moves: Sequence[Move]) -> None:
    """Refuse to take a package from under a running program.

    The DLLs beside python.exe are exempt: torchmend itself may have them loaded, and Windows does
    let a single loaded file be renamed.
    """
    places = (place for step, place, _ in moves if "/" in step.path)
    if busy := files_in_use(places):
        raise TorchmendError(
            "These files are in use. Close the programs that use this environment (ComfyUI, "
            "Blender, a notebook), then try again. Nothing was changed."
            + _listed([disk.plain_path(file) for file in busy])
        )


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MAX_NAMED:,} more"] if len(lines) > _MAX_NAMED else []
    return "".join(f"\n  {line}" for line in lines[:_MAX_NAMED] + more)
