"""Names in the history that are near to one that a fault lacks."""

import re
from collections.abc import Iterable

from torchmend.knowledge.history import History, packages_with, top_level_modules
from torchmend.knowledge.imports import supplied_modules, suppliers_of
from torchmend.knowledge.spans import candidates, names_beside, presence
from torchmend.model.fault import Fault
from torchmend.model.snapshot import Snapshot

_SHORTEST_WITH_SLIPS = (1, 4, 9)  # none, one and two slips of the hand
_SHORTEST_PACKAGE = 5  # a shorter name is one slip away from too many real ones


def meant_name(snapshot: Snapshot, fault: Fault) -> str | None:
    """The real name that was probably meant, if no release ever had this one."""
    if fault.lack == "package":
        known = packages_with(fault.module) or suppliers_of(fault.module)
        if known or len(fault.module) < _SHORTEST_PACKAGE:
            return None
        listed = (module for module in supplied_modules() if len(module) >= _SHORTEST_WITH_SLIPS[2])
        return nearest(fault.module, (*top_level_modules(), *listed), most=1)
    real: dict[str, int] = {}
    parent, _, last = fault.module.rpartition(".")
    for history, seen in candidates(snapshot, fault):
        if presence(history, seen).having:
            return None
        if fault.lack != "module":
            real |= names_beside(history, seen)
        if fault.lack in ("module", "name", "attribute"):
            real |= _submodules(history, parent if fault.lack == "module" else fault.module)
    # The names of the newest releases come first.
    newest_first = sorted(real, key=lambda name: -real[name].bit_length())
    return nearest(last if fault.lack == "module" else fault.name, newest_first)


def nearest(name: str, real: Iterable[str], most: int = 2) -> str | None:
    # Qwen4 is no misspelling of Qwen3, but it may be its successor.
    digits = sorted(re.findall(r"\d", name))
    similar = [
        other
        for other in real
        if abs(len(other) - len(name)) <= most
        and other != name
        and sorted(re.findall(r"\d", other)) == digits
    ]
    for slips, shortest in enumerate(_SHORTEST_WITH_SLIPS[: most + 1]):
        for other in similar:
            is_long = max(len(name), len(other)) >= shortest
            if is_long and _is_within(name.lower(), other.lower(), slips):
                return other
    return None


def _is_within(first: str, second: str, slips: int) -> bool:
    """A slip drops, adds or changes a letter, or swaps two."""
    same = _shared(first, second)
    first, second = first[same:], second[same:]
    if not slips or first == second:
        return first == second
    rests = [(first[1:], second), (first, second[1:]), (first[1:], second[1:])]
    if first[:2] == second[1::-1]:
        rests.append((first[2:], second[2:]))
    return any(_is_within(*rest, slips - 1) for rest in rests)


def _submodules(history: History, module: str) -> dict[str, int]:
    inner = (owner[len(module) + 1 :] for owner in history.owners(f"{module}."))
    return dict.fromkeys((name for name in inner if name.isidentifier()), history.every_release)


def new_home(history: History, module: str, name: str) -> str | None:
    """The public module, nearest to the old one, that has the name in the newest release."""
    newest = 1 << len(history.versions) - 1
    homes = [
        owner
        for owner in history.owners_of(name)
        if owner.partition(".")[0] == module.partition(".")[0]
        and "._" not in owner
        and owner[-1] not in ":("
        and history.names(owner).get(name, 0) & newest
    ]
    return min(homes, key=lambda home: (len(home) - 2 * _shared(home, module), home), default=None)


def _shared(first: str, second: str) -> int:
    """The length of their common beginning."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
