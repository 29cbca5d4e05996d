"""Reads members of a wheel on a server without downloading the rest."""

import io
import zipfile
from collections.abc import Iterator

from torchmend.index import http
from torchmend.index.settings import Settings

# A wheel's metadata and its list of members lie at its end.
_TAIL_BYTES = 96 << 10
_CHEAPER_THAN_A_REQUEST = 512 << 10
_MAX_HEADER_BYTES = 2048


class NoRanges(http.FetchError):
    """The server gives only whole files."""


def open_remote_zip(url: str, settings: Settings, size: int | None = None) -> zipfile.ZipFile:
    return zipfile.ZipFile(_RemoteFile(url, settings, size))


def read_members(archive: zipfile.ZipFile, paths: list[str]) -> Iterator[tuple[str, bytes]]:
    """Many members with few requests: neighbours are fetched together."""
    runs: list[list[zipfile.ZipInfo]] = []
    for member in sorted(map(archive.getinfo, paths), key=lambda member: member.header_offset):
        if not runs or member.header_offset - _end(runs[-1][-1]) > _CHEAPER_THAN_A_REQUEST:
            runs.append([])
        runs[-1].append(member)
    for run in runs:
        if archive.fp:  # a remote file keeps the part that was read last
            archive.fp.seek(run[0].header_offset)
            archive.fp.read(_end(run[-1]) - run[0].header_offset)
        yield from ((member.filename, archive.read(member)) for member in run)


def _end(member: zipfile.ZipInfo) -> int:
    return member.header_offset + _MAX_HEADER_BYTES + member.compress_size


class _RemoteFile(io.RawIOBase):
    def __init__(self, url: str, settings: Settings, size: int | None) -> None:
        self._url, self._settings, self._position = url, settings, 0
        self._parts: list[tuple[int, bytes]] = []
        # Some servers refuse a range that is counted from the end, so the size comes first.
        self._size = size or self._fetch(0, 1)
        self._fetch(max(0, self._size - _TAIL_BYTES), self._size)

    def _fetch(self, start: int, end: int) -> int:
        """Keeps that part, and gives the size of the whole file."""
        with http.open_url(self._url, self._settings, http.byte_range(start, end - 1)) as response:
            as_asked = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
            if response.status_code != 206 or not as_asked or not http.full_size(response):
                raise NoRanges(
                    f"{http.without_credentials(self._url)} gives no parts of files", 200
                )
            self._parts[2:] = [(start, b"".join(http.chunks(response)))]
            return http.full_size(response) or 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, (0, self._position, self._size)[whence] + offset)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self._size if size is None or size < 0 else min(start + size, self._size)
        if end <= start:
            return b""
        kept = next((p for p in self._parts if p[0] <= start and end <= p[0] + len(p[1])), None)
        if kept is None:
            self._fetch(start, min(max(end, start + _TAIL_BYTES), self._size))
        offset, data = kept or self._parts[-1]
        self._position = end
        return data[start - offset : end - offset]
