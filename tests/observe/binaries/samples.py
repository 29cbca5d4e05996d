"""Small real binaries for tests: PE files written by hand, ELF files built by the C compiler."""

import shutil
import struct
import subprocess
import sys

import pytest

needs_elf_compiler = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("gcc"), reason="needs Linux and gcc"
)
_ALIGNMENT = 0x1000


class _Section:
    """The bytes of the first section, handing out the address of whatever is added."""

    def __init__(self):
        self.data = bytearray(8)

    def add(self, data):
        self.data += bytes(-len(self.data) % 8)
        self.data += data
        return _ALIGNMENT + len(self.data) - len(data)

    def text(self, name, hint=b""):
        return self.add(hint + name.encode() + b"\0")

    def array(self, kind, values):
        return self.add(struct.pack(f"<{len(values)}{kind}", *values))


def pe(
    imports=None,
    exports=(),
    *,
    delayed=(),
    forwarders=None,
    version=None,
    linker=(14, 29),
    machine=0x8664,
    strings=(),
    gpu_code=b"",
):
    """A 64-bit DLL. `imports` maps each library to names, or to ordinals."""
    section, directories = _Section(), [(0, 0)] * 16
    for text in strings:
        section.text(text)
    if exports or forwarders:
        directories[0] = _export_directory(section, dict.fromkeys(exports) | (forwarders or {}))
    rows = []
    for library, symbols in (imports or {}).items():
        thunks = _thunks(section, symbols)
        rows.append(struct.pack("<I8xII", thunks, section.text(library), thunks))
    if rows:
        directories[1] = (section.add(b"".join(rows) + bytes(20)), 20 * len(rows) + 20)
    rows = []
    for library in delayed:
        thunks = _thunks(section, ["later"])
        rows.append(struct.pack("<5I12x", 1, section.text(library), thunks, thunks, thunks))
    if rows:
        directories[13] = (section.add(b"".join(rows) + bytes(32)), 32 * len(rows) + 32)
    if version:
        directories[2] = _version_resource(section, version)
    sections = {b".rdata": bytes(section.data)} | ({b".nv_fatb": gpu_code} if gpu_code else {})
    return _image(sections, directories, linker, machine)


def _thunks(section, symbols):
    entries = [1 << 63 | s if isinstance(s, int) else section.text(s, b"\0\0") for s in symbols]
    return section.array("Q", [*entries, 0])


def _export_directory(section, targets):
    start = section.add(bytes(40))
    names = sorted(targets)
    addresses = [section.text(targets[name]) if targets[name] else _ALIGNMENT for name in names]
    tables = (
        section.array("I", addresses),
        section.array("I", [section.text(name) for name in names]),
        section.array("H", range(len(names))),
    )
    header = (section.text("x.dll"), 1, len(names), len(names), *tables)
    struct.pack_into("<12x7I", section.data, start - _ALIGNMENT, *header)
    return start, _ALIGNMENT + len(section.data) - start


def _version_resource(section, version):
    major, minor, build, revision = map(int, version.split("."))
    fixed = struct.pack("<II4H36x", 0xFEEF04BD, 0x10000, minor, major, revision, build)
    key = "VS_VERSION_INFO\0\0".encode("utf-16-le")
    data = section.add(struct.pack("<3H", 92, 52, 0) + key + fixed)
    levels = [(16, 1 << 31 | 24), (1, 1 << 31 | 48), (1033, 72)]
    tree = b"".join(struct.pack("<14xHII", 1, *level) for level in levels)
    return section.add(tree + struct.pack("<II8x", data, 92)), 88


def _image(sections, directories, linker, machine):
    table, body = b"", b""
    for name, data in sections.items():
        at, padded = _ALIGNMENT + len(body), data + bytes(-len(data) % _ALIGNMENT)
        table += struct.pack("<8s4I12xI", name, len(data), at, len(padded), at, 0xC0000040)
        body += padded
    headers = b"MZ".ljust(60, b"\0") + struct.pack("<I", 128) + bytes(64)
    headers += struct.pack("<4sHH12xHH", b"PE\0\0", machine, len(sections), 240, 0x2022)
    headers += struct.pack("<HBB20xQII", 0x20B, *linker, 0x180000000, _ALIGNMENT, _ALIGNMENT)
    headers += struct.pack("<H6xH6xII4xH38xI", 6, 6, _ALIGNMENT + len(body), _ALIGNMENT, 3, 16)
    headers += b"".join(struct.pack("<II", *directory) for directory in directories)
    return (headers + table).ljust(_ALIGNMENT, b"\0") + body


def elf(
    path,
    exports=(),
    imports=(),
    *,
    weak=(),
    links=(),
    version=None,
    rpath=None,
    runpath=None,
    strings=(),
    gpu_code=b"",
):
    """Build a shared library at `path`, linked against the files `links`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [f"void {name}(void) {{}}" for name in exports]
    lines += [f"void {name}(void);" for name in imports]
    lines += [f"__attribute__((weak)) void {name}(void);" for name in weak]
    calls = "".join(f"{name}();" for name in (*imports, *weak))
    lines.append(f"__attribute__((used)) static void use(void) {{{calls}}}")
    lines += [f'const char text{n}[] = "{text}";' for n, text in enumerate(strings)]
    if gpu_code:
        listed = ",".join(map(str, gpu_code))
        lines.append(f'__attribute__((section(".nv_fatbin"))) const char gpu[] = {{{listed}}};')
    flags = [f"-Wl,-soname,{path.name}", "-Wl,--no-as-needed", *map(str, links)]
    if rpath or runpath:
        tags = "enable" if runpath else "disable"
        flags.append(f"-Wl,--{tags}-new-dtags,-rpath,{rpath or runpath}")
    script = path.with_suffix(".map")
    if version:
        script.write_text(f"{version} {{ global: *; }};")
        flags.append(f"-Wl,--version-script={script}")
    path.unlink(missing_ok=True)
    command = ["gcc", "-shared", "-fPIC", "-nostdlib", "-xc", "-", "-xnone", *flags, "-o", path]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)
    script.unlink(missing_ok=True)
    return path


def fatbin(*containers, padding=0):
    """Each container is a list of targets, such as ["sm_86", "sm_90a", "compute_90"]."""
    data = b""
    for targets in containers:
        entries = b""
        for target in targets:
            kind, _, number = target.partition("_")
            flags = {"a": 0x100000, "f": 0x200000}.get(number[-1], 0)
            fields = (2 if kind == "sm" else 1, 0x101, 64, 8, int(number.rstrip("af")), flags)
            entries += struct.pack("<HHIQ12xI8xQ16x", *fields) + b"payload."
        data += struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries + bytes(padding)
    return data
