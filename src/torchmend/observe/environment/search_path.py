"""Works out sys.path as `site` would, from pyvenv.cfg, ._pth and .pth files."""

import glob
import os
from collections.abc import Mapping
from dataclasses import replace

from torchmend.model.environment import Interpreter, Platform
from torchmend.model.versions import series
from torchmend.observe.environment.interpreter import venv_settings
from torchmend.observe.environment.pth import SearchPath
from torchmend.system.files import FileView


def with_search_path(
    interpreter: Interpreter, platform: Platform, variables: Mapping[str, str], view: FileView
) -> tuple[Interpreter, dict[str, str]]:
    """The interpreter with its path filled in, and why each unusual folder is on that path."""
    prefix = interpreter.prefix
    if prefix is None:
        return interpreter, {}
    path = SearchPath(prefix, view)
    own = _site_folders(prefix, interpreter, platform, view)
    problem = interpreter.problem
    if interpreter.kind == "embedded":
        problem = _add_embedded(path, prefix, own[0], view)
    else:
        for folder in filter(None, variables.get("PYTHONPATH", "").split(os.pathsep)):
            path.append(os.path.abspath(folder), "listed in PYTHONPATH")
        _add_standard_library(path, interpreter, platform, view)
        _add_site_folders(path, own, interpreter, platform, variables, view)
    if interpreter.kind == "store":
        own = _user_site(interpreter, platform, variables) or own
    described = replace(
        interpreter,
        site_packages=own[0],
        search_path=tuple(path.folders),
        editable_modules=tuple(path.editable_modules),
        opaque_pth_files=tuple(path.opaque_files),
        problem=problem,
    )
    return described, path.reasons


def _add_embedded(path: SearchPath, prefix: str, site_packages: str, view: FileView) -> str | None:
    name = max(entry for entry in view.entries(prefix) if entry.lower().endswith("._pth"))
    lines = (view.read_text(os.path.join(prefix, name)) or "").splitlines()
    entries = [line.partition("#")[0].strip() for line in lines]
    for entry in entries:
        if entry and not entry.startswith("import "):
            path.append(path.resolve(prefix, entry), f"listed in {name}")
    if "import site" in entries:
        path.add_site_folder(site_packages)
    elif site_packages not in path.folders and view.entries(site_packages):
        path.append(site_packages)
        return f"it sees none of its packages, because {name} lacks the line 'import site'"
    return None


def _add_standard_library(
    path: SearchPath, interpreter: Interpreter, platform: Platform, view: FileView
) -> None:
    base, stdlib = interpreter.base_prefix, interpreter.stdlib
    if base and stdlib and platform == "windows":
        for folder in (view.find(base, "DLLs"), stdlib, base):
            path.append(folder)
    elif stdlib:
        path.append(stdlib)
        path.append(os.path.join(stdlib, "lib-dynload"))


def _add_site_folders(
    path: SearchPath,
    own: list[str],
    interpreter: Interpreter,
    platform: Platform,
    variables: Mapping[str, str],
    view: FileView,
) -> None:
    shared = own
    if interpreter.kind == "venv":
        for folder in own:
            path.add_site_folder(folder)
        settings = venv_settings(interpreter.prefix or "", view) or {}
        if settings.get("include-system-site-packages", "").lower() != "true":
            return
        base = interpreter.base_prefix
        shared = _site_folders(base, interpreter, platform, view) if base else []
    # Blender switches the user's site-packages off inside its own program.
    if not variables.get("PYTHONNOUSERSITE") and interpreter.kind != "blender":
        for folder in _user_site(interpreter, platform, variables):
            path.add_site_folder(folder, "the user's own site-packages")
    for folder in shared:
        path.add_site_folder(folder)


def _site_folders(
    prefix: str, interpreter: Interpreter, platform: Platform, view: FileView
) -> list[str]:
    """The first is where pip installs, and need not exist yet."""
    if platform == "windows":
        found = view.find(prefix, "Lib", "site-packages")
        return [found or os.path.join(prefix, "Lib", "site-packages")]
    name = _library_name(interpreter)
    if not view.is_dir(os.path.join(prefix, "lib", name)):
        present = [e for e in view.entries(os.path.join(prefix, "lib")) if e.startswith("python3.")]
        name = present[-1] if present else name
    usual = os.path.join(prefix, "lib", name, "site-packages")
    # Debian and Fedora add folders of their own to the system's Python.
    others = (
        ("local", "lib", name, "dist-packages"),
        ("lib", "python3", "dist-packages"),
        ("local", "lib64", name, "site-packages"),
        ("local", "lib", name, "site-packages"),
        ("lib64", name, "site-packages"),
    )
    candidates = [os.path.join(prefix, *parts) for parts in others] + [usual]
    distinct = {os.path.realpath(folder): folder for folder in candidates if view.is_dir(folder)}
    return list(distinct.values()) or [usual]


def _user_site(
    interpreter: Interpreter, platform: Platform, variables: Mapping[str, str]
) -> list[str]:
    if not variables:
        return []
    base = variables.get("PYTHONUSERBASE")
    if platform != "windows":
        base = base or os.path.expanduser("~/.local")
        return [os.path.join(base, "lib", _library_name(interpreter), "site-packages")]
    version = series(interpreter.version) or ""
    if interpreter.kind == "store" and not base:
        packages = glob.escape(os.path.expandvars("$LOCALAPPDATA/Packages"))
        found = glob.glob(f"{packages}/PythonSoftwareFoundation.Python.{version}_*")
        base = os.path.join(found[0], "LocalCache", "local-packages") if found else None
    base = base or os.path.expandvars("$APPDATA/Python")
    name = _library_name(interpreter).replace(".", "").capitalize()
    return [os.path.normpath(os.path.join(base, name, "site-packages"))]


def _library_name(interpreter: Interpreter) -> str:
    return f"python{series(interpreter.version)}{'t' if interpreter.free_threaded else ''}"
