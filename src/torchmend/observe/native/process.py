"""What the two loaders have in common: a process in which the first library of a name wins."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from torchmend.model.fault import FaultKind
from torchmend.model.record import record
from torchmend.observe.native.inventory import Inventory
from torchmend.observe.native.library import ElfLibrary, Library, PeLibrary
from torchmend.observe.site import Site
from torchmend.system.files import FileView

L = TypeVar("L", ElfLibrary, PeLibrary)
# Given a library's name, the copy that the package's own code is taken to point the loader at.
Fallback = Callable[[str], str | None]


@record
class Pick(Generic[L]):
    library: L
    found_by: str
    loaded_for: "Pick[L] | None" = None


@record
class Problem:
    kind: FaultKind
    needed_by: Library
    library: str
    picked: Pick[ElfLibrary] | Pick[PeLibrary] | None = None
    lacking: tuple[str, ...] = ()
    detail: str = ""


def no_fallback(name: str) -> None:
    return None


class Process(ABC, Generic[L]):
    """A Python process that has just started."""

    _library: Callable[[str, FileView], L]

    def __init__(self, site: Site, inventory: Inventory) -> None:
        self.site = site
        self.inventory = inventory
        self.loaded: dict[str, Pick[L]] = {}
        self.opened: dict[str, L] = {}  # shared by all forks
        self.machine = site.interpreter.architecture
        self.knows_system = not site.foreign

    def fork(self) -> "Process[L]":
        twin = copy.copy(self)
        twin.loaded = self.loaded.copy()
        return twin

    def open(self, path: str) -> L:
        if path not in self.opened:
            self.opened[path] = self._library(path, self.site.view)
        return self.opened[path]

    def load(
        self, path: str, fallback: Fallback = no_fallback, *, keep: bool = False
    ) -> list[Problem]:
        """Load a file by its path. A load that fails leaves nothing behind, unless `keep`."""
        root = Pick(self.open(path), "its path")
        if damage := self._damage(root):
            return [Problem("damaged", root.library, root.library.name, root, detail=damage)]
        before = self.loaded.copy()
        self._register(root.library.name, root)
        problems: list[Problem] = []
        fresh = [root]
        for pick in fresh:  # breadth first; the list grows as libraries are found
            for name in pick.library.needed:
                if name not in self.loaded and not self._is_given(name):
                    problems += self._bring_in(name, pick, root, fallback, fresh)
        for pick in fresh:
            problems += self._link(pick.library)
        if problems and not keep and any(map(self._is_certain, problems)):
            self.loaded = before
        return problems

    def would_find(self, name: str, asker: str, fallback: Fallback) -> bool:
        """Whether the file `asker` could open a library by its bare name."""
        pick = Pick(self.open(asker), "its path")
        return name in self.loaded or self.find(name, pick, pick, fallback) is not None

    def find(
        self, name: str, asker: Pick[L], root: Pick[L], fallback: Fallback = no_fallback
    ) -> Pick[L] | None:
        """Both loaders pass over a file for another processor; it is returned if none follows."""
        passed_over = None
        for path, found_by in self._candidates(name, asker, root):
            pick = Pick(self.open(path), found_by, asker)
            if not self._is_alien(pick):
                return pick
            passed_over = passed_over or pick
        other = fallback(name)
        return Pick(self.open(other), "the package's own code", asker) if other else passed_over

    def _bring_in(
        self, name: str, asker: Pick[L], root: Pick[L], fallback: Fallback, fresh: list[Pick[L]]
    ) -> Iterator[Problem]:
        pick = self.find(name, asker, root, fallback)
        if pick is None:
            yield Problem("missing", asker.library, name)
        elif damage := self._damage(pick):
            yield Problem("damaged", asker.library, name, pick, detail=damage)
        else:
            self._register(name, pick)
            if self._is_followed(pick):
                fresh.append(pick)

    def _is_certain(self, problem: Problem) -> bool:
        return problem.kind != "missing" or self.knows_system

    def _is_alien(self, pick: Pick[L]) -> bool:
        machine = pick.library.machine
        return bool(machine and self.machine and machine != self.machine)

    def _damage(self, pick: Pick[L]) -> str | None:
        if self._is_alien(pick):
            return f"it is built for {pick.library.machine}, and this Python for {self.machine}"
        return pick.library.damage

    def _is_followed(self, pick: Pick[L]) -> bool:
        return True

    @abstractmethod
    def _register(self, name: str, pick: Pick[L]) -> None:
        """Note the names under which later requests get this library."""

    @abstractmethod
    def _is_given(self, name: str) -> bool:
        """Whether the library is taken to be there, and right, without a search."""

    @abstractmethod
    def _candidates(self, name: str, asker: Pick[L], root: Pick[L]) -> Iterator[tuple[str, str]]:
        """The existing files of that name in search order, each with what leads to it."""

    @abstractmethod
    def _link(self, library: L) -> Iterator[Problem]:
        """What the loaded libraries fail to give this one."""

    @abstractmethod
    def outside_copy(self, name: str) -> str | None:
        """A copy in a CUDA toolkit or the like, where the loader looks only if it is told to."""

    @abstractmethod
    def import_torch(self, folder: str, module: str | None) -> list[Problem]:
        """Load what `import torch` loads. Whatever could be found stays loaded."""


AnyProcess = Process[ElfLibrary] | Process[PeLibrary]
