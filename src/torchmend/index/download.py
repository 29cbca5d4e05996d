"""Downloads that resume, are reused, and are checked against a hash."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from torchmend.index import http
from torchmend.index.http import BrokeOff, FetchError
from torchmend.index.settings import Settings, load_settings
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Progress
from torchmend.system.disk import rename
from torchmend.system.memo import downloads_folder

if TYPE_CHECKING:
    from requests import Response

_KEPT_SECONDS = 7 * 24 * 3600


def download(
    url: str,
    destination: Path,
    *,
    digest: str | None = None,
    progress: Progress | None = None,
    settings: Settings | None = None,
) -> Path:
    """Fetch `url`; `digest` is like "sha256:HEX". The file appears only once whole and checked."""
    from filelock import FileLock

    destination.parent.mkdir(parents=True, exist_ok=True)
    transfer = _Transfer(url, destination, settings or load_settings(), progress)
    with FileLock(f"{transfer.partial}.lock"):
        if not digest:
            transfer.drop_if_outdated()
        if destination.is_file() and (not digest or has_digest(destination, digest)):
            return destination
        # What an earlier run left may be spoilt, so it earns a second attempt.
        for _ in range(2 if transfer.partial.exists() else 1):
            transfer.finish(stamped=not digest)
            if not digest or has_digest(transfer.partial, digest):
                destination.unlink(missing_ok=True)
                rename(str(transfer.partial), str(destination))
                return destination
            transfer.partial.unlink()
    raise FetchError(f"{destination.name} does not have the hash that its source states", 200)


def cached_download(
    url: str, filename: str, digest: str | None, settings: Settings, progress: Progress | None
) -> Path:
    """Kept in the cache folder, so that a later run can resume or reuse it."""
    key = hashlib.sha256(http.without_credentials(url).encode()).hexdigest()[:12]
    path = Path(downloads_folder(), key, filename)
    return download(url, path, digest=digest, progress=progress, settings=settings)


def discard(path: Path) -> None:
    """Delete a file if it is one of the kept downloads."""
    if path.parent.parent == Path(downloads_folder()):
        shutil.rmtree(path.parent, ignore_errors=True)


def prune_downloads() -> None:
    with suppress(OSError):
        for folder in Path(downloads_folder()).iterdir():
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def has_digest(path: Path, digest: str) -> bool:
    algorithm, _, expected = digest.partition(":")
    if algorithm not in hashlib.algorithms_guaranteed or algorithm.startswith("shake"):
        raise FetchError(f"{path.name} comes with a hash of an unknown kind: {algorithm}", 200)
    hasher = hashlib.new(algorithm)
    with open(path, "rb") as stream:
        while chunk := stream.read(1 << 20):
            hasher.update(chunk)
    return hasher.hexdigest() == expected.lower()


class _Transfer:
    """Without a hash, a stamp (the server's ETag or date, and the size) tells files apart."""

    def __init__(
        self, url: str, destination: Path, settings: Settings, progress: Progress | None
    ) -> None:
        self._url, self._destination = url, destination
        self._settings, self._progress = settings, progress
        self.partial, self._stamp = Path(f"{destination}.part"), Path(f"{destination}.stamp")

    def drop_if_outdated(self) -> None:
        if self._stamp.exists() and self._stamp.read_bytes() == _stamp_of(self._headers()):
            return
        for kept in (self._destination, self.partial):
            kept.unlink(missing_ok=True)

    def finish(self, stamped: bool) -> None:
        """Goes on for as long as the attempts get further."""
        furthest, idle = self._received(), 0
        while True:
            try:
                return self._attempt(stamped)
            except BrokeOff:
                idle = 0 if self._received() > furthest else idle + 1
                furthest = max(furthest, self._received())
                if idle > self._settings.retries:
                    raise
            except FetchError as error:
                if error.status != 416 or not self._received():
                    raise
                if http.full_size(self._headers()) == self._received():
                    return None
                self.partial.unlink()

    def _attempt(self, stamped: bool) -> None:
        done, name = self._received(), self._destination.name
        headers = http.byte_range(done) if done else {"Accept-Encoding": "identity"}
        with http.open_url(self._url, self._settings, headers) as response:
            if response.status_code != 206:
                done = 0
            elif not response.headers.get("Content-Range", "").startswith(f"bytes {done}-"):
                raise FetchError(f"The server sent another part of {name} than asked for", 416)
            if stamped and not done:
                self._stamp.write_bytes(_stamp_of(response))
            elif stamped and self._stamp.read_bytes() != _stamp_of(response):
                raise FetchError(f"{name} changed during its download", 416)
            total = http.full_size(response)
            self._check_space((total or done) - done)
            with open(self.partial, "ab" if done else "wb") as stream:
                for chunk in http.chunks(response):
                    done += stream.write(chunk)
                    if self._progress:
                        self._progress(name, done, total)
        if total is not None and done < total:
            raise BrokeOff(f"The download of {name} broke off at {done} of {total} bytes")

    def _headers(self) -> "Response":
        # Not HEAD, which the signed addresses that GitHub and others redirect to may refuse.
        with http.open_url(self._url, self._settings, http.byte_range(0, 0)) as response:
            return response

    def _received(self) -> int:
        return os.path.getsize(self.partial) if self.partial.exists() else 0

    def _check_space(self, needed: int) -> None:
        if needed > shutil.disk_usage(self.partial.parent).free:
            raise TorchmendError(
                f"{self._destination.name} needs {needed >> 20} MiB, more than is free in "
                f"{self.partial.parent}. TORCHMEND_CACHE_DIR moves the downloads to another disk."
            )


def _stamp_of(response: "Response") -> bytes:
    validator = response.headers.get("ETag") or response.headers.get("Last-Modified")
    return ascii((validator, http.full_size(response))).encode()
