"""How a program finds its own files, and puts them on the search path. Nothing is written."""

import fnmatch
import os
from collections.abc import Callable, Iterator
from pathlib import PurePath

from torchmend.observe.imports import data
from torchmend.observe.imports.frames import ImportSystem
from torchmend.observe.imports.modules import Location, Note
from torchmend.observe.imports.values import UNKNOWN, FileSpec, Value
from torchmend.system.files import FileView

_MAX_FOLDERS = 300


def call_method(view: FileView, path: PurePath, name: str, arguments: list[Value]) -> Value:
    if name in ("resolve", "absolute"):
        return PurePath(found) if (found := _absolute(path)) else UNKNOWN
    if name in ("joinpath", "as_posix", "with_suffix", "with_name", "relative_to"):
        return data.apply(getattr(path, name), *arguments)
    if name in ("exists", "is_file", "is_dir"):
        return _test(view, name.replace("_", ""), path)
    pattern = "*" if name == "iterdir" else arguments[0] if arguments else None
    if name not in ("iterdir", "glob", "rglob") or not isinstance(pattern, str):
        return UNKNOWN
    found = _glob(view, path / ("**" if name == "rglob" else "") / pattern)
    return found if found is UNKNOWN else [PurePath(each) for each in found]


def add_to_path(system: ImportSystem, at: Location, folder: Value, first: bool = False) -> None:
    finder, known = system.finder, _absolute(folder)
    if known is None:
        system.execution.note(Note("path", at))
    else:
        finder.set_path((known, *finder.path) if first else (*finder.path, known))


def _absolute(path: Value) -> str | None:
    """A relative path depends on where the program is started."""
    known = isinstance(path, str | PurePath) and os.path.isabs(path)
    return os.path.normpath(path) if known else None


def _test(view: FileView, question: str, path: Value) -> Value:
    known = _absolute(path)
    if known and (view.is_dir(known) or view.is_file(known)):
        return question == "exists" or view.is_dir(known) == (question == "isdir")
    # Programs make folders and settings as they start, but not code.
    return False if known and known.endswith(".py") else UNKNOWN


def _listing(view: FileView, folder: Value) -> Value:
    known = _absolute(folder)
    return list(view.entries(known)) if known and view.is_dir(known) else UNKNOWN


def _glob(view: FileView, pattern: Value) -> Value:
    folder, name = os.path.split(_absolute(pattern) or "")
    top = folder.removesuffix(os.sep + "**")
    if not view.is_dir(top) or "*" in top:
        return UNKNOWN
    folders = [top] if top == folder else [each for each, _, _ in _walk(view, top)]
    matches = ((each, fnmatch.filter(view.entries(each), name)) for each in folders)
    return [os.path.join(each, match) for each, names in matches for match in names]


def _walk(view: FileView, top: str) -> Iterator[tuple[str, list[str], list[str]]]:
    pending = [top]
    for folder in pending:
        entries = view.entries(folder)
        inner = [name for name in entries if entries[name]]
        yield folder, inner, [name for name in entries if not entries[name]]
        room = _MAX_FOLDERS - len(pending)
        pending += [os.path.join(folder, name) for name in inner[:room]]


def _modules_in(view: FileView, folders: Value) -> Value:
    if not isinstance(folders, list) or not all(map(_absolute, folders)):
        return UNKNOWN
    return [
        (UNKNOWN, name.removesuffix(".py"), is_folder)
        for folder in map(str, folders)
        for name, is_folder in view.entries(folder).items()
        if name != "__init__.py"
        if name.endswith(".py") or view.is_file(os.path.join(folder, name, "__init__.py"))
    ]


def _file_spec(system: ImportSystem, at: Location, name: Value, path: Value, *rest: Value) -> Value:
    known = _absolute(path)
    if not isinstance(name, str) or not known or not system.finder.site.view.is_file(known):
        return UNKNOWN
    return FileSpec(system.finder.at_file(name, known))


def _extend_path(system: ImportSystem, at: Location, folders: Value) -> None:
    for folder in folders if isinstance(folders, list | tuple) else [UNKNOWN]:
        add_to_path(system, at, folder)


def _remove_from_path(system: ImportSystem, at: Location, folder: Value) -> None:
    finder, known = system.finder, _absolute(folder)
    if known not in finder.site.interpreter.search_path:
        finder.set_path(each for each in finder.path if each != known)


def _pure(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda system, at, *arguments: data.apply(function, *arguments)


def _reading(function: Callable[..., Value], *fixed: str) -> Callable[..., Value]:
    return lambda system, at, path, *rest: function(system.finder.site.view, *fixed, path)


_TEXTUAL = ("basename", "dirname", "join", "normpath", "split", "splitext")
MODELS: dict[str, Callable[..., Value]] = {
    **{f"os.path.{name}": _pure(getattr(os.path, name)) for name in _TEXTUAL},
    **{f"os.path.{name}": _reading(_test, name) for name in ("exists", "isdir", "isfile")},
    "os.path.abspath": _pure(lambda path: _absolute(path) or UNKNOWN),
    "os.path.realpath": _pure(lambda path: _absolute(path) or UNKNOWN),
    "os.path.relpath": _pure(lambda path, start: os.path.relpath(path, start)),
    "os.fspath": _pure(os.fspath),
    "os.listdir": _reading(_listing),
    "os.walk": _reading(lambda view, top: list(_walk(view, top)) if _absolute(top) else UNKNOWN),
    "glob.glob": _reading(_glob),
    "pathlib.Path": _pure(PurePath),
    "pkgutil.iter_modules": _reading(_modules_in),
    "sorted": _pure(sorted),
    "enumerate": _pure(lambda items, *start: list(enumerate(items, *start))),
    "sys.path.append": add_to_path,
    "sys.path.insert": lambda system, at, index, new: add_to_path(system, at, new, index in (0, 1)),
    "sys.path.extend": _extend_path,
    "sys.path.remove": _remove_from_path,
    "site.addsitedir": lambda system, at, folder, *rest: add_to_path(system, at, folder),
    "importlib.util.spec_from_file_location": _file_spec,
    "importlib.util.module_from_spec": lambda system, at, spec: getattr(spec, "module", UNKNOWN),
}
