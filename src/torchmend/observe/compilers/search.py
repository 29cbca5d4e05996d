"""The variables and the PATH that a program of the environment starts with."""

import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatch
from functools import cached_property

from torchmend.model.environment import Interpreter, Platform
from torchmend.observe.site import Site

_ACTIVATED = ("venv", "conda")


def program_folders(interpreter: Interpreter, platform: Platform | None, path: str) -> list[str]:
    """What to put first on `path` for the environment's own programs to be found."""
    folders = [os.path.dirname(interpreter.executable)] if interpreter.executable else []
    if platform == "windows" and interpreter.prefix:
        folders.append(os.path.join(interpreter.prefix, "Library", "bin"))
        folders.append(os.path.join(interpreter.prefix, "Scripts"))
    # Moving a folder such as /usr/bin forward would change which other programs are found.
    stay = [] if interpreter.kind in _ACTIVATED else path.split(os.pathsep)
    return [f for f in dict.fromkeys(folders) if f not in stay and os.path.isdir(f)]


def activated_path(interpreter: Interpreter, platform: Platform | None, path: str) -> list[str]:
    """PATH as it is once the environment is activated, which is how its programs are started."""
    own = program_folders(interpreter, platform, path) if interpreter.kind in _ACTIVATED else []
    listed = [folder.strip('"') for folder in path.split(os.pathsep) if folder]
    return list(dict.fromkeys(own + listed))


class Search:
    def __init__(self, site: Site, environ: Mapping[str, str]) -> None:
        self.site = site
        self.view = site.view
        self.on_windows = site.platform == "windows"
        self.variables = {
            name.upper() if self.on_windows else name: value for name, value in environ.items()
        }

    @cached_property
    def path(self) -> list[str]:
        path = self.variables.get("PATH", os.defpath)
        return activated_path(self.site.interpreter, self.site.platform, path)

    def which(self, name: str) -> str | None:
        return next(self.each_on_path(name), None)

    def each_on_path(self, name: str) -> Iterator[str]:
        # WSL appends Windows' PATH, which is slow to read and holds no Linux program.
        folders = (folder for folder in self.path if not folder.startswith("/mnt/c/"))
        return filter(None, (self.program(os.path.join(folder, name)) for folder in folders))

    def program(self, path: str) -> str | None:
        """The file that starting `path` runs."""
        if not self.on_windows:
            return path if self.view.is_file(path) and os.access(path, os.X_OK) else None
        if not path.lower().endswith((".exe", ".bat", ".cmd", ".com")):
            path += ".exe"
        return path if self.view.is_file(path) else None

    def glob(self, folder: str, *patterns: str) -> list[str]:
        found = [folder]
        for pattern in patterns:
            found = [
                os.path.join(parent, name)
                for parent in found
                for name in self.view.entries(parent)
                if fnmatch(name.lower(), pattern.lower())
            ]
        return found

    def in_program_files(self, *patterns: str) -> list[str]:
        names = ("PROGRAMFILES(X86)", "PROGRAMW6432", "PROGRAMFILES")
        roots = dict.fromkeys(filter(None, map(self.variables.get, names)))
        return [path for root in roots for path in self.glob(root, *patterns)]

    @cached_property
    def triton_folder(self) -> str | None:
        folders = (os.path.join(entry, "triton") for entry in self.site.interpreter.search_path)
        return next((folder for folder in folders if self.view.is_dir(folder)), None)

    def triton_source(self, module: str) -> str:
        """A module of `triton.runtime`: what it does differs between releases, so it is read."""
        if not self.triton_folder:
            return ""
        return self.view.read_text(os.path.join(self.triton_folder, "runtime", module)) or ""
