"""The GPU architectures in a CUDA fat binary.

The section is a row of containers, one for each compiled reader file. A container has one entry
for each target. Only the payloads are ever compressed, so the headers tell all that is needed.
"""

from collections.abc import Iterator

from torchmend.observe.binaries.reader import BinaryError, BinaryReader, Span

SECTION = ".nv_fatbin"
_MAGIC = b"\x50\xed\x55\xba"
_KINDS = {1: "compute", 2: "sm"}
_SUFFIX_FLAGS = ((0x100000, "a"), (0x200000, "f"))
_CONTAINER_BYTES, _ENTRY_BYTES = 16, 48
_MAX_PADDING = 4096
_MAX_ENTRIES = 4096


def containers(reader: BinaryReader, section: Span) -> Iterator[frozenset[str]]:
    """The targets of each container: "sm_86" is machine code, "compute_90" is PTX."""
    offset, end = section.offset, section.offset + section.size
    while offset + _CONTAINER_BYTES <= end:
        gap = reader.read(offset, min(_MAX_PADDING, end - offset)).find(_MAGIC)
        if gap < 0:
            return
        header_size, size = reader.unpack("<6xHQ", offset + gap)
        start = offset + gap + header_size
        offset = start + size
        if header_size < _CONTAINER_BYTES or offset > end:
            raise BinaryError("a container of GPU code overruns its section")
        yield frozenset(_targets(reader, start, offset))


def _targets(reader: BinaryReader, offset: int, end: int) -> Iterator[str]:
    for _ in range(_MAX_ENTRIES):
        if offset + _ENTRY_BYTES > end:
            return
        kind, header_size, size, architecture, flags = reader.unpack("<H2xIQ12xI8xQ", offset)
        if header_size < _ENTRY_BYTES:
            raise BinaryError("an entry of GPU code has no header")
        if kind in _KINDS:
            suffix = next((letter for flag, letter in _SUFFIX_FLAGS if flags & flag), "")
            yield f"{_KINDS[kind]}_{architecture}{suffix}"
        offset += header_size + size
    raise BinaryError("a container of GPU code has no end")
