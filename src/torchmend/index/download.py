"""Downloads that resume, retry and are checked against a hash."""

import hashlib
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from torchmend.index.http import TRANSFER_ERRORS, FetchError, open_url
from torchmend.index.settings import Settings, load_settings
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Progress
from torchmend.system.memo import cache_folder

_CHUNK = 1 << 20
_PAUSES = (0.2, 1.0, 3.0)  # between attempts that got no further
_WORTH_RETRYING = (None, 408, 416, 429, 500, 502, 503, 504)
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
    partial = destination.with_name(destination.name + ".part")
    with FileLock(f"{partial}.lock"):
        if digest and destination.is_file() and has_digest(destination, digest):
            return destination
        if not digest:
            partial.unlink(missing_ok=True)  # nothing could tell whether it is of the same file
        _transfer_with_retries(url, partial, settings or load_settings(), progress)
        if digest and not has_digest(partial, digest):
            partial.unlink()
            raise FetchError(f"{destination.name} does not have the hash that its source states")
        os.replace(partial, destination)
    return destination


def cached_download(
    url: str, filename: str, digest: str | None, settings: Settings, progress: Progress | None
) -> Path:
    """Kept in the cache folder, so that a later run can resume or reuse it."""
    path = _downloads() / hashlib.sha256(url.encode()).hexdigest()[:12] / filename
    return download(url, path, digest=digest, progress=progress, settings=settings)


def discard(path: Path) -> None:
    """Delete a file if it is one of the kept downloads."""
    if path.parent.parent == _downloads():
        shutil.rmtree(path.parent, ignore_errors=True)


def prune_downloads() -> None:
    with suppress(OSError):
        for folder in _downloads().iterdir():
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def _downloads() -> Path:
    return Path(cache_folder(), "downloads")


def _transfer_with_retries(
    url: str, partial: Path, settings: Settings, progress: Progress | None
) -> None:
    pauses, furthest = list(_PAUSES), _size(partial)
    while True:
        try:
            return _transfer(url, partial, settings, progress)
        except FetchError as error:
            if error.status == 416:
                partial.unlink(missing_ok=True)
            if _size(partial) > furthest:
                pauses, furthest = list(_PAUSES), _size(partial)
            elif pauses and error.status in _WORTH_RETRYING and url.startswith("http"):
                time.sleep(pauses.pop(0))
            else:
                raise


def _transfer(url: str, partial: Path, settings: Settings, progress: Progress | None) -> None:
    done = _size(partial)
    with open_url(url, settings, {"Range": f"bytes={done}-"} if done else {}) as response:
        if response.status != 206:
            done = 0
        elif not re.match(rf"bytes {done}-", response.headers.get("Content-Range", "")):
            raise FetchError(f"The server sent another part of {partial.stem} than asked for", 416)
        length = response.headers.get("Content-Length", "")
        total = done + int(length) if length.isdecimal() else None
        _check_space(partial, (total or done) - done)
        with open(partial, "ab" if done else "wb") as stream:
            while True:
                try:
                    chunk = response.read1(_CHUNK)
                except TRANSFER_ERRORS as error:
                    raise FetchError(f"The download of {partial.stem} broke off: {error}") from None
                if not chunk:
                    break
                done += stream.write(chunk)
                if progress:
                    progress(partial.stem, done, total)
    if total is not None and done != total:
        raise FetchError(f"The download of {partial.stem} broke off at {done} of {total} bytes")


def _check_space(partial: Path, needed: int) -> None:
    if needed > shutil.disk_usage(partial.parent).free:
        raise TorchmendError(
            f"{partial.stem} needs {needed >> 20} MiB, more than is free in {partial.parent}. "
            "TORCHMEND_CACHE_DIR moves the downloads to another disk."
        )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def has_digest(path: Path, digest: str) -> bool:
    algorithm, _, expected = digest.partition(":")
    if algorithm not in hashlib.algorithms_guaranteed or algorithm.startswith("shake"):
        raise FetchError(f"{path.name} comes with a hash of an unknown kind: {algorithm}")
    hasher = hashlib.new(algorithm)
    with open(path, "rb") as stream:
        while chunk := stream.read(_CHUNK):
            hasher.update(chunk)
    return hasher.hexdigest() == expected.lower()
