"""The native files that each distribution installed."""

import os
import re
from collections.abc import Iterator

from torchmend.model.environment import Distribution
from torchmend.observe.site import Site

_SUFFIXES = {"windows": r"\.(?:pyd|dll|DLL)", "linux": r"\.so(?:\.[\d.]+)?"}
_MAX_WALKED_FOLDERS = 400


class Inventory:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._suffix = _SUFFIXES[site.platform]
        self._owners: dict[str, list[str]] = {}
        self._named: dict[str, list[str]] = {}
        self.binaries: dict[str, list[str]] = {}
        for distribution in site.distributions:
            if site.installed[distribution.name] is distribution:
                self._add(distribution)
        self._settle_shared_files()

    def owners(self, path: str) -> tuple[str, ...]:
        return tuple(self._owners.get(os.path.normcase(path), ()))

    def share_an_owner(self, first: str, second: str) -> bool:
        return not set(self.owners(first)).isdisjoint(self.owners(second))

    def listed(self, name: str, owner: str | None = None) -> list[str]:
        """The paths at which a distribution lists a file of this name. They may not exist."""
        paths = self._named.get(name.lower(), ())
        return [path for path in paths if owner is None or owner in self.owners(path)]

    def copy_of(self, name: str, owner: str | None = None) -> str | None:
        return next(filter(self._site.view.is_file, self.listed(name, owner)), None)

    def sources(self, distribution: Distribution) -> list[str]:
        return list(self._files(distribution, r"\.py"))

    def _add(self, distribution: Distribution) -> None:
        paths = self.binaries[distribution.name] = list(self._files(distribution, self._suffix))
        for path in paths:
            self._owners.setdefault(os.path.normcase(path), []).append(distribution.name)
            self._named.setdefault(os.path.basename(path).lower(), []).append(path)

    def _settle_shared_files(self) -> None:
        """A file that several distributions list belongs to those that know its size."""
        site = self._site
        for name, paths in self.binaries.items():
            for path in [path for path in paths if len(self.owners(path)) > 1]:
                row = f"/{os.path.basename(path)},"
                size = f",{site.view.size(path)}"
                writers = [
                    owner
                    for owner in self.owners(path)
                    for line in site.record_text(site.installed[owner]).splitlines()
                    if row in line and line.endswith(size)
                ]
                if writers and name not in writers:
                    paths.remove(path)
                    self._owners[os.path.normcase(path)].remove(name)

    def _files(self, distribution: Distribution, suffix: str) -> Iterator[str]:
        record = self._site.record_text(distribution)
        if distribution.editable or not record:
            wanted = re.compile(suffix + "$")
            yield from filter(wanted.search, self._walk(distribution))
            return
        # Searching for the suffix is many times faster than parsing every row.
        for match in re.finditer(suffix + '(?="?,)', record):
            recorded = record[record.rfind("\n", 0, match.start()) + 1 : match.end()]
            yield self._site.path_of(distribution, recorded.lstrip('"').replace("\\", "/"))

    def _walk(self, distribution: Distribution) -> Iterator[str]:
        """Without a list of files (editable and egg installs), look into its top-level modules."""
        view, interpreter = self._site.view, self._site.interpreter
        listing = view.read_text(os.path.join(distribution.metadata_path or "", "top_level.txt"))
        names = set((listing or distribution.name.replace("-", "_")).split())
        paths = [path for name, path in interpreter.editable_modules if name in names]
        for root in interpreter.search_path:
            entries = [name for name in view.entries(root) if name.partition(".")[0] in names]
            paths += [os.path.join(root, name) for name in entries]
            names -= {name.partition(".")[0] for name in entries if not name.endswith("-info")}
        folders = [path for path in paths if view.is_dir(path)]
        yield from (path for path in paths if path not in folders)
        for folder in folders:
            for name, is_folder in view.entries(folder).items():
                if not is_folder:
                    yield os.path.join(folder, name)
                elif name != "__pycache__" and len(folders) < _MAX_WALKED_FOLDERS:
                    folders.append(os.path.join(folder, name))
