"""Whatever is done to a file, a reader gives an answer or a BinaryError, in little memory."""

import contextlib
import io
import random
import tracemalloc

import pytest

from tests.observe.binaries import samples
from torchmend.observe.binaries import fatbin
from torchmend.observe.binaries.elf import ElfFile
from torchmend.observe.binaries.pe import PeFile
from torchmend.observe.binaries.reader import BinaryError, BinaryReader

GPU_CODE = samples.fatbin(["sm_80", "compute_80"], ["sm_90a"])
EXTREMES = (b"\xff" * 8, b"\xff\xff\xff\x7f", b"\xff\xff", b"\x80", bytes(4), b"\x01")
ROUNDS = 1500


def gpu_code(file):
    section = file.section(fatbin.SECTION)
    return section and list(fatbin.containers(file.reader, section))


def pe_imports(file):
    return [file.imports(name) for name in file.libraries()]


PE_READS = (pe_imports, gpu_code, PeFile.exports, PeFile.ordinals, PeFile.forwarders)
PE_READS += (PeFile.version, PeFile.delayed_libraries)
ELF_READS = (ElfFile.libraries, ElfFile.imports, ElfFile.exports, ElfFile.versions, gpu_code)
ELF_READS += (ElfFile.soname, ElfFile.runpath, lambda file: file.looked_up([b"f", b"g", b"h"]))


def damaged_copies(data):
    chance = random.Random(1)
    meaningful = [index for index, byte in enumerate(data) if byte]
    for _ in range(ROUNDS):
        copy = bytearray(data)
        for _ in range(chance.randint(1, 5)):
            at = max(0, chance.choice(meaningful) + chance.randint(-4, 4))
            patch = chance.choice((*EXTREMES, chance.randbytes(2)))
            copy[at : at + len(patch)] = patch
        yield bytes(copy[: chance.randrange(len(copy))] if chance.random() < 0.1 else copy)


def assert_survives(data, reader, reads):
    answers = 0
    tracemalloc.start()
    try:
        for copy in damaged_copies(data):
            with contextlib.suppress(BinaryError):
                file = reader(BinaryReader(io.BytesIO(copy)))
                for read in reads:
                    with contextlib.suppress(BinaryError):
                        read(file)
                        answers += 1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4_000_000
    assert 0.3 < answers / (ROUNDS * len(reads)) < 0.95  # the damage both bites and spares


def test_damaged_pe_files():
    extras = {"delayed": ["d.dll"], "forwarders": {"f": "o.g"}, "version": "1.2.3.4"}
    data = samples.pe({"a.dll": ["x", 3], "b.dll": ["y"]}, ["e"], gpu_code=GPU_CODE, **extras)
    assert_survives(data, PeFile, PE_READS)


@samples.needs_elf_compiler
def test_damaged_elf_files(tmp_path):
    provider = samples.elf(tmp_path / "libp.so", ["f"], version="P_1")
    options = {"links": [provider], "version": "U_1", "runpath": "$ORIGIN", "gpu_code": GPU_CODE}
    user = samples.elf(tmp_path / "u.so", ["g"], ["f"], **options)
    assert_survives(user.read_bytes(), ElfFile, ELF_READS)


def test_a_huge_count_is_refused_before_anything_is_allocated():
    with pytest.raises(BinaryError, match="implausibly large"):
        BinaryReader(io.BytesIO(bytes(64))).records("<Q", 0, 2**40)
