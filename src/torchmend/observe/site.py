"""An environment's files as the analyses see them, and who owns which."""

import csv
import os
import zlib
from dataclasses import field
from functools import cached_property

from torchmend.model.environment import Distribution, Interpreter, Platform, TorchBuild
from torchmend.model.record import record
from torchmend.observe.programs.homes import Home
from torchmend.system.files import FileView


@record
class RecordedFile:
    path: str  # as RECORD has it: relative to the distribution's location, with forward slashes
    digest: str  # "sha256=...", or ""
    size: int | None


@record
class Site:
    view: FileView
    platform: Platform
    foreign: bool  # of another OS than the host: its system libraries and PATH are unknown
    interpreter: Interpreter
    distributions: tuple[Distribution, ...]  # in search order
    torch: TorchBuild | None
    variables: dict[str, str]  # the environment variables that matter; empty if foreign
    home: Home | None = None  # of the application that it serves
    given: str | None = None  # the program that the user has named
    _records: dict[str, tuple[RecordedFile, ...]] = field(default_factory=dict)

    @cached_property
    def installed(self) -> dict[str, Distribution]:
        return {found.name: found for found in reversed(self.distributions)}

    @cached_property
    def distributions_digest(self) -> int:
        """Stands for all of their metadata in the key of a cached result."""
        return zlib.crc32(repr(self.distributions).encode(errors="replace"))

    def record_text(self, distribution: Distribution) -> str:
        """Its RECORD, unparsed: a search in this is far cheaper than `files`."""
        return self.view.read_text(_record_path(distribution)) or ""

    def record_size(self, distribution: Distribution) -> int:
        return self.view.size(_record_path(distribution)) or 0

    def files(self, distribution: Distribution) -> tuple[RecordedFile, ...]:
        record = _record_path(distribution)
        self.view.note(record)
        if record not in self._records:
            self._records[record] = parse_record(self.record_text(distribution))
        return self._records[record]

    def path_of(self, distribution: Distribution, recorded: str) -> str:
        return os.path.normpath(os.path.join(distribution.location or "", recorded))

    def owners(self, path: str) -> tuple[Distribution, ...]:
        """The distributions whose RECORD lists the file."""
        return tuple(
            distribution
            for distribution in self.distributions
            if distribution.location
            and path.startswith(distribution.location + os.sep)
            and self._lists(distribution, path[len(distribution.location) + 1 :])
        )

    def short(self, path: str) -> str:
        """The path as evidence shows it: relative to site-packages, where it lies in there."""
        root = self.interpreter.site_packages
        if root and path.startswith(root + os.sep):
            return path[len(root) + 1 :].replace(os.sep, "/")
        return path

    def _lists(self, distribution: Distribution, relative: str) -> bool:
        relative = relative.replace(os.sep, "/")
        return relative in self.record_text(distribution) and any(
            recorded.path == relative for recorded in self.files(distribution)
        )


def _record_path(distribution: Distribution) -> str:
    return os.path.join(distribution.metadata_path or "", "RECORD")


def parse_record(text: str) -> tuple[RecordedFile, ...]:
    """The rows of a RECORD file; damaged ones are left out."""
    found = []
    for line in text.splitlines():
        try:
            row = next(csv.reader([line])) if '"' in line else line.split(",")
        except csv.Error:
            continue
        if len(row) == 3 and row[0]:
            size = int(row[2]) if row[2].isdecimal() and len(row[2]) < 20 else None
            found.append(RecordedFile(row[0].replace("\\", "/"), row[1], size))
    return tuple(found)
