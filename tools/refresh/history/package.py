"""Joins the outlines of a package's files, release by release, into its history."""

from collections import defaultdict
from collections.abc import Iterable

from torchmend.knowledge.history import ITSELF
from torchmend.observe.sources.outline import Outline
from torchmend.observe.sources.release import Read, Release, module_of

# Owner, name, and the releases that have it as the bits of a number.
Names = dict[str, dict[str, int]]
_File = tuple[str, int]  # path and CRC


class PackageReader:
    """Takes releases in any order, and reads each version of a file once."""

    def __init__(self) -> None:
        self._outlines: dict[_File, Outline] = {}
        self._files: dict[_File, int] = defaultdict(int)
        self._by_star: dict[tuple[str, frozenset[str]], int] = defaultdict(int)

    def add(self, bit: int, checksums: dict[str, int], read: Read) -> None:
        release = Release(checksums, read)
        paths = [path for files in release.modules.values() for path in files]
        files = [(path, checksums[path]) for path in paths]
        release.outlines = {
            file[0]: self._outlines[file] for file in files if file in self._outlines
        }
        for file, outline in zip(files, release.read(paths), strict=True):
            self._outlines[file] = outline
            self._files[file] |= bit
            if outline.stars:
                module = module_of(file[0])
                self._by_star[module, release.imported_by_star(module)] |= bit

    def add_to(self, names: Names) -> None:
        def note(owner: str, found: Iterable[str], releases: int) -> None:
            known = names.setdefault(owner, {})
            for name in (ITSELF, *found):
                known[name] = known.get(name, 0) | releases

        for (path, crc), releases in self._files.items():
            outline, module = self._outlines[path, crc], module_of(path)
            note(module, outline.names, releases)
            for owner, members in outline.members.items():
                note(owner, members, releases)
            while module := module.rpartition(".")[0]:  # a folder needs no __init__.py
                note(module, (), releases)
        for (module, found), releases in self._by_star.items():
            note(module, found, releases)
