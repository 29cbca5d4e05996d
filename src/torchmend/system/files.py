"""The one window through which an environment's files are read.

A view can show the environment as it would be after a change, and it notes what was looked at, so
that a cached result is reused only while all of that is unchanged. Nothing here raises for a
missing or unreadable file.
"""

import os
import stat
import time
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

# Size, modification time, change time and inode; None for a path that does not exist.
Identity = tuple[int, int, int, int] | None
MAX_TEXT_BYTES = 32 * 1024 * 1024
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)


def identity(path: str) -> Identity:
    try:
        return _identity_of(os.stat(path))
    except (OSError, ValueError):
        return None


def _identity_of(status: os.stat_result) -> Identity:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


class FileView:
    """The files as they are. Paths are absolute and normalised, as `os.path.join` builds them."""

    cacheable = True

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, bool]] = {}
        self._folded: dict[str, dict[str, str]] = {}
        self._links: dict[str, list[str]] = {}
        self._watchers: list[set[str]] = []
        self._identities: dict[str, Identity] = {}
        self.opened_ns = time.time_ns()

    def entries(self, folder: str) -> Mapping[str, bool]:
        """The names in a folder, each with whether it is a folder itself."""
        self.note(folder)
        if folder not in self._listings:
            self._listings[folder] = self._list(folder)
        return self._listings[folder]

    def dead_links(self, folder: str) -> set[str]:
        """The entries that lead nowhere, as uv leaves them when its cache is cleaned."""
        self.entries(folder)
        links = self._links.get(folder, ())
        return {name for name in links if self.size(os.path.join(folder, name)) is None}

    def is_dir(self, path: str) -> bool:
        return self._kind(path) is True

    def is_file(self, path: str) -> bool:
        return self._kind(path) is False

    def find(self, folder: str, *names: str) -> str | None:
        """The existing path `folder/name/...`, ignoring letter case as Windows does."""
        for name in names:
            entries = self.entries(folder)
            if name not in entries:
                if folder not in self._folded:
                    self._folded[folder] = {entry.lower(): entry for entry in entries}
                name = self._folded[folder].get(name.lower(), "")
                if not name:
                    return None
            folder = os.path.join(folder, name)
        return folder

    def real_path(self, path: str) -> str:
        """Where the bytes of this file are: the path to hand to `open` or `mmap`."""
        self.note(path)
        return path

    def first_identity(self, path: str) -> Identity:
        """The file's identity when this view first read it or was asked for it."""
        if path not in self._identities:
            self._identities[path] = identity(path)
        return self._identities[path]

    def size(self, path: str) -> int | None:
        found = identity(self.real_path(path))
        return found[0] if found else None

    def read_bytes(self, path: str, limit: int = MAX_TEXT_BYTES) -> bytes | None:
        """At most the first `limit` bytes, or None if it is not a readable, regular file."""
        real = self.real_path(path)
        try:
            status = os.stat(real)
            self._identities.setdefault(real, _identity_of(status))
            if not stat.S_ISREG(status.st_mode):
                return None
            # A third faster than `open`, which tells over thousands of small files.
            descriptor = os.open(real, _READ_FLAGS)
            try:
                return os.read(descriptor, min(limit, status.st_size))
            finally:
                os.close(descriptor)
        except (OSError, ValueError):
            return None

    def read_text(self, path: str, limit: int = MAX_TEXT_BYTES) -> str | None:
        data = self.read_bytes(path, limit)
        return None if data is None else data.removeprefix(BOM_UTF8).decode("utf-8", "replace")

    def note(self, path: str) -> None:
        """Record that the result being computed depends on this file or folder."""
        for watcher in self._watchers:
            watcher.add(path)

    def adopt(self, seen: Mapping[str, Identity]) -> None:
        """Record the same of what another process has looked at for us."""
        for path, found in seen.items():
            self._identities.setdefault(path, found)
            self.note(path)

    @contextmanager
    def watch(self) -> Iterator[set[str]]:
        """Gather the paths that are looked at inside the block."""
        self._watchers.append(set())
        try:
            yield self._watchers[-1]
        finally:
            self._watchers.pop()

    def _kind(self, path: str) -> bool | None:
        folder, name = os.path.split(path)
        if folder in self._listings and name in self._listings[folder]:
            return self.entries(folder)[name]
        try:
            return stat.S_ISDIR(os.stat(self.real_path(path)).st_mode)
        except (OSError, ValueError):
            return None

    def _list(self, folder: str) -> dict[str, bool]:
        try:
            with os.scandir(folder) as scan:
                found = list(scan)
            self._links[folder] = [entry.name for entry in found if entry.is_symlink()]
            return dict(sorted((entry.name, _is_folder(entry)) for entry in found))
        except (OSError, ValueError):
            return {}


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


class OverlayView(FileView):
    """The files as they would be with some removed, and others added from a staging area."""

    cacheable = False

    def __init__(self, added: Mapping[str, str], removed: Iterable[str]) -> None:
        """`added` maps each future path to the staged file that holds its bytes."""
        super().__init__()
        self._added = dict(added)
        self._removed = set(removed) - self._added.keys()
        self._new_entries: dict[str, dict[str, bool]] = {}
        self._thinned = {folder for path in self._removed for folder, _ in _ancestry(path)}
        for path in self._added:
            for depth, (folder, name) in enumerate(_ancestry(path)):
                siblings = self._new_entries.setdefault(folder, {})
                if name in siblings:
                    break
                siblings[name] = depth > 0

    def real_path(self, path: str) -> str:
        return "" if path in self._removed else self._added.get(path, path)

    def _kind(self, path: str) -> bool | None:
        if path in self._new_entries:
            return True
        return None if self._vanishes(path) else super()._kind(path)

    def _list(self, folder: str) -> dict[str, bool]:
        entries = super()._list(folder)
        if folder in self._thinned:
            entries = {
                name: is_folder
                for name, is_folder in entries.items()
                if not self._vanishes(os.path.join(folder, name))
            }
        return dict(sorted((entries | self._new_entries.get(folder, {})).items()))

    def _vanishes(self, path: str) -> bool:
        """An uninstall also takes the folders that it leaves with nothing but bytecode."""
        if path in self._thinned:
            return self.entries(path).keys() <= {"__pycache__"}
        return path in self._removed


def _ancestry(path: str) -> Iterator[tuple[str, str]]:
    folder, name = os.path.split(path)
    while name:
        yield folder, name
        folder, name = os.path.split(folder)
