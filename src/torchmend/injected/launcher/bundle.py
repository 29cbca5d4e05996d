"""The files that carry the launcher into a Python that has no torchmend."""

from __future__ import annotations

import atexit
import functools
import hashlib
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from importlib import resources
from pathlib import Path

from . import PACKAGE_NAME, PTH_NAME, SERIES_PREFIX
from .interfaces import INTERFACES

_ATTACH = f"import {PACKAGE_NAME}.hook; {PACKAGE_NAME}.hook.attach()"

_PTH = f"""\
# Written by torchmend (format 1): Triton runs without a C compiler. `torchmend undo` removes it.
{SERIES_PREFIX}{" ".join(INTERFACES)}
{_ATTACH}
"""

# Any Python that the program starts reads this, however old.
_SITECUSTOMIZE = f"""\
# Written by torchmend: Triton runs without a C compiler.
import os
import sys
from importlib.machinery import PathFinder


def run_the_sitecustomize_that_this_one_hides():
    folders = [os.path.abspath(folder) for folder in sys.path]
    here = os.path.dirname(os.path.abspath(__file__))
    later = [folder for folder in folders[folders.index(here) :] if folder != here]
    spec = PathFinder.find_spec(__name__, later)
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        sys.modules[__name__] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


if sys.version_info >= (3, 9):
    {_ATTACH}
run_the_sitecustomize_that_this_one_hides()
"""


def startup_files() -> dict[str, bytes]:
    """What to put in site-packages to turn the launcher on for good; the switch comes last."""
    return {**_package_files(), PTH_NAME: _PTH.encode()}


def child_environment(folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Write the hook below `folder`, and give the variables that make a child Python load it.

    A Python that ignores PYTHONPATH does not: an embedded one, or one run with -I, -E or -S.
    """
    files = {**_package_files(), "sitecustomize.py": _SITECUSTOMIZE.encode()}
    # Named by content, so that two versions of torchmend can share `folder`.
    root = folder.absolute() / hashlib.sha256(repr(files).encode()).hexdigest()[:12]
    for name, content in files.items():
        _write_once(root / name, content)
    others = environ.get("PYTHONPATH")
    return {"PYTHONPATH": f"{root}{os.pathsep}{others}" if others else str(root)}


@functools.cache
def reach_children() -> None:
    """Make every Python that this process starts from now on load the hook."""
    folder = Path(tempfile.mkdtemp(prefix="torchmend-"))
    atexit.register(_remove, folder, os.getpid())
    os.environ.update(child_environment(folder, os.environ))
    # Inductor replaces its workers' PYTHONPATH by our sys.path. The first entry is the program's.
    sys.path.insert(1, os.environ["PYTHONPATH"].partition(os.pathsep)[0])


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child runs its parent's exit handlers too
        shutil.rmtree(folder, ignore_errors=True)


def _package_files() -> dict[str, bytes]:
    entries = resources.files(__name__.rpartition(".")[0]).iterdir()
    return {
        f"{PACKAGE_NAME}/{entry.name}": entry.read_bytes()
        for entry in sorted(entries, key=lambda entry: entry.name)
        if entry.name.endswith(".py")
    }


def _write_once(path: Path, content: bytes) -> None:
    """Another run may be reading the file, so it appears whole or not at all."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}.tmp")
        partial.write_bytes(content)
        partial.replace(path)
