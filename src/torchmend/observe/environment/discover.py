"""Finds the environments on this machine, in the places where people and applications put them."""

import glob
import os
from collections.abc import Iterator, Sequence

from torchmend.knowledge.applications import search_patterns, settings
from torchmend.observe.environment.locate import (
    Located,
    default_candidates,
    folders_in_setting,
    in_folder,
)
from torchmend.system.host import local_drives


def discover(roots: Sequence[str] = ()) -> Iterator[Located]:
    """The default environment first. With `roots`, only what lies up to two levels below them."""
    if not roots:
        yield from default_candidates()
    for folder in _below(roots) if roots else _usual_folders():
        if os.path.isdir(folder) and (found := in_folder(os.path.abspath(folder), "found")):
            yield found


def _below(roots: Sequence[str]) -> Iterator[str]:
    for root in roots:
        yield root
        for depth in ("*", "*/*"):
            yield from sorted(glob.glob(os.path.join(glob.escape(root), depth)))


def _usual_folders() -> Iterator[str]:
    yield from sorted(glob.glob("*"))
    for setting in settings():
        yield from folders_in_setting(setting)
    yield from _conda_environments()
    for pattern in search_patterns():
        start, slash, rest = pattern.partition("/")
        start = os.path.expanduser(os.path.expandvars(start))
        yield from sorted(glob.glob(glob.escape(start) + slash + rest))
    yield from _below(local_drives())


def _conda_environments() -> list[str]:
    try:
        with open(os.path.expanduser("~/.conda/environments.txt"), encoding="utf-8") as stream:
            return stream.read().splitlines()
    except (OSError, ValueError):
        return []
