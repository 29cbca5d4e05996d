"""The order in which to try a package's releases when no table names the right one."""

from collections.abc import Callable, Sequence
from typing import Literal

from packaging.version import Version

from torchmend.model.versions import numbers, parse_version

# "same": the fault that is being mended is still there. "other": it is gone, but another came.
Verdict = Literal["fits", "same", "other"]
MAX_TRIALS = 8


def search_versions(
    versions: Sequence[str],
    installed: str | None,
    trial: Callable[[str], Verdict],
    contemporary: str | None = None,
) -> str | None:
    """The nearest release to the installed one that fits, found in at most MAX_TRIALS trials.

    Walking away from the installed release, the fault persists, then releases fit, then other
    faults set in; so each direction can be bisected. `contemporary` is the newest release of
    torch's own time: it decides which direction comes first, and is the first guess there.
    """
    here = parse_version(installed)
    stops = _stops(versions, installed)
    newer = [version for version in stops if here and Version(version) > here]
    older = [version for version in reversed(stops) if not here or Version(version) < here]
    upwards = bool(newer) and not (contemporary and here and Version(contemporary) < here)
    budget = MAX_TRIALS
    for line in (newer, older) if upwards else (older, newer):
        # Without a date, the latest release is the likeliest to have mended anything.
        blind = len(line) - 1 if line is newer else None
        guess = next((i for i, v in enumerate(line) if _same_series(v, contemporary)), blind)
        found, budget = _bisect(line, guess, trial, budget)
        if found:
            return found
    return None


def _bisect(
    line: list[str], guess: int | None, trial: Callable[[str], Verdict], budget: int
) -> tuple[str | None, int]:
    low, high, best = 0, len(line), None
    bounded = False  # until a release without the fault is seen, the steps double
    while low < high and budget:
        if guess is None:
            guess = (low + high) // 2 if bounded else min(2 * low, high - 1)
        verdict, budget = trial(line[guess]), budget - 1
        if verdict == "same":
            low = guess + 1
        else:
            high, bounded = guess, True
            best = line[guess] if verdict == "fits" else best
        guess = None
    return best, budget


def _stops(versions: Sequence[str], installed: str | None) -> list[str]:
    """The last release of each series, and the one before the installed release in its own."""
    here = parse_version(installed)
    last: dict[tuple[object, ...], str] = {}
    for version in sorted(filter(parse_version, versions), key=Version):
        if Version(version) != here:
            last[(*_series(version), bool(here and Version(version) > here))] = version
    return sorted(last.values(), key=Version)


def _series(version: str) -> tuple[int, ...]:
    found = numbers(version)
    return found[:3] if found[:2] == (0, 0) else found[:2]


def _same_series(version: str, other: str | None) -> bool:
    return other is not None and _series(version) == _series(other)
