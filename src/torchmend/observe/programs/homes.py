"""Where an application lies, and what it adds to its Python's search path."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from torchmend.knowledge.applications import Application, applications
from torchmend.model.environment import Interpreter
from torchmend.model.record import record
from torchmend.model.versions import series
from torchmend.observe.environment.locate import application_around, in_folder


@record
class Home:
    """The folder in which an application keeps its plug-ins and settings."""

    application: Application
    folder: str
    interpreter: Interpreter

    def paths(self, patterns: Iterable[str], start: str | None = None) -> list[str]:
        return _existing(start or self.folder, patterns, self.interpreter)

    @property
    def code(self) -> str | None:
        marker = self.application.code_marker
        folders = (self.folder, *self.paths(self.application.code)) if marker else ()
        return next((f for f in folders if os.path.isfile(os.path.join(f, marker or ""))), None)


def find_home(interpreter: Interpreter, given: str | None) -> Home | None:
    """The application at the path that the user gave, or else the one that the Python is for."""
    if given and (found := application_around(given)):
        return Home(*found, interpreter)
    if given and os.path.isfile(given) and interpreter.kind != "blender":
        return None
    return next(_homes_near(interpreter), None)


def with_host_path(interpreter: Interpreter, home: Home | None) -> Interpreter:
    if home is None:
        return interpreter
    first, last = home.paths(home.application.path_first), home.paths(home.application.path_last)
    folders = dict.fromkeys((*first, *interpreter.search_path, *last))
    return replace(interpreter, search_path=tuple(folders))


def _homes_near(interpreter: Interpreter) -> Iterator[Home]:
    prefix = interpreter.prefix
    for application in applications() if prefix else ():
        if application.host_kind == interpreter.kind:
            for folder in _existing(prefix or "", application.homes, interpreter):
                yield Home(application, folder, interpreter)
        for folder in _existing(prefix or "", application.near, interpreter):
            if os.path.exists(os.path.join(folder, application.marker)):
                own = in_folder(folder, "")
                # One that has an environment of its own merely lies beside ours.
                inside = (prefix or "").startswith(folder + os.sep)
                if inside or own is None or own.executable.startswith(f"{prefix}{os.sep}"):
                    yield Home(application, folder, interpreter)


def _existing(start: str, patterns: Iterable[str], interpreter: Interpreter) -> list[str]:
    prefix = interpreter.prefix or ""
    release, found = os.path.basename(os.path.dirname(prefix)), []
    for pattern in patterns:
        first, slash, rest = pattern.partition("/")
        if first.startswith(("$", "~", "{prefix}")):
            first = glob.escape(
                os.path.expanduser(os.path.expandvars(first)).replace("{prefix}", prefix)
            )
        rest = rest.format(release=glob.escape(release), series=series(interpreter.version))
        found += sorted(glob.glob(os.path.join(glob.escape(start), first + slash + rest)))
    return list(dict.fromkeys(map(os.path.normpath, found)))
