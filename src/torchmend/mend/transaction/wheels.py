"""Checks a wheel and unpacks it into the staging area, with its scripts and its RECORD."""

import base64
import io
import os
import posixpath
import warnings
import zipfile
import zlib
from collections.abc import Iterable
from configparser import Error as EntryPointsError
from typing import BinaryIO, Literal

from installer import install
from installer.destinations import WheelDestination
from installer.exceptions import InstallerError
from installer.records import Hash, InvalidRecordEntry, RecordEntry
from installer.scripts import Script
from installer.sources import WheelFile
from installer.utils import Scheme, construct_record_file, fix_shebang, parse_metadata_file

from torchmend.mend.transaction.layout import Layout
from torchmend.mend.transaction.paths import is_safe, key
from torchmend.mend.transaction.staging import Tree, require_space
from torchmend.model.errors import TorchmendError
from torchmend.model.record import record
from torchmend.model.versions import normalize_name
from torchmend.observe.environment.journal import STORE_NAME
from torchmend.observe.site import parse_record

_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(InstallerError, InvalidRecordEntry, EntryPointsError, AssertionError, KeyError, ValueError),
)


@record
class StagedWheel:
    name: str
    version: str
    tree: Tree


def unpack(
    path: str, tree: Tree, layout: Layout, metadata: dict[str, bytes], trusted: bool
) -> StagedWheel:
    """`metadata` are further files for the .dist-info. `trusted` skips the RECORD's hashes."""
    filename = os.path.basename(path)
    try:
        with zipfile.ZipFile(path) as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about bytecode in the wheel, which is left out
            wheel = WheelFile(archive)
            _check_members(archive, wheel)
            sizes = [member.file_size for member in archive.infolist()]
            require_space(os.path.dirname(tree.root), sizes, filename)
            version = parse_metadata_file(wheel.read_dist_info("METADATA"))["Version"]
            recorded = {} if trusted else _recorded_hashes(wheel)
            install(wheel, _Destination(tree, layout, wheel, recorded), metadata)
    except _UNREADABLE as error:
        why = error.args[-1] if error.args else "it is malformed"
        raise TorchmendError(f"{filename} cannot be installed: {why}.") from None
    return StagedWheel(normalize_name(wheel.distribution), version or wheel.version, tree)


def _check_members(archive: zipfile.ZipFile, wheel: WheelFile) -> None:
    for name in archive.namelist():
        if "\\" in name or name[1:2] == ":" or not is_safe(name.removesuffix("/")):
            raise ValueError(f"its file {name!r} has a path that is not safe to write")
        if name == wheel.data_dir:
            raise ValueError(f"its {name} is not a folder")


def _recorded_hashes(wheel: WheelFile) -> dict[str, str]:
    rows = parse_record(wheel.read_dist_info("RECORD"))
    return {row.path: row.digest[7:] for row in rows if row.digest.startswith("sha256=")}


def record_hash(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


class _Destination(WheelDestination):
    """Hashes each file as it is written, so that the archive is read only once."""

    def __init__(self, tree: Tree, layout: Layout, wheel: WheelFile, hashes: dict[str, str]):
        self._tree, self._layout, self._hashes = tree, layout, hashes
        self._folders = {
            "purelib": layout.site_packages,
            "platlib": layout.site_packages,
            "scripts": layout.scripts,
            "data": layout.data,
            "headers": f"{layout.headers}/{wheel.distribution}",
        }

    def write_script(
        self, name: str, module: str, attr: str, section: Literal["console", "gui"]
    ) -> RecordEntry:
        python, launcher = self._layout.executable, self._layout.launcher
        if launcher != "posix" and " " in python:
            python = f'"{python}"'
        filename, data = Script(name, module, attr, section).generate(python, launcher)
        return self._write("scripts", filename, io.BytesIO(data), executable=True)

    def write_file(
        self, scheme: Scheme, path: str | os.PathLike[str], stream: BinaryIO, is_executable: bool
    ) -> RecordEntry:
        path = os.fspath(path)
        if scheme == "scripts":
            with fix_shebang(stream, self._layout.executable) as script:
                expected = self._expected(stream) if script is stream else None
                return self._write(scheme, path, script, True, expected)
        return self._write(scheme, path, stream, is_executable, self._expected(stream))

    def finalize_installation(
        self, scheme: Scheme, record_file_path: str, records: Iterable[tuple[Scheme, RecordEntry]]
    ) -> None:
        latest = {(self._folders[kind], row.path): (kind, row) for kind, row in records}
        with construct_record_file(latest.values(), self._way_to) as record:
            self._write(scheme, record_file_path, record, executable=False)

    def _way_to(self, scheme: Scheme) -> str | None:
        way = posixpath.relpath("/" + self._folders[scheme], "/" + self._layout.site_packages)
        return None if way == "." else way + "/"

    def _expected(self, stream: BinaryIO) -> str | None:
        """The hash in the wheel's RECORD; a stream from the archive knows its member's name."""
        return self._hashes.get(getattr(stream, "name", ""))

    def _write(
        self, scheme: str, path: str, data: BinaryIO, executable: bool, expected: str | None = None
    ) -> RecordEntry:
        relative = f"{self._folders[scheme]}/{path}".removeprefix("/")
        if not is_safe(path) or key(relative).startswith(STORE_NAME):
            raise ValueError(f"its file {path!r} has a path that is not safe to write")
        digest, size = self._tree.write(relative, data, executable)
        if expected and expected.rstrip("=") not in (record_hash(digest), digest.hex()):
            raise ValueError(f"{path} does not have the hash that the wheel's RECORD gives")
        return RecordEntry(path, Hash("sha256", record_hash(digest)), size)
