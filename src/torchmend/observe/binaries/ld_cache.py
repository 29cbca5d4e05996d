"""The index of system libraries that `ldconfig` writes to /etc/ld.so.cache."""

import os

from torchmend.observe.binaries.reader import BinaryError, BinaryReader, at_most, names_at

_MAGIC = b"glibc-ld.so.cache1.1"
_HEADER_BYTES = 48
_MAX_LIBRARIES = 200_000


def read_ld_cache(reader: BinaryReader) -> dict[str, list[str]]:
    """The paths of each library name, the preferred one first, for every architecture."""
    data = reader.read(0, reader.size)
    start = data.find(_MAGIC)  # before glibc 2.32 a table in an older format comes first
    if start < 0:
        raise BinaryError("it is not a cache of glibc")
    count = at_most(reader.unpack("<I", start + len(_MAGIC))[0], _MAX_LIBRARIES, "libraries")
    rows = reader.records("<4xII12x", start + _HEADER_BYTES, count)
    texts = names_at(data, [start + offset for row in rows for offset in row])
    found: dict[str, list[str]] = {}
    for name, path in zip(texts[::2], texts[1::2], strict=True):
        found.setdefault(os.fsdecode(name), []).append(os.fsdecode(path))
    return found
