"""The relative paths, with forward slashes, in which a transaction and its journal are written."""

import os
import re

from torchmend.system.host import host_platform

BYTECODE_FOLDER = "__pycache__"
_UNSAFE_ON_WINDOWS = re.compile(
    r'[\\:*?"<>|\x00-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)(/|$)', re.IGNORECASE
)


def is_safe(relative: str) -> bool:
    """Whether the path stays below the folder that it is joined to, and names a plain file."""
    if "\0" in relative or not {"", ".", ".."}.isdisjoint(relative.split("/")):
        return False
    return host_platform() != "windows" or not _UNSAFE_ON_WINDOWS.search(relative)


def below(root: str, relative: str) -> str:
    return os.path.join(root, relative.replace("/", os.sep)) if relative else root


def relative_to(root: str, path: str) -> str | None:
    """The path from `root`, or None if it lies outside."""
    root, path = os.path.join(os.path.normpath(root), ""), os.path.normpath(path)
    if not os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(root)):
        return None
    return path[len(root) :].replace(os.sep, "/")


def key(relative: str) -> str:
    """The same text for every spelling of one file."""
    return relative if host_platform() == "linux" else relative.lower()


def parents(relative: str) -> list[str]:
    """The folders above a path, the nearest first and "" last."""
    found = []
    while relative:
        relative = relative.rpartition("/")[0]
        found.append(relative)
    return found


def is_bytecode(path: str) -> bool:
    return BYTECODE_FOLDER in path.replace(os.sep, "/").split("/")


def source_of_bytecode(name: str) -> str:
    """The module that a file in `__pycache__` was compiled from."""
    return name.partition(".")[0] + ".py"
