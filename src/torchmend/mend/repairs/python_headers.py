"""Gives a Windows Python that lacks them the `include` and `libs` that Triton compiles against."""

import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from torchmend.index.settings import Settings, load_settings
from torchmend.mend.repairs.plan import RepairPlan, base_holding
from torchmend.mend.transaction.paths import below, is_safe, relative_to
from torchmend.mend.transaction.transaction import Transaction
from torchmend.model.environment import Interpreter
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Progress
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import series
from torchmend.observe.binaries.pe import machine_type
from torchmend.system import disk
from torchmend.system.files import FileView

# CPython's own files, not those that packages have added to the two folders.
_WANTED = re.compile(r"include/((cpython|internal)/.+|[^/]+)\.h|libs/python\w*\.lib", re.IGNORECASE)
_Files = dict[str, bytes]  # by path, such as "include/Python.h"


def plan_python_headers(snapshot: Snapshot) -> RepairPlan:
    python = snapshot.interpreter
    home, minor = python.base_prefix or python.prefix or "", series(python.version)
    summary = f"Add the include and libs folders of Python {minor} to {home}"
    if obstacle := _obstacle(snapshot, home):
        return RepairPlan(summary, obstacle=obstacle)
    donor = next((folder for folder in _other_pythons() if _can_donate(folder, python)), None)

    def stage(to: Transaction, settings: Settings | None, progress: Progress | None) -> None:
        files = _read_folder(donor) if donor else _download(python, home, settings, progress)
        _add_what_is_lacking(files, home, minor, to)

    origin = donor or "Python's official package on NuGet (about 14 MB)"
    note = f"The files come from {origin}."
    return RepairPlan(summary, stage, None, base_holding(snapshot, home), (note,))


def _obstacle(snapshot: Snapshot, home: str) -> str | None:
    minor = series(snapshot.interpreter.version)
    if os.path.isdir(os.path.join(home, "conda-meta")):
        return "This Python belongs to conda. Run: conda install --force-reinstall python"
    if snapshot.platform != "windows":
        return (
            f"Install the headers as administrator: the package python{minor}-dev on Debian and "
            f"Ubuntu, python{minor}-devel on Fedora."
        )
    return None if minor else "The files do not show which version of Python this is."


def _other_pythons() -> Iterator[str]:
    """The folders in which a full Python usually is: then nothing needs to be downloaded."""
    yield sys.base_prefix
    yield from filter(os.path.isabs, os.get_exec_path())
    homes = [("LOCALAPPDATA", "Programs/Python"), ("LOCALAPPDATA", "Python")]
    for variable, folder in (*homes, ("APPDATA", "uv/python"), ("PROGRAMFILES", "")):
        if root := os.environ.get(variable):
            parent = below(root, folder)
            names = (name for name in FileView().entries(parent) if "python" in name.lower())
            yield from (os.path.join(parent, name) for name in names)


def _can_donate(folder: str, python: Interpreter) -> bool:
    view, home = FileView(), python.base_prefix or python.prefix or ""
    return (
        relative_to(home, folder) is None
        and _series_in(folder) == series(python.version)
        and view.find(folder, "include", "pyconfig.h") is not None
        and view.find(folder, "libs", _import_library(python)) is not None
        and python.architecture in (None, machine_type(os.path.join(folder, "python.exe")))
    )


def _series_in(home: str) -> str | None:
    view = FileView()
    if not view.find(home, "include", "Python.h"):
        return None
    text = view.read_text(view.find(home, "include", "patchlevel.h") or "") or ""
    stated = re.search(r'#define\s+PY_VERSION\s+"([^"]+)"', text)
    return series(stated[1]) if stated else None


def _import_library(python: Interpreter) -> str:
    digits = (series(python.version) or "").replace(".", "")
    return f"python{digits}{'t' if python.free_threaded else ''}.lib"


def _read_folder(home: str) -> _Files:
    folders = filter(None, (FileView().find(home, name) for name in ("include", "libs")))
    files = (file for folder in folders for file, _ in disk.files_below(folder))
    paths = {_lower_top(relative_to(home, file) or ""): file for file in files}
    return {
        path: Path(file).read_bytes() for path, file in paths.items() if _WANTED.fullmatch(path)
    }


def _lower_top(path: str) -> str:
    top, _, rest = path.partition("/")
    return f"{top.lower()}/{rest}"


def _download(
    python: Interpreter, home: str, settings: Settings | None, progress: Progress | None
) -> _Files:
    from torchmend.index.nuget import fetch_python

    try:
        files = _read_package(fetch_python(python, settings or load_settings(python), progress))
        if not files.keys() >= {"include/Python.h", f"libs/{_import_library(python)}"}:
            raise TorchmendError("the package lacks them")
    except (TorchmendError, zipfile.BadZipFile, zlib.error) as error:
        raise TorchmendError(
            f"Python's headers are not to be had: {error}\nInstall Python {series(python.version)} "
            f"from python.org and run `torchmend fix` again, or copy the include and libs folders "
            f"of such a Python into {home}."
        ) from None
    return files


def _read_package(path: Path) -> _Files:
    files = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if "\\" in name or not is_safe(name.removesuffix("/")):
                raise TorchmendError(f"{name!r} in {path.name} is not safe to write")
            inner = _lower_top(name.removeprefix("tools/"))
            if name.startswith("tools/") and _WANTED.fullmatch(inner):
                files[inner] = archive.read(name)
    return files


def _add_what_is_lacking(
    files: _Files, home: str, minor: str | None, transaction: Transaction
) -> None:
    """Headers of this Python that are there stay; another Python's are moved aside."""
    view, foreign_headers = FileView(), _series_in(home) != minor
    for path, data in files.items():
        top, _, rest = path.partition("/")
        if not view.find(home, *path.split("/")) or (top == "include" and foreign_headers):
            folder = view.find(home, top) or os.path.join(home, top)
            transaction.add_file(below(folder, rest), data)
