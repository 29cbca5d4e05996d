"""The folders that Triton and Inductor compile in and load from."""

import getpass
import os
import re
from dataclasses import replace

from torchmend.model.toolchain import WindowsTools, WorkFolder
from torchmend.observe.compilers.search import Search
from torchmend.observe.compilers.windows import MAX_PATH
from torchmend.system.folders import forbids_programs, write_problem

_KEY_FOLDER = 1 + 52  # a SHA-256 in base 32
_DRAFT_FOLDER = len("/tmp.pid_12345_") + 36  # ends in a UUID
_SHORTENED_DRAFT_FOLDER = len("/tmp.") + 8


def work_folders(search: Search, windows: WindowsTools | None) -> tuple[WorkFolder, ...]:
    variables = search.variables
    temp = _temp_folder(search)
    chosen = variables.get("TRITON_CACHE_DIR", "").strip()
    home = variables.get("TRITON_HOME") or _home(search)
    triton = chosen or os.path.join(home, ".triton", "cache")
    inductor = variables.get("TORCHINDUCTOR_CACHE_DIR") or os.path.join(
        temp, "torchinductor_" + re.sub(r'[\\/:*?"<>|]', "_", _user())
    )
    caches = [
        WorkFolder("triton", triton, "TRITON_CACHE_DIR", _problem(triton)),
        WorkFolder("inductor", inductor, "TORCHINDUCTOR_CACHE_DIR", _problem(inductor)),
    ]
    if windows and windows.long_paths is False:
        # Under Inductor, Triton caches in a folder of Inductor's unless it is told otherwise.
        nested = None if chosen else _name_room(search, os.path.join(inductor, "triton", "0"))
        rooms = (_name_room(search, triton), nested)
        caches = [replace(cache, name_room=room) for cache, room in zip(caches, rooms, strict=True)]
    return (*caches, WorkFolder("temp", temp, "TMP" if windows else "TMPDIR"))


def _problem(folder: str) -> str | None:
    if forbids_programs(folder):
        return "is on a volume mounted noexec, so nothing can be loaded from it"
    return write_problem(folder)


def _name_room(search: Search, cache: str) -> int | None:
    source = search.triton_source("cache.py")
    if not source or "normalize_path" in source:  # that one lifts the limit with \\?\
        return None
    draft = _SHORTENED_DRAFT_FOLDER if "uuid4())[:8]" in source else _DRAFT_FOLDER
    return MAX_PATH - len(os.path.abspath(cache)) - _KEY_FOLDER - draft - 1


def _temp_folder(search: Search) -> str:
    """The choice of `tempfile.gettempdir`, which would write a file to make it."""
    named = filter(None, map(search.variables.get, ("TMPDIR", "TEMP", "TMP")))
    if search.on_windows:
        usual = [os.path.join(_home(search), "AppData", "Local", "Temp")]
    else:
        usual = ["/tmp", "/var/tmp"]
    usable = (path for path in [*named, *usual] if os.path.isdir(path) and not write_problem(path))
    return os.path.abspath(next(usable, os.curdir))


def _home(search: Search) -> str:
    variable = "USERPROFILE" if search.on_windows else "HOME"
    return search.variables.get(variable) or os.path.expanduser("~")


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError, ImportError):  # a container's user may have no name
        return "unknown"
