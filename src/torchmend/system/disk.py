"""Renaming, deleting and writing files, with the habits that Windows needs."""

import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

# Virus scanners and indexers hold new files open, and a folder for as long as any file in it.
# These add up to about 6 s, and to a minute for a folder or a large file.
_RETRY_DELAYS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.5, 3.0) if sys.platform == "win32" else ()
_LONGER_DELAYS = (3.0,) * 18 if sys.platform == "win32" else ()
_LARGE_BYTES = 100 << 20
_JUNCTION_TAG = 0xA0000003
_LONG_PREFIX = "\\\\?\\"


def long_path(path: str) -> str:
    """The form of an absolute path that Windows does not limit to 260 characters."""
    if sys.platform != "win32" or path.startswith(_LONG_PREFIX):
        return path
    path = os.path.abspath(path)
    return _LONG_PREFIX + ("UNC" + path[1:] if path.startswith("\\\\") else path)


def plain_path(path: str) -> str:
    """The path as people write it."""
    return path.replace(_LONG_PREFIX + "UNC", "\\").removeprefix(_LONG_PREFIX)


def is_real_folder(path: str) -> bool:
    """Whether it is a folder, and not a symbolic link or a junction to one."""
    try:
        return _is_real_folder(os.lstat(path))
    except OSError:
        return False


def _is_real_folder(status: os.stat_result) -> bool:
    return stat.S_ISDIR(status.st_mode) and getattr(status, "st_reparse_tag", 0) != _JUNCTION_TAG


def files_below(path: str) -> Iterator[tuple[str, int]]:
    """Every file and link at or below the path, with its size. Links are not followed."""
    try:
        status = os.lstat(path)
        names = os.listdir(path) if _is_real_folder(status) else None
    except OSError:
        return
    if names is None:
        yield path, status.st_size
    for name in names or ():
        yield from files_below(os.path.join(path, name))


def size_of(path: str) -> int:
    return sum(size for _, size in files_below(path))


def rename(source: str, target: str) -> None:
    for delay in _delays(source):
        with suppress(PermissionError):
            return os.rename(source, target)
        time.sleep(delay)
    return os.rename(source, target)


def _delays(path: str) -> Iterator[float]:
    yield from _RETRY_DELAYS
    if _LONGER_DELAYS and (is_real_folder(path) or size_of(path) > _LARGE_BYTES):
        yield from _LONGER_DELAYS


def delete(path: str) -> bool:
    """Delete a file or a tree as far as possible, and say whether it is gone."""
    with suppress(OSError):
        if is_real_folder(path):
            if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(path, stat.S_IRWXU)
            for name in os.listdir(path):
                delete(os.path.join(path, name))
            os.rmdir(path)
        else:
            _delete_file(path)
    return not os.path.lexists(path)


def _delete_file(path: str) -> None:
    try:
        os.remove(path)
    except PermissionError:
        # Windows does not delete a read-only file; but its hard links share that attribute.
        if sys.platform != "win32" or os.lstat(path).st_nlink > 1:
            raise
        os.chmod(path, stat.S_IWRITE)
        os.remove(path)


def write_atomically(path: str, text: str) -> None:
    """Another process sees the old file or the whole new one."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(draft := f"{path}.{os.getpid()}", "w", encoding="utf-8") as stream:
        stream.write(text)
    os.replace(draft, path)


def write_durably(path: str, data: bytes) -> None:
    with open(path, "wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def sync_folder(folder: str) -> None:
    """Make the folder's renames survive a power cut, where the system has a way to ask for it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
