"""The lab's cache folder: things are built once, under a lock, and copied by hard links."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs
from filelock import FileLock


class LabError(Exception):
    """The lab could not build or run something."""


def root() -> Path:
    chosen = os.environ.get("TORCHMEND_LAB")
    return Path(chosen).resolve() if chosen else platformdirs.user_cache_path("torchmend-lab")


def lock(name: str) -> FileLock:
    return FileLock(_state_folder() / f"{name}.lock")


def cached(name: str, fingerprint: str, build: Callable[[Path], object]) -> Path:
    """The folder `name`, which `build` fills unless it is complete and up to date.

    Environments hold their own path, so they are built in place. The stamp, written last, is
    what makes one count: an interrupted build has none and is done again.
    """
    folder = root() / name
    stamp = _state_folder() / f"{name}.done"
    with lock(name):
        if not (folder.is_dir() and stamp.is_file() and stamp.read_text() == fingerprint):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            stamp.write_text(fingerprint)
    return folder


def empty_folder() -> Path:
    """A working folder in which nothing can be imported by accident."""
    folder = _state_folder() / "empty"
    folder.mkdir(exist_ok=True)
    return folder


def link_tree(source: Path, destination: Path) -> None:
    if sys.platform == "linux" and not destination.exists():
        destination.mkdir(parents=True)
        # Several times as fast, but it cannot cross to another volume.
        if (
            subprocess.run(
                ["cp", "-al", f"{source}/.", destination], capture_output=True
            ).returncode
            == 0
        ):
            return
        shutil.rmtree(destination)
    shutil.copytree(source, destination, symlinks=True, copy_function=link, dirs_exist_ok=True)


def link(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(source, destination)
    except FileNotFoundError:
        pass  # a temporary file of an interpreter that is writing its bytecode
    except OSError:
        shutil.copy2(source, destination)  # another volume


def replace_text(path: Path, text: str) -> None:
    """Write a new file: the old one may be a hard link into uv's cache."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text, encoding="utf-8")


def _state_folder() -> Path:
    folder = root() / ".state"
    folder.mkdir(parents=True, exist_ok=True)
    return folder
