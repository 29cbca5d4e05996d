"""Finds the few of many changes that matter, with few trials."""

from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def fewest(suspects: Sequence[T], cures: Callable[[list[T]], bool]) -> list[T] | None:
    """Suspects that together cure, none of them needless; None if not even all of them do.

    The likeliest come first. One trial is enough if the first is guilty, and each guilty one
    among n takes about 2 log2(n).
    """
    guilty: list[T] = []
    rest = list(suspects)
    while rest:
        # The shortest beginning of `rest` that cures ends with a guilty one.
        too_few, enough = 0, 1
        while not cures(guilty + rest[:enough]):
            if enough == len(rest):
                return None
            too_few, enough = enough, min(2 * enough, len(rest))
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            too_few, enough = (
                (too_few, middle) if cures(guilty + rest[:middle]) else (middle, enough)
            )
        guilty, rest = [*guilty, rest[enough - 1]], rest[: enough - 1]
        if cures(guilty):
            return guilty
    return None
