"""Linux programs and libraries: what they need, where they look, and their dynamic symbols."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, count
from operator import not_

from torchmend.model.record import record
from torchmend.observe.binaries.reader import (
    MAX_SYMBOLS,
    BinaryError,
    BinaryReader,
    DamagedError,
    Span,
    at_most,
    names_at,
    open_binary,
)

_MACHINES = {62: "x86_64", 183: "aarch64", 3: "x86"}
_LOAD, _DYNAMIC = 1, 2
_NEEDED, _STRINGS, _SYMBOLS, _STRINGS_SIZE, _SONAME, _RPATH, _RUNPATH = 1, 5, 6, 10, 14, 15, 29
_SYMBOL_VERSIONS, _DEFINITIONS, _NEEDS = 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE
_GNU_HASH = 0x6FFFFEF5
_SYMBOL_SECTION = 11
_SYMBOL_BYTES = 24
_WEAK_BINDING = _WEAK_VERSION = 2
_MAX_ENTRIES = 1024


@record
class VersionNeed:
    library: str
    version: str  # such as "GLIBCXX_3.4.30"
    weak: bool


# A symbol's name, whether the file loads without it, and its version. There are very many.
Import = tuple[bytes, bool, VersionNeed | None]


class ElfFile:
    """Of a file that is not 64-bit little-endian, only `machine` is read."""

    def __init__(self, reader: BinaryReader) -> None:
        self.reader = reader
        start = reader.read_up_to(0, 64)
        if len(start) < 52 or start[:4] != b"\x7fELF":
            raise DamagedError("it is not a Linux library")
        machine = int.from_bytes(start[18:20], "big" if start[5] == 2 else "little")
        self.machine: str = _MACHINES.get(machine, f"machine {machine:#x}")
        self._segments: list[tuple[int, ...]] = []
        self._section_table = (0, 0, 0)
        if start[4:6] == b"\x02\x01":
            reader.require(64)
            segments_at, sections_at, segments, sections, names = reader.unpack("<QQ8xH2xHH", 32)
            reader.require(segments_at + 56 * segments)
            at_most(segments, _MAX_ENTRIES, "segments")
            self._segments = list(reader.records("<I4xQQ8xQ16x", segments_at, segments))
            self._section_table = (sections_at, sections, names)
        ends = (at + size for kind, at, _, size in self._segments if kind == _LOAD and size)
        reader.require(max(ends, default=0))

    def libraries(self) -> tuple[str, ...]:
        return tuple(self._string(value) for tag, value in self._dynamic if tag == _NEEDED)

    def soname(self) -> str | None:
        return self._tagged_string(_SONAME)

    def rpath(self) -> str | None:
        return self._tagged_string(_RPATH)

    def runpath(self) -> str | None:
        return self._tagged_string(_RUNPATH)

    def section(self, name: str) -> Span | None:
        names_index, wanted = self._section_table[2], name.encode() + b"\0"
        if names_index >= len(self._sections):
            return None
        names = self.reader.read(*self._sections[names_index][2:])
        found = (row for row in self._sections if names.startswith(wanted, row[0]))
        return next((Span(offset, size) for _, _, offset, size in found), None)

    def version_needs(self) -> dict[int, VersionNeed]:
        """The versions that it asks of its libraries, by the number that its symbols use."""
        needs: dict[int, VersionNeed] = {}
        seen = 0
        for at, (library, first) in self._chain(self._table(_NEEDS), "<4xIII"):
            library_name = self._string(library)
            for _, (flags, number, name) in self._chain(at + first, "<4xHHII"):
                seen = at_most(seen + 1, _MAX_ENTRIES, "versions")
                weak = bool(flags & _WEAK_VERSION)
                needs[number] = VersionNeed(library_name, self._string(name), weak)
        return needs

    def versions(self) -> list[str]:
        """The versions that it defines."""
        rows = self._chain(self._table(_DEFINITIONS), "<12xII")
        return [self._string(self.reader.unpack("<I", at + first)[0]) for at, (first,) in rows]

    def exports(self) -> list[bytes]:
        table = self._symbol_table()
        defined = table.cast("H")[3::12]
        return names_at(self._strings(), compress(table.cast("I")[::6], defined))

    def looked_up(self, names: Iterable[bytes]) -> set[bytes]:
        """Those that its GNU hash table leads to: far quicker than `exports` for a few names."""
        at = self._table(_GNU_HASH)
        buckets, first, filter_words = self.reader.unpack("<III", at) if at else (0, 0, 0)
        if not buckets:
            return set()
        buckets_at = at + 16 + 8 * filter_words
        starts = memoryview(self.reader.read(buckets_at, 4 * buckets)).cast("I")
        chains_at, symbols_at = buckets_at + 4 * (buckets - first), self._table(_SYMBOLS)
        found = set()
        for name in names:
            wanted = _gnu_hash(name)
            if (start := starts[wanted % buckets]) < max(first, 1):
                continue
            for index in range(start, start + _MAX_ENTRIES):
                (stored,) = self.reader.unpack("<I", chains_at + 4 * index)
                if stored | 1 == wanted | 1 and self._defines(symbols_at, index, name):
                    found.add(name)
                if stored & 1 or name in found:  # the low bit ends a chain
                    break
        return found

    def imports(self) -> list[Import]:
        table = self._symbol_table()
        offsets, sections = table.cast("I")[::6], table.cast("H")[3::12]
        undefined = list(compress(count(1), map(not_, sections[1:])))
        names = names_at(self._strings(), [offsets[index] for index in undefined])
        needs, at, size = self.version_needs(), self._table(_SYMBOL_VERSIONS), 2 * len(offsets)
        versions = memoryview(self.reader.read(at, size) if at else bytes(size)).cast("H")
        return [
            (
                name,
                table[_SYMBOL_BYTES * index + 4] >> 4 == _WEAK_BINDING,
                needs.get(versions[index] & 0x7FFF),
            )
            for index, name in zip(undefined, names, strict=True)
        ]

    @cached_property
    def _dynamic(self) -> list[tuple[int, int]]:
        entries = []
        _, offset, _, size = next((s for s in self._segments if s[0] == _DYNAMIC), (0, 0, 0, 0))
        for tag, value in self.reader.records("<QQ", offset, min(size // 16, _MAX_ENTRIES)):
            if not tag:
                break
            entries.append((tag, value))
        return entries

    @cached_property
    def _tags(self) -> dict[int, int]:
        return dict(self._dynamic)

    @cached_property
    def _sections(self) -> list[tuple[int, ...]]:
        """Name, kind, offset and size of each."""
        return list(self.reader.records("<II16xQQ24x", *self._section_table[:2]))

    @cached_property
    def _strings_offset(self) -> int:
        return self._table(_STRINGS)

    def _table(self, tag: int) -> int:
        """Where in the file the table of a dynamic tag is; 0 if there is none."""
        if tag not in self._tags:
            return 0
        for kind, offset, address, size in self._segments:
            if kind == _LOAD and 0 <= self._tags[tag] - address < size:
                return self._tags[tag] - address + offset
        raise BinaryError("an address lies in no segment")

    def _string(self, offset: int) -> str:
        return self.reader.text(self._strings_offset + offset)

    def _tagged_string(self, tag: int) -> str | None:
        return self._string(self._tags[tag]) if tag in self._tags else None

    def _strings(self) -> bytes:
        return self.reader.read(self._strings_offset, self._tags.get(_STRINGS_SIZE, 0))

    def _defines(self, symbols_at: int, index: int, name: bytes) -> bool:
        offset, section = self.reader.unpack("<I2xH", symbols_at + _SYMBOL_BYTES * index)
        written = self.reader.read_up_to(self._strings_offset + offset, len(name) + 1)
        return bool(section) and written == name + b"\0"

    def _symbol_table(self) -> memoryview:
        size = next((row[3] for row in self._sections if row[1] == _SYMBOL_SECTION), None)
        if size is None or _SYMBOLS not in self._tags:
            raise BinaryError("no section header gives the number of its symbols")
        symbols = at_most(size // _SYMBOL_BYTES, MAX_SYMBOLS, "symbols")
        if not symbols:
            raise BinaryError("its symbol table is empty")
        return memoryview(self.reader.read(self._table(_SYMBOLS), symbols * _SYMBOL_BYTES))

    def _chain(self, offset: int, layout: str) -> Iterator[tuple[int, list[int]]]:
        """The records of a list in which each one's last field is the distance to the next."""
        if not offset:
            return
        for _ in range(_MAX_ENTRIES):
            *fields, step = self.reader.unpack(layout, offset)
            yield offset, fields
            if not step:
                return
            offset += step
        raise BinaryError("a list of versions has no end")


def _gnu_hash(name: bytes) -> int:
    value = 5381
    for byte in name:
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


def machine_type(path: str) -> str | None:
    """Usually "x86_64", "aarch64" or "x86"; None if it is not a readable ELF file."""
    try:
        with open_binary(path) as reader:
            return ElfFile(reader).machine
    except BinaryError:
        return None
