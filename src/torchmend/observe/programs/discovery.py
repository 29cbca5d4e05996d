"""Lists the programs: an application and its enabled plug-ins, or a script."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import suppress

from torchmend.model.program import Program
from torchmend.observe.programs.homes import Home
from torchmend.observe.site import Site
from torchmend.system.files import FileView

SCRIPTS = (".py", ".ipynb")
_NOT_CODE = ("__pycache__", "node_modules", "site-packages")
_MAX_FOLDERS = 2000


def find_programs(site: Site) -> list[Program]:
    """Only names and paths, in the order in which they are loaded."""
    home, given, found = site.home, site.given, []
    if home:
        name = home.application.name
        paths = list(_plugins(site.view, home))
        code = home.code or home.folder
        # A plug-in that is not installed yet is tried as if it were.
        is_other = given and os.path.isdir(given) and _is_outside(home.folder, given)
        if given and is_other and _is_outside(given, home.folder, code, *paths):
            paths.append(given)
        found.append(Program(name, "application", code))
        found += [Program(os.path.basename(path), "plugin", path, name) for path in paths]
    entry = home and os.path.join(home.code or "", home.application.entry or "")
    is_script = given and given.endswith(SCRIPTS) and given != entry
    if given and is_script and _is_outside(given, *(program.path for program in found[1:])):
        found.append(Program(os.path.basename(given), "script", given))
    return found


def own_folder(program: Program) -> str:
    return os.path.dirname(program.path) if program.kind == "script" else program.path


def own_files(view: FileView, program: Program, others: Collection[str] = ()) -> list[str]:
    """Its Python files, without those of environments or of the `others` within its folder."""
    found, folders = [], [own_folder(program)]
    for folder in folders:
        entries = {} if "pyvenv.cfg" in view.entries(folder) else view.entries(folder)
        for name, is_folder in entries.items():
            path = os.path.join(folder, name)
            if path in others or name.startswith(".") or name in _NOT_CODE:
                continue
            if is_folder and len(folders) < _MAX_FOLDERS:
                folders.append(path)
            elif name.endswith(".py"):
                found.append(path)
    return found or [program.path]


def short_path(program: Program, file: str) -> str:
    """From the program's own folder or file on."""
    return os.path.relpath(file, os.path.dirname(program.path)).replace(os.sep, "/")


def _is_outside(path: str, *folders: str) -> bool:
    return not any((path + os.sep).startswith(folder + os.sep) for folder in folders)


def _plugins(view: FileView, home: Home) -> Iterator[str]:
    rules = home.application.plugins
    lists = home.paths(rules.folder_lists) + home.paths(rules.folder_lists, home.code)
    listed = (each for path in lists for each in _listed_folders(view, path, rules.folders[0]))
    for folder in dict.fromkeys((*home.paths(rules.folders), *listed)):
        for name in _in_load_order(view, folder):
            path = os.path.join(folder, name)
            if _is_plugin(view, home, path) and _is_enabled(view, home, name):
                yield path


def _in_load_order(view: FileView, folder: str) -> list[str]:
    """Applications take the system's order, and an earlier plug-in can affect a later one."""
    names = view.entries(folder)
    try:
        position = {name: index for index, name in enumerate(os.listdir(folder))}
    except OSError:
        position = {}
    return sorted(names, key=lambda name: position.get(name, len(position)))


def _is_plugin(view: FileView, home: Home, path: str) -> bool:
    rules = home.application.plugins
    if not view.is_dir(path):
        return rules.single_files and path.endswith(".py")
    # Where a plug-in must define something, even an empty folder counts as one that fails.
    has_entry = rules.defines or home.paths(rules.entries + rules.early_entries, path)
    return bool(has_entry) and os.path.basename(path) != "__pycache__"


def _is_enabled(view: FileView, home: Home, name: str) -> bool:
    rules = home.application.plugins
    if rules.disabled_suffix and name.endswith(rules.disabled_suffix):
        return False
    if rules.disabled_in:
        file, key = rules.disabled_in
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            return (
                name not in json.loads(view.read_text(os.path.join(home.folder, file)) or "")[key]
            )
    if rules.enabled_in:
        settings = view.read_bytes(os.path.normpath(os.path.join(home.folder, rules.enabled_in)))
        if settings and settings[:4].isalpha():  # not compressed
            return name.removesuffix(".py").encode(errors="replace") + b"\0" in settings
    return True


def _listed_folders(view: FileView, path: str, key: str) -> Iterator[str]:
    """Each section of the file may name folders, one on a line, below its `base_path`."""
    text = view.read_text(path) or ""
    if key not in text:
        return
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    reader = YAML(typ="safe", pure=True)
    reader.allow_duplicate_keys = True
    try:
        sections = reader.load(text)
    except (YAMLError, ValueError, RecursionError):
        return
    for section in sections.values() if isinstance(sections, dict) else ():
        if isinstance(section, dict) and isinstance(section.get(key), str):
            base = os.path.expandvars(os.path.expanduser(str(section.get("base_path") or "")))
            for line in filter(None, section[key].split("\n")):
                yield os.path.normpath(os.path.join(os.path.dirname(path), base, line))
