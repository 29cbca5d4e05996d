"""Finds a module's file as Python's path finder would."""

import os
import sys
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from torchmend.knowledge.imports import standard_modules
from torchmend.model.versions import numbers
from torchmend.observe.imports.module_text import Source
from torchmend.observe.imports.values import Module
from torchmend.observe.site import Site

_COMPILED = (".so", ".pyd")
MAX_SOURCE_BYTES = 4 * 1024 * 1024


class _Listing(NamedTuple):
    modules: dict[str, str]  # the file of each
    folders: set[str]


class Finder:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._view = site.view
        self._listings: dict[str, _Listing] = {}

    @cached_property
    def standard(self) -> frozenset[str]:
        """The top-level modules that come with the patient's Python."""
        interpreter = self._site.interpreter
        names = set(sys.stdlib_module_names) | {"__main__"}
        if interpreter.stdlib:
            names |= {name.removesuffix(".py") for name in self._view.entries(interpreter.stdlib)}
        python = numbers(interpreter.version)[:2]
        for row in standard_modules():
            gone = row.removed_in is not None and python >= numbers(row.removed_in)
            if gone or self._site.platform == row.not_on:
                names -= set(row.names)
            else:
                names |= set(row.names)
        return frozenset(names - {"test"})

    @cached_property
    def sees_everything(self) -> bool:
        """False if an archive on the search path may hold further packages."""
        archives = filter(self._view.is_file, self._site.interpreter.search_path)
        return all(os.path.basename(path).startswith("python3") for path in archives)

    def top_level(self, name: str) -> Module | None:
        interpreter = self._site.interpreter
        found = self.within(name, interpreter.search_path)
        hooked = dict(interpreter.editable_modules).get(name)
        if hooked and not (found and found.path):
            folder, leaf = os.path.split(hooked.removesuffix(os.sep + "__init__.py"))
            return self.within(name, (folder,), leaf.removesuffix(".py")) or Module(name)
        return found

    def within(self, name: str, folders: tuple[str, ...], leaf: str = "") -> Module | None:
        leaf = leaf or name.rpartition(".")[2]
        portions = []
        for folder in folders:
            listing = self._listing(folder)
            if leaf in listing.folders:
                package = folder + os.sep + leaf
                if file := self._listing(package).modules.get("__init__"):
                    return Module(name, package + os.sep + file, (package,))
                portions.append(package)
            if file := listing.modules.get(leaf):
                return Module(name, folder + os.sep + file)
        return Module(name, None, tuple(portions)) if portions else None

    def has_submodule(self, package: Module, leaf: str) -> bool:
        for folder in package.folders:
            listing = self._listing(folder)
            if leaf in listing.modules or leaf in listing.folders:
                return True
        return False

    def has_compiled(self, package: Module) -> bool:
        files = (file for each in package.folders for file in self._listing(each).modules.values())
        return any(file.endswith(_COMPILED) for file in files)

    def read(self, module: Module) -> Source | None:
        if module.source is None and module.path and module.path.endswith(".py"):
            data = self._view.read_bytes(module.path, MAX_SOURCE_BYTES)
            if data is not None and len(data) < MAX_SOURCE_BYTES and b"\0" not in data[:200]:
                module.source = Source(data, bool(module.folders))
        return module.source

    def _listing(self, folder: str) -> _Listing:
        if folder not in self._listings:
            self._listings[folder] = _listing_of(self._view.entries(folder))
        return self._listings[folder]


def _listing_of(entries: Mapping[str, bool]) -> _Listing:
    """Compiled code comes before source, and source before bytecode."""
    modules = {name[:-4]: name for name in entries if name.endswith(".pyc")}
    modules |= {name[:-3]: name for name in entries if name.endswith(".py")}
    modules |= {name.partition(".")[0]: name for name in entries if name.endswith(_COMPILED)}
    return _Listing(modules, {name for name, is_folder in entries.items() if is_folder})
