"""Spares the download of a release that lacks the name too."""

import zipfile
from functools import partial

from torchmend.index.http import FetchError
from torchmend.index.links import local_path
from torchmend.index.packages import PackageIndex
from torchmend.index.remote_zip import open_remote_zip, read_members
from torchmend.knowledge.history import history_of
from torchmend.knowledge.spans import LOOKED_UP, presence
from torchmend.model.fault import Fault
from torchmend.model.finding import Finding
from torchmend.observe.sources.asking import release_has
from torchmend.observe.sources.release import Release


def is_futile(finding: Finding, name: str, version: str, index: PackageIndex) -> bool:
    faults = (f for f in finding.faults[:1] if f.provider == name != f.user and f.lack in LOOKED_UP)
    return any(_has(fault, name, version, index) is False for fault in faults)


def _has(fault: Fault, name: str, version: str, index: PackageIndex) -> bool | None:
    history = history_of(name)
    if history and version in history.versions and (found := presence(history, fault)).having:
        position = history.versions.index(version)
        return bool((found.having | found.unsure) >> position & 1)
    release = next((each for each in index.releases(name) if each.version == version), None)
    if not release or not release.is_wheel or local_path(release.link.url):
        return None
    try:
        with open_remote_zip(release.link.url, index.settings, release.link.size) as archive:
            return release_has(Release(archive.namelist(), partial(read_members, archive)), fault)
    except (FetchError, zipfile.BadZipFile):
        return None  # the download will tell
