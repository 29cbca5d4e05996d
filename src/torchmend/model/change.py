"""What torchmend has changed in an environment, and the caches that a change makes stale."""

from typing import Literal

from torchmend.model.record import record

# In the prefix; written by torchmend for pip and uv, so not a limit on torchmend itself.
CONSTRAINTS_NAME = "torchmend-constraints.txt"


@record
class PackageChange:
    name: str
    old: str | None  # None: it was not installed
    new: str | None  # None: it is removed


@record
class Change:
    number: int
    time: str  # ISO 8601, in UTC
    summary: str
    packages: tuple[PackageChange, ...] = ()
    files: tuple[str, ...] = ()  # written outside any package; relative to the prefix if inside it
    interrupted: bool = False


@record
class OthersChange:
    """What pip, uv or any other program did between two of torchmend's notes."""

    after: str | None  # None if only the time of the install is known
    before: str
    packages: tuple[PackageChange, ...]
    plugins: tuple[PackageChange, ...] = ()


@record
class StateSummary:
    number: int
    first_seen: str
    last_seen: str
    verdict: Literal["worked", "no errors", "broken", "unknown"]
    source: str = ""


@record
class History:
    changes: tuple[Change, ...]  # the newest first
    backup_size: int  # bytes kept for undo
    last_good: str | None = None  # when the environment was last seen without an error
    since_last_good: tuple[PackageChange, ...] = ()  # by any installer
    others: tuple[OthersChange, ...] = ()  # the newest first
    states: tuple[StateSummary, ...] = ()


@record
class Cache:
    name: str
    path: str
    size: int  # bytes of the recognised entries
    entries: int
    other_entries: int = 0  # not recognisably cache, so never deleted
    stuck_entries: int = 0  # after clearing: in use or not ours to delete


def differences(old: dict[str, str], new: dict[str, str]) -> tuple[PackageChange, ...]:
    """Compare two maps from package name to version."""
    return tuple(
        PackageChange(name, old.get(name), new.get(name))
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name)
    )
