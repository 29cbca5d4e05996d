"""Windows programs and libraries: what they import and export, and their versions."""

import struct
from collections.abc import Iterator, Sequence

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

_MACHINES = {0x8664: "x86_64", 0xAA64: "aarch64", 0x14C: "x86"}
_EXPORTS, _IMPORTS, _RESOURCES, _DELAY_IMPORTS = 0, 1, 2, 13
_VERSION_RESOURCE = 16
_VERSION_SIGNATURE = b"\xbd\x04\xef\xfe"
_MAX_LIBRARIES = 1024
_MAX_ORDINALS = 65536
_MAX_SYMBOL_BYTES = 8192


@record
class _Section:
    name: bytes
    memory_size: int
    address: int
    size: int
    offset: int


class PeFile:
    """A symbol is its name, or b"#12" for the ordinal 12. Library names are in lower case."""

    def __init__(self, reader: BinaryReader) -> None:
        self.reader = reader
        start = reader.read_up_to(0, 96)
        if len(start) < 64 or start[:2] != b"MZ":
            raise DamagedError("it is not a Windows library")
        self.is_wine_builtin = start[64:].startswith(b"Wine ")
        header = int.from_bytes(start[60:64], "little")
        reader.require(header + 28)
        signature, machine, sections, optional_size, magic, *linker = reader.unpack(
            "<4sHH12xH2xHBB", header
        )
        if signature != b"PE\0\0" or magic not in (0x10B, 0x20B):
            raise DamagedError("it is not a Windows library")
        self.machine: str = _MACHINES.get(machine, f"machine {machine:#x}")
        self.linker: tuple[int, ...] = tuple(linker)
        self._pointer = "<Q" if magic == 0x20B else "<I"
        table = header + 24 + optional_size
        reader.require(table + 40 * sections)
        self._sections = [_Section(*row) for row in reader.records("<8s4I16x", table, sections)]
        reader.require(max((s.offset + s.size for s in self._sections if s.size), default=0))
        at_most(sections, 1024, "sections")
        directories = header + (136 if magic == 0x20B else 120)
        (count,) = reader.unpack("<I", directories - 4)
        self._directories = list(reader.records("<II", directories, min(count, 16)))

    def section(self, name: str) -> Span | None:
        wanted = name.encode()[:8].ljust(8, b"\0")
        found = (s for s in self._sections if s.name == wanted)
        return next((Span(s.offset, min(s.size, s.memory_size)) for s in found), None)

    def libraries(self) -> tuple[str, ...]:
        """The libraries that are loaded with this one."""
        return tuple(dict.fromkeys(name for name, _ in self._import_tables()))

    def delayed_libraries(self) -> tuple[str, ...]:
        """The libraries that are loaded at the first call into them."""
        rows = self._descriptors(_DELAY_IMPORTS, "<4xI24x")
        return tuple(self._library_name(name) for (name,) in rows)

    def imports(self, library: str) -> list[bytes]:
        """The symbols that it takes from one of its `libraries`."""
        tables = [table for name, table in self._import_tables() if name == library]
        at_most(len(tables), 16, "import tables for one library")
        entries = [entry for table in tables for entry in self._thunks(table)]
        by_ordinal = 1 << (8 * struct.calcsize(self._pointer) - 1)
        names = self._names([entry + 2 for entry in entries if entry < by_ordinal])
        return names + [b"#%d" % (entry & 0xFFFF) for entry in entries if entry >= by_ordinal]

    def exports(self) -> list[bytes]:
        """The exported names, forwarded ones included."""
        _, _, count, _, names, _ = self._export_header()
        return self._names(self._array("I", names, at_most(count, MAX_SYMBOLS, "exports")))

    def ordinals(self) -> list[bytes]:
        first, count, _, functions, _, _ = self._export_header()
        addresses = self._array("I", functions, at_most(count, _MAX_ORDINALS, "ordinals"))
        return [b"#%d" % number for number, used in enumerate(addresses, first) if used]

    def forwarders(self) -> dict[bytes, bytes]:
        """The exports that another library supplies, each with its b"LIBRARY.symbol"."""
        _, count, named, functions, names, indexes = self._export_header()
        start, size = self._directory(_EXPORTS)
        addresses = self._array("I", functions, at_most(count, _MAX_ORDINALS, "ordinals"))
        targets = {i: found for i, found in enumerate(addresses) if 0 <= found - start < size}
        if not targets:
            return {}
        at_most(named, MAX_SYMBOLS, "exports")
        pairs = zip(self._array("I", names, named), self._array("H", indexes, named), strict=True)
        forwarded = {name: targets[index] for name, index in pairs if index in targets}
        sources, destinations = self._names(list(forwarded)), self._names(list(forwarded.values()))
        return dict(zip(sources, destinations, strict=True))

    def version(self) -> str | None:
        """The file version that Explorer shows, such as "14.29.30139.0"."""
        address, _ = self._directory(_RESOURCES)
        if not address:
            return None
        root, entry = self._offset(address), 0
        for wanted in (_VERSION_RESOURCE, None, None):  # type, then any name, then any language
            folder = root + (entry & 0x7FFFFFFF)
            rows = self.reader.records(
                "<II", folder + 16, sum(self.reader.unpack("<12xHH", folder))
            )
            entry = next((child for name, child in rows if wanted in (name, None)), 0)
            if not entry:
                return None
        (data,) = self.reader.unpack("<I", root + entry)
        fixed = self.reader.read_up_to(self._offset(data), 128).partition(_VERSION_SIGNATURE)[2]
        if len(fixed) < 12:
            return None
        minor, major, revision, build = struct.unpack_from("<4x4H", fixed)
        return f"{major}.{minor}.{build}.{revision}"

    def _directory(self, index: int) -> tuple[int, ...]:
        return self._directories[index] if index < len(self._directories) else (0, 0)

    def _offset(self, address: int) -> int:
        for section in self._sections:
            if 0 <= address - section.address < section.size:
                return address - section.address + section.offset
        raise BinaryError("an address lies in no section")

    def _array(self, kind: str, address: int, count: int) -> tuple[int, ...]:
        return self.reader.unpack(f"<{count}{kind}", self._offset(address)) if count else ()

    def _export_header(self) -> tuple[int, ...]:
        address, _ = self._directory(_EXPORTS)
        return self.reader.unpack("<16x6I", self._offset(address)) if address else (0,) * 6

    def _descriptors(self, directory: int, layout: str) -> list[tuple[int, ...]]:
        address, _ = self._directory(directory)
        return self._until_zero(layout, address, _MAX_LIBRARIES) if address else []

    def _import_tables(self) -> Iterator[tuple[str, int]]:
        for lookup, name, bound in self._descriptors(_IMPORTS, "<I8xII"):
            yield self._library_name(name), lookup or bound

    def _library_name(self, address: int) -> str:
        return self.reader.text(self._offset(address)).lower()

    def _thunks(self, address: int) -> list[int]:
        return [entry for (entry,) in self._until_zero(self._pointer, address, _MAX_ORDINALS)]

    def _until_zero(self, layout: str, address: int, limit: int) -> list[tuple[int, ...]]:
        rows: list[tuple[int, ...]] = []
        start, size = self._offset(address), struct.calcsize(layout)
        while len(rows) <= limit:
            offset = start + size * len(rows)
            count = max(1, min(64, (self.reader.size - offset) // size))
            for row in self.reader.records(layout, offset, count):
                if not any(row):
                    return rows
                rows.append(row)
        raise BinaryError("an import table has no end")

    def _names(self, addresses: Sequence[int]) -> list[bytes]:
        """Linkers keep the names together, so one read fetches them all."""
        if not addresses:
            return []
        first, last = min(addresses), max(addresses)
        start = self._offset(first)
        if self._offset(last) - start != last - first:
            raise BinaryError("its names are spread over several sections")
        table = self.reader.read_up_to(start, last - first + _MAX_SYMBOL_BYTES)
        return names_at(table, [address - first for address in addresses])


def file_version(path: str) -> str | None:
    """Such as "14.29.30139.0"; None if the file has none or cannot be read."""
    try:
        with open_binary(path) as reader:
            return PeFile(reader).version()
    except BinaryError:
        return None


def machine_type(path: str) -> str | None:
    """Usually "x86_64", "aarch64" or "x86"; None if it is not a readable PE file."""
    try:
        with open_binary(path) as reader:
            return PeFile(reader).machine
    except BinaryError:
        return None
