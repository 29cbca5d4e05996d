"""The source code to build: a folder, a source archive or a git repository."""

import os
import re
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

from torchmend.knowledge.tables import tomllib  # type: ignore[attr-defined]
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.record import record
from torchmend.model.text import decode
from torchmend.model.versions import normalize_name
from torchmend.system import log

MAX_UNPACKED_BYTES = 4 << 30
_GIT_URL = re.compile(
    r"(?:git\+)?(?P<url>(?:https?|ssh|git|file)://[^/]*/[^@\s]+|git@[\w.-]+:[^@\s]+)"
    r"(?:@(?P<revision>\w[\w./+-]*))?"
)
_NAME_IN = {
    "PKG-INFO": r"^Name: *([\w.-]+)",
    "setup.cfg": r"^name *= *([\w.-]+)",
    "setup.py": r"""(?:^PACKAGE_NAME|\bsetup\(\s*name)\s*=\s*["']([\w.-]+)["']""",
}


@record
class SourceTree:
    """Until a repository is cloned, only its name is known."""

    name: str
    folder: Path | None = None
    git_url: str | None = None
    revision: str | None = None
    has_cuda: bool = True
    requires: tuple[str, ...] = ("setuptools",)
    backend: str = "setuptools.build_meta:__legacy__"
    backend_path: tuple[str, ...] = ()


def open_source(text: str, scratch: Path) -> SourceTree:
    """Read a folder, unpack an archive below `scratch`, or note a repository's address."""
    path = Path(text)
    if text and os.path.isdir(path):
        return _read_project(path.absolute())
    if os.path.isfile(path):
        return _read_project(_unpack(path, scratch / "src"))
    address = _GIT_URL.fullmatch(text)
    if not address or address["url"].endswith((".gz", ".zip", ".whl")):
        raise InputError(f"{text!r} is not a folder, a source archive on disk or a git URL.")
    name = PurePosixPath(address["url"]).name.removesuffix(".git")
    return SourceTree(normalize_name(name), git_url=address["url"], revision=address["revision"])


def clone(source: SourceTree, scratch: Path) -> SourceTree:
    git = shutil.which("git")
    if not git:
        raise TorchmendError("git is not installed. Download the source and build its folder.")
    folder = scratch / "src"
    folder.mkdir()
    for arguments in (
        ["init", "--quiet"],
        ["remote", "add", "origin", source.git_url or ""],
        ["fetch", "--quiet", "--depth=1", "origin", source.revision or "HEAD"],
        ["checkout", "--quiet", "FETCH_HEAD"],
        ["submodule", "--quiet", "update", "--init", "--recursive", "--depth=1"],
    ):
        command = [git, "-c", "core.longpaths=true", *arguments]
        log.debug("running %s", command)
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if done.returncode:
            said = done.stderr.decode("utf-8", "replace").strip()
            raise TorchmendError(f"git could not get {source.name}: {said}")
    return _read_project(folder, source.name)


def _read_project(folder: Path, default_name: str | None = None) -> SourceTree:
    if not (folder / "pyproject.toml").is_file() and not (folder / "setup.py").is_file():
        raise InputError(f"{default_name or folder} has neither pyproject.toml nor setup.py.")
    try:
        project = tomllib.loads(_text(folder / "pyproject.toml"))
        system = project.get("build-system", {})
        stated = project.get("project", {}).get("name")
        return SourceTree(
            normalize_name(stated or _name_in_files(folder) or default_name or folder.name),
            folder,
            has_cuda=next(folder.rglob("*.cu"), None) is not None,
            requires=tuple(map(str, system.get("requires", SourceTree.requires))),
            backend=str(system.get("build-backend", SourceTree.backend)),
            backend_path=tuple(map(str, system.get("backend-path", ()))),
        )
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(f"The pyproject.toml in {folder} cannot be read: {error}") from None


def _name_in_files(folder: Path) -> str | None:
    found = (re.search(pattern, _text(folder / name), re.M) for name, pattern in _NAME_IN.items())
    return next((match[1] for match in found if match), None)


def _text(path: Path) -> str:
    return (decode(path.read_bytes()) or "") if path.is_file() else ""


def _unpack(archive: Path, folder: Path) -> Path:
    if archive.suffix == ".whl":
        raise InputError(f"{archive.name} is built already; `torchmend install` installs it.")
    folder.mkdir()
    try:
        (_unzip if zipfile.is_zipfile(archive) else _untar)(archive, folder)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError):
        raise InputError(f"{archive} is not a whole and safe .tar.gz or .zip archive.") from None
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as opened:
        _check_size(archive, sum(member.file_size for member in opened.infolist()))
        opened.extractall(folder)


def _untar(archive: Path, folder: Path) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise InputError("This Python cannot unpack a tar file safely; build its unpacked folder.")
    with tarfile.open(archive) as opened:
        total = 0
        for member in opened:
            total += member.size
            _check_size(archive, total)
            opened.extract(member, folder, filter="data")


def _check_size(archive: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{archive} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB.")
