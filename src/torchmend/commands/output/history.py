"""Changes, their history and the compile caches, as text and as JSON."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from torchmend.commands.output.console import columns, wrap
from torchmend.model.change import Cache, Change, History, PackageChange

_MAX_FILES_SHOWN = 4


def change_lines(change: Change) -> list[str]:
    state = " (interrupted)" if change.interrupted else ""
    lines = wrap(f"{_local_time(change.time)}  {change.summary}{state}", f"{change.number:>3}  ")
    lines += package_lines(change.packages, "       ")
    lines += [f"       wrote {path}" for path in change.files[:_MAX_FILES_SHOWN]]
    if (more := len(change.files) - _MAX_FILES_SHOWN) > 0:
        lines.append(f"       and {_count(more, 'more file')}")
    return lines


def history_lines(history: History) -> list[str]:
    lines = [line for change in history.changes for line in change_lines(change)]
    if lines:
        size = size_text(history.backup_size)
        lines += ["", f"`torchmend undo` takes the newest back. The backups take {size}."]
    else:
        lines.append("torchmend has no change on record for this environment.")
    if history.last_good:
        since = f"since it was last seen without an error, on {_local_time(history.last_good)}"
        heading = f"Changed {since}:" if history.since_last_good else f"No package changed {since}."
        lines += ["", *wrap(heading), *package_lines(history.since_last_good, "  ")]
    return lines


def pruned_line(count: int) -> str:
    return f"Forgot {_count(count, 'change')}." if count else "There is nothing to forget."


def cache_lines(caches: Sequence[Cache]) -> list[str]:
    rows = [(cache.name, size_text(cache.size), cache.path) for cache in caches]
    lines = columns(rows)
    for cache in caches:
        if cache.other_entries:
            others = _count(cache.other_entries, "other item")
            lines += wrap(f"Left alone, as not recognisably cache: {others} in {cache.path}")
        if cache.stuck_entries:
            stuck = _count(cache.stuck_entries, "item")
            lines += wrap(f"Could not delete, in use or not yours: {stuck} in {cache.path}")
    return lines


def report(**fields: Any) -> dict[str, Any]:
    return {"schema": 1, **fields}


def size_text(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def package_lines(packages: Sequence[PackageChange], indent: str) -> list[str]:
    return columns([(package.name, _movement(package)) for package in packages], indent)


def _movement(package: PackageChange) -> str:
    if package.old is None or package.new is None:
        return f"{package.new} added" if package.new else f"{package.old} removed"
    same = package.old == package.new
    return f"{package.new} reinstalled" if same else f"{package.old} -> {package.new}"


def _local_time(time: str) -> str:
    try:
        return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M")
    except (ValueError, OverflowError, OSError):
        return time


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
