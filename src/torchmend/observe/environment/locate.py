"""Decides which environment is meant."""

import glob
import json
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from torchmend.knowledge.applications import Application, Setting, applications, layouts, settings
from torchmend.model.errors import InputError
from torchmend.model.record import record

_INTERPRETERS = (
    "Scripts/python.exe",
    "python.exe",
    "bin/python",
    "bin/python3",
    "bin/python.exe",
    "bin/python3.[0-9]*[0-9t]",
)
_INTERPRETER_NAME = re.compile(r"py(thon[\d.]*[tw]?)?(\.exe|\.bat)?", re.IGNORECASE)
_PathText = str | os.PathLike[str]
_MAX_PLUGIN_DEPTH = 3
_TOOL_RECEIPTS = ("uv-receipt.toml", "pipx_metadata.json")
_UV_CACHE = re.compile(r"[\\/](archive|environments|builds)-v\d+[\\/]")


@record
class Located:
    executable: str  # absolute, with links left alone: a venv is known by its link
    because: str
    application: str | None = None
    program: str | None = None  # the application, plug-in or script that is meant, if one is named


def locate(python: _PathText | None = None, program: _PathText | None = None) -> Located:
    if program is not None:
        return _for_program(os.fspath(program), python)
    if python is not None:
        return _named(os.fspath(python))
    for found in default_candidates():
        # With conda, people activate an environment and go to the application's folder.
        here = application_around(os.getcwd())
        return replace(found, program=here[1]) if here and not in_folder(here[1], "") else found
    raise InputError(
        "No Python environment is active, in this folder or on PATH. Name one with --python; "
        "`torchmend envs` lists those that it can find."
    )


def application_around(path: str) -> tuple[Application, str] | None:
    """The application whose home is the path, or holds it as a plug-in or as its own script."""
    for application in applications():
        # The folder of a portable install holds the home beside the environment.
        inner = [os.path.join(path, os.path.basename(each)) for each in application.near]
        around = map(str, list(PurePath(path).parents)[:_MAX_PLUGIN_DEPTH])
        for folder in map(os.path.normpath, (path, *inner, *around)) if application.marker else ():
            if os.path.exists(os.path.join(folder, application.marker)):
                return application, folder
    return None


def _for_program(text: str, python: _PathText | None) -> Located:
    path = os.path.abspath(os.path.expanduser(text.strip().strip('"')))
    if not text.strip() or not os.path.exists(path):
        raise InputError(f"{text or 'The empty path'}: there is no such file or folder.")
    around, is_script = application_around(path), path.endswith((".py", ".ipynb"))
    is_plugin = os.path.isfile(os.path.join(path, "__init__.py"))
    if not (around or is_script or is_plugin):
        if python is None and (
            in_folder(path, "")
            or path.lower().endswith(".exe")
            or _INTERPRETER_NAME.fullmatch(os.path.basename(path))
        ):
            return replace(_named(path), because="named by its path")
        raise InputError(
            f"{text} is not an application that torchmend knows, a plug-in, or a script. "
            "To read a report or a package list, use --from."
        )
    if python is None:
        own = around and in_folder(around[1], f"{around[0].name}'s own")
        active = _active("VIRTUAL_ENV") or _active("CONDA_PREFIX")
        beside = None if active else in_folder(os.path.dirname(path), "found beside the program")
        if found := own or beside:
            return replace(found, program=path)
    return replace(locate(python), program=path)


def default_candidates() -> Iterator[Located]:
    """In order of preference. The environment that uvx or pipx made for us is never one."""
    return (found for found in _candidates() if found and not _is_tool(found.executable))


def in_folder(folder: str, because: str) -> Located | None:
    """The environment that a folder is, or holds as an application's."""
    if executable := _interpreter_in(folder):
        return Located(executable, because, _application_around(executable))
    for layout in layouts():
        if os.path.exists(os.path.join(folder, layout.marker)):
            for environment in reversed(_matches(folder, layout.environment)):
                if executable := _interpreter_in(environment):
                    return Located(executable, because, layout.name)
    return None


def folders_in_setting(setting: Setting) -> list[str]:
    try:
        with open(os.path.expandvars(setting.file), encoding="utf-8-sig") as stream:
            return _matches(json.load(stream)[setting.key], setting.below)
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _named(text: str) -> Located:
    because = "named by --python"
    # cmd turns the closing \" of a quoted folder into a stray quote.
    given = os.path.expanduser(text.strip().strip('"'))
    if not given:
        raise InputError("--python is empty.")
    path = os.path.abspath(given if os.path.lexists(given) else shutil.which(given) or given)
    if not os.path.lexists(path):
        raise InputError(f"--python {text}: there is no such file or folder.")
    name = os.path.basename(path)
    if _INTERPRETER_NAME.fullmatch(name) and not os.path.isdir(path):
        return Located(path, because, _application_around(path))
    if not os.path.isdir(path) and not name.lower().endswith((".exe", ".bat", "main.py")):
        raise InputError(
            f"--python {text}: this file is not a Python interpreter. "
            "To read a report or a package list, use --from."
        )
    for folder in _meant_folders(path if os.path.isdir(path) else os.path.dirname(path)):
        if found := in_folder(folder, because):
            return found
    raise InputError(
        f"--python {text}: there is no Python environment in this folder. "
        "`torchmend envs` lists those that it can find."
    )


def _meant_folders(folder: str) -> Iterator[str]:
    yield folder
    parent, name = os.path.split(folder)
    if name == "bin":
        yield parent
    if name == "site-packages":
        yield from (os.path.normpath(os.path.join(parent, up)) for up in ("..", "../.."))
    for setting in settings():
        if setting.program and os.path.exists(os.path.join(folder, setting.program)):
            yield from folders_in_setting(setting)


def _candidates() -> Iterator[Located | None]:
    # conda activates `base` in every terminal, so that says little about what the user means.
    in_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    yield _active("VIRTUAL_ENV")
    if not in_base:
        yield _active("CONDA_PREFIX")
    yield in_folder(os.getcwd(), "found in the current folder")
    if in_base:
        yield _active("CONDA_PREFIX")
    for folder in filter(None, os.get_exec_path()):
        for name in ("python.exe", "python.bat", "python", "python3"):
            path = os.path.abspath(os.path.join(folder, name))
            if os.access(path, os.X_OK) and not os.path.isdir(path) and not _crosses_wsl(path):
                yield Located(path, "python on PATH")
                break


def _active(variable: str) -> Located | None:
    folder = os.environ.get(variable)
    found = in_folder(os.path.abspath(folder), "") if folder else None
    return replace(found, because="the active environment") if found else None


def _crosses_wsl(path: str) -> bool:
    return path.startswith("/") and path.endswith((".exe", ".bat"))


def _interpreter_in(folder: str) -> str | None:
    for pattern in _INTERPRETERS:
        for path in _matches(folder, pattern):
            if not os.path.isdir(path):
                return path
    if os.path.isfile(os.path.join(folder, "pyvenv.cfg")):
        windows = os.path.isdir(os.path.join(folder, "Lib", "site-packages"))
        return os.path.normpath(os.path.join(folder, _INTERPRETERS[0 if windows else 2]))
    return None


def _matches(folder: str, pattern: str) -> list[str]:
    return sorted(map(os.path.normpath, glob.glob(os.path.join(glob.escape(folder), pattern))))


def _application_around(executable: str) -> str | None:
    folder = os.path.dirname(executable)
    if os.path.basename(folder) in ("Scripts", "bin"):
        folder = os.path.dirname(folder)
    parent, name = os.path.split(folder)
    for layout in layouts():
        if layout.environment == name and os.path.exists(os.path.join(parent, layout.marker)):
            return layout.name
    return None


def _is_tool(executable: str) -> bool:
    prefix = os.path.dirname(os.path.dirname(executable))
    return bool(_UV_CACHE.search(os.path.realpath(prefix) + os.sep)) or any(
        os.path.exists(os.path.join(prefix, receipt)) for receipt in _TOOL_RECEIPTS
    )
