"""Which file of each release is the one for an environment."""

import re
from collections.abc import Callable, Iterable

from packaging.version import Version

from torchmend.index.links import ARCHIVES, Link, local_path
from torchmend.index.settings import Settings
from torchmend.model.record import record
from torchmend.model.requirements import marker_environment
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, parse_version, satisfies
from torchmend.model.wheel import accepted_tags


@record
class Release:
    name: str
    version: str  # like the name, empty for a source given by its address until it is built
    link: Link
    is_direct: bool = False  # named by its address, not found on an index

    @property
    def is_wheel(self) -> bool:
        return self.link.filename.endswith(".whl")

    @property
    def is_final(self) -> bool:
        version = parse_version(self.version)
        return version is not None and not version.is_prerelease

    @property
    def uploaded(self) -> str | None:
        return self.link.uploaded


class FileChooser:
    def __init__(self, target: Snapshot, settings: Settings) -> None:
        self._ranks = {tag: rank for rank, tag in enumerate(accepted_tags(target))}
        self._python = marker_environment(target.platform, target.interpreter)[
            "python_full_version"
        ]
        self._uploaded_before = settings.uploaded_before
        self._rank_of_ending: dict[str, int | None] = {}

    def filter_for(self, name: str) -> Callable[[str], bool]:
        """Whether a file name is that of a source archive or a usable wheel of this package."""
        start = _start_of_filenames(name)
        return lambda filename: self._rank(filename) is not None and bool(start.match(filename))

    def releases(self, name: str, links: Iterable[Link]) -> list[Release]:
        start = _start_of_filenames(name)
        best: dict[Version, tuple[tuple[object, ...], str, Link]] = {}
        for link in links:
            rest = start.sub("", link.filename, 1).removesuffix(_suffix(link.filename))
            text, *parts = rest.split("-") if link.filename.endswith(".whl") else [rest]
            version = parse_version(text.replace("_", "-"))
            if version is None or not self.allows_python(link.requires_python):
                continue
            if self._uploaded_before and (link.uploaded or "") >= self._uploaded_before:
                continue
            build = numbers(parts[0]) if len(parts) == 4 else ()
            rank = self._rank(link.filename) or 0
            merit = not link.yanked, -rank, build, local_path(link.url) is not None
            if version not in best or merit > best[version][0]:
                best[version] = merit, str(version), link
        return [Release(name, *best[version][1:]) for version in sorted(best, reverse=True)]

    def allows_python(self, requires_python: str | None) -> bool:
        return not requires_python or satisfies(self._python, requires_python) is not False

    def _rank(self, filename: str) -> int | None:
        """Lower is better; source code comes last."""
        if not filename.endswith(".whl"):
            return len(self._ranks) if filename.endswith(ARCHIVES) else None
        ending = "-".join(filename[:-4].lower().rsplit("-", 3)[1:])
        if ending not in self._rank_of_ending:
            pythons, abis, platforms = (part.split(".") for part in f"--{ending}".split("-")[-3:])
            tags = (f"{p}-{abi}-{system}" for p in pythons for abi in abis for system in platforms)
            ranks = (self._ranks[tag] for tag in tags if tag in self._ranks)
            self._rank_of_ending[ending] = min(ranks, default=None)
        return self._rank_of_ending[ending]


def _start_of_filenames(name: str) -> re.Pattern[str]:
    return re.compile("[-_.]+".join(map(re.escape, name.split("-"))) + r"-(?=v?\d)", re.IGNORECASE)


def _suffix(filename: str) -> str:
    return next((suffix for suffix in ARCHIVES if filename.endswith(suffix)), "")
