"""Reads a package index, and single members of its wheels, without downloading them whole."""

import email
import zipfile
from dataclasses import replace
from email.message import Message

from packaging.tags import Tag, parse_tag
from packaging.version import Version

from torchmend.index import http
from torchmend.index.links import list_links
from torchmend.index.remote_zip import open_remote_zip
from torchmend.index.settings import load_settings
from torchmend.model.record import record
from torchmend.model.wheel import wheel_at


@record
class Wheel:
    version: Version
    tags: frozenset[Tag]
    url: str
    uploaded: str

    def serves(self, platform: str) -> bool:
        """Whether it installs on x86-64 "windows" or "linux"."""
        return any(
            tag.platform == "any"
            or (platform == "windows" and tag.platform == "win_amd64")
            or (platform == "linux" and "linux" in tag.platform and "x86_64" in tag.platform)
            for tag in self.tags
        )

    def metadata(self) -> Message:
        try:
            return email.message_from_bytes(http.read(self.url + ".metadata", load_settings()))
        except http.FetchError:
            return email.message_from_bytes(self.member(".dist-info/METADATA"))

    def member(self, ending: str) -> bytes:
        with self.archive() as archive:
            return archive.read(next(name for name in archive.namelist() if name.endswith(ending)))

    def archive(self) -> zipfile.ZipFile:
        return open_remote_zip(self.url, load_settings())


def default_index() -> str:
    """The index of the maintainer's settings, else pip's own default."""
    return replace(load_settings(), no_index=False).indexes[0]


def releases(index: str, project: str, oldest: str) -> dict[Version, list[Wheel]]:
    """The wheels of each final release from `oldest` on, oldest first."""
    links = list_links(f"{index.rstrip('/')}/{project}/", load_settings())
    found: dict[Version, list[Wheel]] = {}
    for link in sorted(links, key=lambda link: link.filename):
        if not link.yanked and (wheel := wheel_at(link.url)):
            version, tags = Version(wheel.version), frozenset().union(*map(parse_tag, wheel.tags))
            if version >= Version(oldest) and not version.is_prerelease:
                uploaded = (link.uploaded or "")[:10]
                found.setdefault(version, []).append(Wheel(version, tags, wheel.url, uploaded))
    return dict(sorted(found.items()))
