"""Lets any interpreter run the checkout's torchmend, with nothing installed into it."""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path

from lab import store, tools
from lab.recipe import CHECKOUT, DEFAULT_PYTHON, read_toml

_VERSION_TABLES = ("torch.toml", "companions.toml", "triton_windows.toml", "known_bugs.toml")


def windows_python() -> Path:
    """A Windows interpreter that is neither a patient nor the base of one."""
    return tools.conda_packages("doctor", f"python={DEFAULT_PYTHON['windows']}") / "python.exe"


def bootstrap(convert: Callable[[Path], str]) -> str:
    """Code for `python -c`. PYTHONPATH would not do: torchmend would take it for the patient's."""
    folders = [convert(CHECKOUT / "src"), convert(_dependencies())]
    return (
        f"import runpy, sys; sys.path[:1] = {folders!a} + [p for p in sys.path[:1] if p]; "
        "runpy.run_module('torchmend', run_name='__main__', alter_sys=True)"
    )


def without_tables() -> dict[str, str]:
    """Variables under which torchmend has no version tables, and so only the files to go by."""

    def build(folder: Path) -> None:
        for name in _VERSION_TABLES:
            store.replace_text(folder / name, "")

    folder = store.cached("empty-tables", " ".join(_VERSION_TABLES), build)
    # Under Wine a path without a drive means the current one, which holds the lab.
    return {"TORCHMEND_TABLES": str(folder)}


def _dependencies() -> Path:
    wanted = read_toml(CHECKOUT / "pyproject.toml")["project"]["dependencies"]

    def build(folder: Path) -> None:
        # They are pure Python, and the oldest Python on Windows needs the most of them.
        target = ["--target", folder, "--python-platform", "windows", "--python-version", "3.10"]
        tools.call("uv", "pip", "install", "-p", sys.executable, *target, *wanted)

    # A folder for each list, or two checkouts would rebuild it under each other's runs.
    listed = " ".join(wanted)
    return store.cached(f"doctor-dependencies-{zlib.crc32(listed.encode()):08x}", listed, build)
