"""A cache of analysis results that never changes an answer.

A result is stored with the identity of every file and folder that was looked at to compute it, and
of torchmend's own code and tables. It is reused only while all of them are unchanged.
"""

import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from torchmend.model.serialize import from_data, to_data
from torchmend.system import disk, log
from torchmend.system.files import FileView, identity

T = TypeVar("T")
# A file this young could change again without its timestamp moving (FAT ticks every 2 s).
_SETTLING_NS = 2_000_000_000
_MAX_ENTRIES = 400
_NO_PART_IN_RESULTS = {"__pycache__", "commands", "mend", "toolchain", "log"}


def cache_folder() -> str:
    if chosen := os.environ.get("TORCHMEND_CACHE_DIR"):
        return chosen
    from platformdirs import user_cache_dir

    return user_cache_dir("torchmend", appauthor=False)


def downloads_folder() -> str:
    return os.path.join(cache_folder(), "downloads")


def remember(
    name: str, inputs: object, view: FileView, kind: type[T], compute: Callable[[], T]
) -> T:
    """Return `compute()`, from the cache if nothing that it depends on has changed.

    `inputs` is plain data that holds whatever it uses besides the files read through `view`.
    """
    if not view.cacheable or os.environ.get("TORCHMEND_TABLES"):
        return compute()
    key = json.dumps([name, to_data(inputs)])
    path = os.path.join(cache_folder(), "analysis", f"{name}-{zlib.crc32(key.encode()):08x}.json")
    with suppress(OSError, ValueError, KeyError, TypeError):
        with open(path, "rb") as stream:
            entry = json.load(stream)
        if entry["key"] == key and entry["program"] == _program() and _unchanged(entry, view):
            for seen in entry["files"]:
                view.note(seen)
            log.debug("%s: none of %d files changed, so from the cache", name, len(entry["files"]))
            return from_data(kind, entry["result"])
    with view.watch() as watched:
        result = compute()
    log.debug("%s: worked out from %d files and folders", name, len(watched))
    files = {seen: view.first_identity(seen) for seen in watched}
    if all(found[1] < view.opened_ns - _SETTLING_NS for found in files.values() if found):
        _store(path, {"key": key, "program": _program(), "files": files, "result": to_data(result)})
    return result


def _unchanged(entry: dict[str, Any], view: FileView) -> bool:
    files = entry["files"].items()
    return all(view.first_identity(path) == (then and tuple(then)) for path, then in files)


@cache
def _program() -> int:
    package = os.path.dirname(os.path.dirname(__file__))
    zipapp = os.path.dirname(package)
    paths = sorted(_source_files(package)) if os.path.isdir(package) else [zipapp]
    return zlib.crc32(repr([identity(path) for path in paths]).encode())


def _source_files(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir():
                yield entry.path
            elif entry.name not in _NO_PART_IN_RESULTS:
                yield from _source_files(entry.path)


def _store(path: str, entry: dict[str, Any]) -> None:
    folder = os.path.dirname(path)
    with suppress(OSError):
        disk.write_atomically(path, json.dumps(entry))
        stored = [os.path.join(folder, name) for name in os.listdir(folder)]
        if len(stored) > _MAX_ENTRIES:
            for stale in sorted(stored, key=os.path.getmtime)[: _MAX_ENTRIES // 4]:
                os.remove(stale)
