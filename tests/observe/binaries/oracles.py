"""Our readers against pefile, pyelftools and cuobjdump."""

import re
import subprocess

import pefile
from elftools.elf.elffile import ELFFile

from torchmend.observe.binaries import fatbin
from torchmend.observe.binaries.elf import ElfFile
from torchmend.observe.binaries.pe import PeFile
from torchmend.observe.binaries.reader import open_binary


def assert_pe_agrees(path):
    pefile.MAX_SYMBOL_NAME_LENGTH = pefile.MAX_IMPORT_NAME_LENGTH = 8192
    pefile.MAX_IMPORT_SYMBOLS = 1_000_000
    theirs = pefile.PE(str(path), fast_load=True, max_symbol_exports=1_000_000)
    theirs.parse_data_directories(directories=[0, 1, 2, 13])
    imports = {}
    for entry in getattr(theirs, "DIRECTORY_ENTRY_IMPORT", ()):
        symbols = {b"#%d" % s.ordinal if s.import_by_ordinal else s.name for s in entry.imports}
        imports.setdefault(entry.dll.decode().lower(), set()).update(symbols)
    delayed = getattr(theirs, "DIRECTORY_ENTRY_DELAY_IMPORT", ())
    exports = getattr(getattr(theirs, "DIRECTORY_ENTRY_EXPORT", None), "symbols", ())
    version = None
    for fixed in getattr(theirs, "VS_FIXEDFILEINFO", ())[:1]:
        parts = (*divmod(fixed.FileVersionMS, 65536), *divmod(fixed.FileVersionLS, 65536))
        version = ".".join(map(str, parts))
    header = theirs.OPTIONAL_HEADER
    theirs.close()
    with open_binary(str(path)) as reader:
        ours = PeFile(reader)
        assert {name: set(ours.imports(name)) for name in ours.libraries()} == imports
        assert ours.delayed_libraries() == tuple(entry.dll.decode().lower() for entry in delayed)
        assert set(ours.exports()) == {symbol.name for symbol in exports if symbol.name}
        assert set(ours.ordinals()) == {b"#%d" % symbol.ordinal for symbol in exports}
        assert ours.forwarders() == {s.name: s.forwarder for s in exports if s.name and s.forwarder}
        assert ours.linker == (header.MajorLinkerVersion, header.MinorLinkerVersion)
        assert ours.version() == version


def assert_elf_agrees(path):
    with open(path, "rb") as stream, open_binary(str(path)) as reader:
        theirs, ours = ELFFile(stream), ElfFile(reader)
        tags = list(theirs.get_section_by_name(".dynamic").iter_tags())
        assert ours.libraries() == tuple(tag.needed for tag in tags if hasattr(tag, "needed"))
        for name in ("soname", "rpath", "runpath"):
            values = (getattr(tag, name) for tag in tags if hasattr(tag, name))
            assert getattr(ours, name)() == next(values, None)
        defined = theirs.get_section_by_name(".gnu.version_d")
        rows = defined.iter_versions() if defined else ()
        assert ours.versions() == [next(names).name for _, names in rows]
        symbols = list(enumerate(theirs.get_section_by_name(".dynsym").iter_symbols()))[1:]
        exports = [s.name.encode() for _, s in symbols if s["st_shndx"] != "SHN_UNDEF"]
        assert ours.exports() == exports
        if theirs.get_section_by_name(".gnu.hash"):
            sample = [s for _, s in symbols[:: len(symbols) // 2000 + 1]]
            is_global = {s.name.encode() for s in sample if s["st_info"]["bind"] != "STB_LOCAL"}
            asked = is_global | {name + b"x" for name in is_global}
            assert ours.looked_up(asked) == asked & set(exports)
        assert [(name, weak, n and (n.library, n.version)) for name, weak, n in ours.imports()] == [
            (s.name.encode(), s["st_info"]["bind"] == "STB_WEAK", _need(theirs, index))
            for index, s in symbols
            if s["st_shndx"] == "SHN_UNDEF"
        ]


def _need(file, index):
    needs = file.get_section_by_name(".gnu.version_r")
    number = needs and file.get_section_by_name(".gnu.version").get_symbol(index)["ndx"]
    found = needs.get_version(number) if isinstance(number, int) else None
    return found and (found[0].name, found[1].name)


def assert_gpu_code_agrees(path, cuobjdump):
    with open_binary(str(path)) as reader:
        file = PeFile(reader) if reader.read(0, 2) == b"MZ" else ElfFile(reader)
        ours = set().union(*fatbin.containers(reader, file.section(fatbin.SECTION)))
    theirs = set()
    for kind, option in (("sm", "--list-elf"), ("compute", "--list-ptx")):
        listing = subprocess.run([cuobjdump, option, path], capture_output=True, text=True).stdout
        theirs |= {f"{kind}_{number}" for number in re.findall(r"\.sm_(\d+[af]?)\.", listing)}
    assert ours == theirs
