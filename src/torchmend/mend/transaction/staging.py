"""Trees of new files that wait in the staging area, laid out as they will be in the prefix."""

import errno
import hashlib
import os
import shutil
from dataclasses import dataclass, field
from typing import BinaryIO

from torchmend.mend.transaction.paths import below
from torchmend.model.errors import TorchmendError
from torchmend.system.disk import plain_path

_CHUNK = 1024 * 1024
_BLOCK = 4096
_HEADROOM = 256 * 1024


@dataclass
class Tree:
    root: str
    files: dict[str, str] = field(default_factory=dict)  # SHA-256 in hex, by relative path

    def write(self, relative: str, stream: BinaryIO, executable: bool = False) -> tuple[bytes, int]:
        """Store the file, and return its SHA-256 and its size."""
        path = below(self.root, relative)
        try:
            target = _create(path, executable)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            target = _create(path, executable)
        digest, size = hashlib.sha256(), 0
        with target:
            while chunk := stream.read(_CHUNK):
                digest.update(chunk)
                size += target.write(chunk)
        self.files[relative] = digest.hexdigest()
        return digest.digest(), size


def _create(path: str, executable: bool) -> BinaryIO:
    mode = 0o777 if executable else 0o666
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, mode))


def digest_of(path: str) -> str | None:
    """The SHA-256 of a regular file, in hex."""
    if not os.path.isfile(path):
        return None
    digest = hashlib.sha256()
    with open(path, "rb") as stream:
        while chunk := stream.read(_CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def require_space(folder: str, sizes: list[int], what: str) -> None:
    needed = sum(sizes) + _BLOCK * len(sizes) + _HEADROOM
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise TorchmendError(
            f"Not enough free space: {what} needs {needed / 1e6:,.1f} MB and the disk has "
            f"{free / 1e6:,.1f} MB. Nothing was changed. `torchmend history --prune` and "
            "`torchmend cache --clear` free some."
        )


def reason(error: OSError) -> str:
    """What went wrong, in a phrase."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full"
    name = f" ({plain_path(str(error.filename))})" if error.filename else ""
    return f"{error.strerror or error}{name}"
