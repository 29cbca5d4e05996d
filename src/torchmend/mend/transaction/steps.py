"""Turns the files that go and the files that come into as few renames as is safe."""

import os
from collections.abc import Collection, Iterator, Mapping

from torchmend.mend.transaction.journal import Step
from torchmend.mend.transaction.paths import (
    BYTECODE_FOLDER,
    below,
    is_bytecode,
    key,
    parents,
    source_of_bytecode,
)
from torchmend.model.errors import TorchmendError
from torchmend.system import disk


def plan_steps(
    root: str,
    removed: Collection[str],
    added: Mapping[str, str],
    fixtures: Collection[str] = (),
    in_base: bool = False,
) -> list[Step]:
    """First all that leaves, then all that arrives. `added` gives each new file's SHA-256."""
    leaving = _Departures(root, {*removed, *added}, fixtures).leaving("")[0]
    arriving = _arrivals(root, added, set(map(key, leaving)))
    return [
        *(Step("out", path, in_base) for path in leaving),
        *(Step("in", path, in_base, files) for path, files in arriving.items()),
    ]


class _Departures:
    """A folder leaves whole when nothing would be left in it but bytecode and empty folders."""

    def __init__(self, root: str, doomed: set[str], fixtures: Collection[str]) -> None:
        self._root = root
        self._doomed = set(map(key, doomed))
        self._doomed |= {path + "c" for path in self._doomed if path.endswith(".py")}
        self._touched = {folder for path in self._doomed for folder in parents(path)}
        self._fixtures = {"", *map(key, fixtures)}

    def leaving(self, folder: str) -> tuple[list[str], bool]:
        """The paths below the folder that leave, and whether that empties it."""
        going: list[str] = []
        bytecode: list[str] = []
        staying: list[str] = []
        for name in sorted(os.listdir(below(self._root, folder))):
            path = f"{folder}/{name}".removeprefix("/")
            if name == BYTECODE_FOLDER:
                bytecode = list(self._stale_bytecode(folder, path))
            elif key(path) in self._touched and self._may_enter(path):
                inner, emptied = self.leaving(path)
                going += [path] if emptied else inner
                staying += [] if emptied else [path]
            elif key(path) in self._doomed and not disk.is_real_folder(below(self._root, path)):
                going.append(path)
            else:
                staying.append(path)
        emptied = bool(going) and key(folder) not in self._fixtures
        return going + bytecode, emptied and all(map(self._is_hollow, staying))

    def _may_enter(self, path: str) -> bool:
        full = below(self._root, path)
        if not os.path.isdir(full):
            return False
        if disk.is_real_folder(full) or key(path) in self._fixtures:
            return True
        raise TorchmendError(
            f"{disk.plain_path(full)} is a link to another folder, and torchmend changes nothing "
            "through a link. Remove the link, then try again."
        )

    def _stale_bytecode(self, folder: str, cache: str) -> Iterator[str]:
        if disk.is_real_folder(below(self._root, cache)):
            for name in sorted(os.listdir(below(self._root, cache))):
                if key(f"{folder}/{source_of_bytecode(name)}".removeprefix("/")) in self._doomed:
                    yield f"{cache}/{name}"

    def _is_hollow(self, path: str) -> bool:
        files = disk.files_below(below(self._root, path))
        return all(is_bytecode(file[len(self._root) :]) for file, _ in files)


def _arrivals(root: str, added: Mapping[str, str], gone: set[str]) -> dict[str, dict[str, str]]:
    """Each new file arrives with the highest of its folders that is not there yet."""
    stays: dict[str, bool] = {}

    def is_there(path: str) -> bool:
        if path not in stays:
            stays[path] = key(path) not in gone and os.path.lexists(below(root, path))
            if stays[path] and (path in added or not os.path.isdir(below(root, path))):
                raise TorchmendError(
                    f"{disk.plain_path(below(root, path))} is in the way: move it, then try again."
                )
        return stays[path]

    spelling: dict[str, str] = {}
    arriving: dict[str, dict[str, str]] = {}
    for path, digest in added.items():
        top = next(part for part in reversed([path, *parents(path)[:-1]]) if not is_there(part))
        files = arriving.setdefault(spelling.setdefault(key(top), top), {})
        files[path[len(top) + 1 :]] = digest
    return arriving
