"""A change to an environment, as text."""

from collections.abc import Sequence
from datetime import datetime

from torchmend.commands.output.console import columns, wrap
from torchmend.model.change import Change, PackageChange

_MAX_FILES_SHOWN = 4


def change_lines(change: Change) -> list[str]:
    state = " (interrupted)" if change.interrupted else ""
    lines = wrap(f"{local_time(change.time)}  {change.summary}{state}", f"{change.number:>3}  ")
    lines += package_lines(change.packages, "       ")
    lines += [f"       wrote {path}" for path in change.files[:_MAX_FILES_SHOWN]]
    if (more := len(change.files) - _MAX_FILES_SHOWN) > 0:
        lines.append(f"       and {counted(more, 'more file')}")
    return lines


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


def local_time(time: str) -> str:
    try:
        return datetime.fromisoformat(time).astimezone().strftime("%Y-%m-%d %H:%M")
    except (ValueError, OverflowError, OSError):
        return time


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
