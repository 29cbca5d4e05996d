import os
import shutil
import struct

import pytest

from tests.observe.binaries import oracles, samples
from tests.observe.binaries.samples import needs_elf_compiler
from torchmend.observe.binaries import elf, fatbin, pe
from torchmend.observe.binaries.ld_cache import read_ld_cache
from torchmend.observe.binaries.reader import BinaryError, DamagedError, Span, names_at, open_binary


def test_pe_tables_agree_with_pefile(tmp_path):
    path = tmp_path / "a.dll"
    imports = {"C10.dll": ["?f@c10@@YAXXZ", 7], "msvcp140.dll": ["_Mtx_lock"]}
    extras = {"delayed": ["nvcuda.dll"], "forwarders": {"b": "other.c"}, "linker": (14, 44)}
    path.write_bytes(samples.pe(imports, ["a", "z"], version="14.29.30139.7", **extras))
    oracles.assert_pe_agrees(path)
    with open_binary(str(path)) as reader:
        file = pe.PeFile(reader)
        assert file.imports("c10.dll") == [b"?f@c10@@YAXXZ", b"#7"]
        assert file.forwarders() == {b"b": b"other.c"}
        assert file.delayed_libraries() == ("nvcuda.dll",)
    assert pe.file_version(str(path)) == "14.29.30139.7"


def test_pe_launchers_of_pip_agree_with_pefile():
    distlib = pytest.importorskip("pip._vendor.distlib")
    folder = os.path.dirname(distlib.__file__)
    for name, machine in (("t32.exe", "x86"), ("t64.exe", "x86_64"), ("t64-arm.exe", "aarch64")):
        oracles.assert_pe_agrees(os.path.join(folder, name))
        assert pe.machine_type(os.path.join(folder, name)) == machine


@needs_elf_compiler
def test_elf_tables_agree_with_pyelftools(tmp_path):
    provider = samples.elf(tmp_path / "libp.so.1", ["f"], version="P_2", rpath="$ORIGIN/x")
    user = samples.elf(tmp_path / "u.so", ["g"], ["f"], weak=["w"], links=[provider], runpath="/y")
    oracles.assert_elf_agrees(provider)
    oracles.assert_elf_agrees(user)
    with open_binary(str(user)) as reader:
        imports = {name: (weak, need) for name, weak, need in elf.ElfFile(reader).imports()}
    assert imports[b"f"] == (False, elf.VersionNeed("libp.so.1", "P_2", weak=False))
    assert imports[b"w"] == (True, None)


@pytest.mark.parametrize("content", [b"", b"text", b"MZ" + bytes(200), b"\x7fELF"])
def test_other_files_have_no_machine_or_version(tmp_path, content):
    path = tmp_path / "file"
    path.write_bytes(content)
    for name in (str(path), str(tmp_path), str(tmp_path / "absent"), "a\0b"):
        assert (pe.machine_type(name), pe.file_version(name), elf.machine_type(name)) == (None,) * 3


def test_a_cut_file_is_damaged(tmp_path):
    path = tmp_path / "a.dll"
    path.write_bytes(samples.pe(exports=["a"])[:-1])
    with pytest.raises(DamagedError, match="cut short"), open_binary(str(path)) as reader:
        pe.PeFile(reader)


@pytest.mark.parametrize("padding", [0, 24])
def test_fat_binaries_give_the_targets_of_each_container(tmp_path, padding):
    expected = [{"sm_86", "compute_90"}, set(), {"sm_90a", "sm_100f"}]
    data = samples.fatbin(*expected, padding=padding)
    (tmp_path / "f").write_bytes(data)
    with open_binary(str(tmp_path / "f")) as reader:
        assert list(fatbin.containers(reader, Span(0, len(data)))) == expected


def test_text_is_found_across_chunks(tmp_path):
    (tmp_path / "f").write_bytes(bytes(2**20 - 3) + b"needle" + bytes(9))
    with open_binary(str(tmp_path / "f")) as reader:
        assert reader.contains(Span(0, 2**21), b"needle")
        assert not reader.contains(Span(0, 2**20), b"needle")


def test_names_cannot_multiply_a_table():
    with pytest.raises(BinaryError):
        names_at(b"x" * 100_000 + b"\0", [0] * 100_000)


def test_ld_cache_keeps_the_order_of_paths(tmp_path):
    rows = struct.pack("<iII12x", 3, 96, 104) + struct.pack("<iII12x", 3, 96, 107)
    header = b"glibc-ld.so.cache1.1" + struct.pack("<I24x", 2)
    (tmp_path / "cache").write_bytes(b"old format." + header + rows + b"liba.so\0/b\0/a\0")
    with open_binary(str(tmp_path / "cache")) as reader:
        assert read_ld_cache(reader) == {"liba.so": ["/b", "/a"]}


@pytest.mark.lab
def test_real_windows_wheels_agree_with_pefile():
    import lab

    if tool := lab.missing_tool("windows"):
        pytest.skip(f"needs {tool}")
    prefix = lab.environment("win-healthy").prefix
    for path in (*prefix.rglob("*.dll"), *prefix.rglob("*.pyd")):
        oracles.assert_pe_agrees(path)


@pytest.mark.lab
@needs_elf_compiler
def test_real_linux_wheels_agree_with_pyelftools():
    import lab

    for path in lab.environment("lin-healthy").site_packages.rglob("*.so*"):
        oracles.assert_elf_agrees(path)


@pytest.mark.lab
@needs_elf_compiler
@pytest.mark.skipif(not shutil.which("cuobjdump"), reason="needs cuobjdump")
@pytest.mark.parametrize("name", ["xformers/_C.so", "torch/lib/libtorch_cuda.so"])
def test_real_gpu_code_agrees_with_cuobjdump(name):
    import lab

    oracles.assert_gpu_code_agrees(lab.environment("lin-healthy").site_packages / name, "cuobjdump")
