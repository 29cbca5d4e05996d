"""The outside programs that the lab builds with."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from lab import store

ON_WINDOWS = sys.platform == "win32"
MINGW = "x86_64-w64-mingw32-gcc"


def find(name: str) -> str | None:
    # Debian keeps the real Wine programs off PATH, behind wrappers that change their options.
    folders = [str(Path(sys.executable).parent), "/usr/lib/wine", os.environ.get("PATH", "")]
    names = [f"{name}64", name] if name.startswith("wine") else [name]
    paths = (shutil.which(each, path=os.pathsep.join(folders)) for each in names)
    return next(filter(None, paths), None)


def require(name: str) -> str:
    path = find(name)
    if path is None:
        raise store.LabError(f"the lab needs {name}, which is not installed")
    return path


def missing_tool(platform: str) -> str | None:
    """What this machine lacks to build and run `platform`'s environments, if anything."""
    if platform == "linux":
        if sys.platform != "linux":
            return "Linux"
        needed = ["uv"]
    else:
        needed = ["uv", "micromamba", *([] if ON_WINDOWS else ["wine", "wineserver", MINGW])]
    return next((name for name in needed if find(name) is None), None)


def call(name: str, *args: str | Path) -> str:
    command = [require(name), *map(str, args)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise store.LabError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def conda_packages(name: str, *specs: str) -> Path:
    """A folder with conda-forge's Windows packages `specs` in it."""

    def build(folder: Path) -> None:
        options = ["--platform", "win-64", "--override-channels", "-c", "conda-forge"]
        call("micromamba", "create", "-y", "-q", "-p", folder, *options, *specs)
        # Without this the folder would count as a conda environment of the user's.
        shutil.rmtree(folder / "conda-meta")
        if not ON_WINDOWS:
            # Pure packages land in Linux's layout, and under Wine `lib` hides `Lib`.
            for stray in ("lib", "bin"):
                shutil.rmtree(folder / stray, ignore_errors=True)

    return store.cached(name, " ".join(specs), build)
