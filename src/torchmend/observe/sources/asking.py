"""Whether a release has the very name that a fault lacks."""

import csv
import os
from collections.abc import Iterator

from torchmend.knowledge.history import UNKNOWN
from torchmend.knowledge.spans import presence
from torchmend.model.environment import Distribution
from torchmend.model.fault import Fault
from torchmend.observe.sources.release import Release
from torchmend.system.files import FileView


def release_has(release: Release, fault: Fault, *, is_visible: bool = False) -> bool | None:
    """None if the sources cannot tell.

    `is_visible`: the history found the name in other releases, so it is none of those that only
    running code makes.
    """
    if not release.modules:
        return None
    found = presence(release, fault)
    if found.having or is_visible:
        return bool(found.having) if found.having or not found.unsure else None
    if fault.lack in ("package", "module"):
        parent = fault.module.rpartition(".")[0]
        return None if UNKNOWN in release.names(parent) else False
    if fault.lack in ("name", "attribute"):
        return False if release.is_plain(fault.module) else None
    # A member may come from a base class in another package, or be set from outside.
    return False if found.failing and fault.lack != "member" else None


def installed_release(distribution: Distribution, view: FileView) -> Release:
    folder = distribution.location or ""
    record = view.read_text(os.path.join(distribution.metadata_path or "", "RECORD")) or ""
    listed = (row[0] for row in csv.reader(record.splitlines()) if row and folder)

    def read(paths: list[str]) -> Iterator[tuple[str, bytes]]:
        for path in paths:
            if (content := view.read_bytes(os.path.join(folder, *path.split("/")))) is not None:
                yield path, content

    return Release(listed, read)
