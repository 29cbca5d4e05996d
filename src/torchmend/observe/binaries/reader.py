"""Bounded reads from a binary that may be huge, cut short or nonsense.

Plain reads are used instead of a memory map: they keep a gigabyte of library out of the resident
set, and a file that shrinks meanwhile gives an error instead of a signal.
"""

import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from torchmend.model.record import record

MAX_TABLE_BYTES = 64 * 1024 * 1024
MAX_SYMBOLS = 1_000_000
_MAX_NAME_BYTES = 32 * 1024
_CHUNK_BYTES = 1024 * 1024


class BinaryError(ValueError):
    """The file could not be understood. It may still be one that the system can load."""


class DamagedError(BinaryError):
    """No loader would accept the file."""


@record
class Span:
    offset: int
    size: int


class BinaryReader:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.size = stream.seek(0, os.SEEK_END)

    def read(self, offset: int, size: int) -> bytes:
        if size > MAX_TABLE_BYTES:
            raise BinaryError("a table is implausibly large")
        if offset < 0 or size < 0 or offset + size > self.size:
            raise BinaryError("a table lies outside the file")
        self._stream.seek(offset)
        data = self._stream.read(size)
        if len(data) != size:
            raise BinaryError("the file changed while it was read")
        return data

    def read_up_to(self, offset: int, size: int) -> bytes:
        return self.read(offset, min(size, self.size - offset))

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def records(self, layout: str, offset: int, count: int) -> Iterator[tuple[Any, ...]]:
        return struct.iter_unpack(layout, self.read(offset, count * struct.calcsize(layout)))

    def text(self, offset: int) -> str:
        """The string that ends at the next zero byte."""
        for size in (128, _MAX_NAME_BYTES):
            name, ended, _ = self.read_up_to(offset, size).partition(b"\0")
            if ended:
                return name.decode("utf-8", "surrogateescape")
        raise BinaryError("a name has no end")

    def contains(self, span: Span, needle: bytes) -> bool:
        end = min(span.offset + span.size, self.size)
        return any(
            needle in self.read(start, min(_CHUNK_BYTES + len(needle), end - start))
            for start in range(span.offset, end, _CHUNK_BYTES)
        )

    def require(self, size: int) -> None:
        """Fail unless the file is as long as its headers say."""
        if size > self.size:
            raise DamagedError(f"it is cut short: {self.size:,} of at least {size:,} bytes")


@contextmanager
def open_binary(path: str) -> Iterator[BinaryReader]:
    """Whatever goes wrong with the file inside the block is raised as a BinaryError."""
    try:
        if "\0" in path or not stat.S_ISREG(os.stat(path).st_mode):
            raise BinaryError("it is not a regular file")
        with open(path, "rb", buffering=4096) as stream:
            yield BinaryReader(stream)
    except OSError as error:
        raise BinaryError(error.strerror or str(error)) from None


def names_at(table: bytes, offsets: Iterable[int]) -> list[bytes]:
    """The zero-terminated names at these offsets of a string table."""
    names = []
    # Names may share their tails, but a table that yields many times its size is an attack.
    budget = 8 * len(table) + 4096
    find = table.find
    for offset in offsets:
        end = find(0, offset)
        budget -= end - offset
        if end < 0 or offset < 0 or budget < 0:
            raise BinaryError("the table of names is inconsistent")
        names.append(table[offset:end])
    return names


def at_most(count: int, limit: int, what: str) -> int:
    if count > limit:
        raise BinaryError(f"it claims {count:,} {what}")
    return count
