"""Reads a package index, and single members of its wheels, without downloading them whole."""

import email
import io
import zipfile
from email.message import Message

from packaging.tags import Tag, parse_tag
from packaging.version import Version

from torchmend.index import http
from torchmend.index.listings import page_links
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
        return zipfile.ZipFile(io.BufferedReader(_RemoteFile(self.url), 1 << 20))


def default_index() -> str:
    """The index of the maintainer's settings, else pip's own default."""
    from pip._internal.models.index import PyPI

    return load_settings().index_url or PyPI.simple_url


def releases(index: str, project: str, oldest: str) -> dict[Version, list[Wheel]]:
    """The wheels of each final release from `oldest` on, oldest first."""
    links = page_links(f"{index.rstrip('/')}/{project}/", load_settings())
    found: dict[Version, list[Wheel]] = {}
    for link in sorted(links, key=lambda link: link.url.rpartition("/")[2]):
        if wheel := wheel_at(link.url):
            version, tags = Version(wheel.version), frozenset().union(*map(parse_tag, wheel.tags))
            if version >= Version(oldest) and not version.is_prerelease:
                uploaded = (link.uploaded or "")[:10]
                found.setdefault(version, []).append(Wheel(version, tags, wheel.url, uploaded))
    return dict(sorted(found.items()))


class _RemoteFile(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._url, self._settings, self._position = url, load_settings(), 0
        self._size = self._range(0, 1)[1]

    def _range(self, start: int, end: int) -> tuple[bytes, int]:
        """Those bytes, and the size of the whole file."""
        headers = {"Range": f"bytes={start}-{end - 1}"}
        with http.open_url(self._url, self._settings, headers) as response:
            if response.status != 206:
                raise OSError(f"{self._url} does not answer range requests")
            return response.read(), int(response.headers["Content-Range"].rpartition("/")[2])

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer) -> int:
        end = min(self._position + len(buffer), self._size)
        if end <= self._position:
            return 0
        data = self._range(self._position, end)[0]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
