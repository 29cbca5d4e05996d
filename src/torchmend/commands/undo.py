"""Takes the last change back."""

import argparse

from torchmend.commands import options
from torchmend.commands.cache import cache_snapshot
from torchmend.commands.history import own_store
from torchmend.commands.output.changes import change_lines
from torchmend.commands.output.console import show, show_result
from torchmend.mend.caches import clear_caches
from torchmend.mend.transaction import history as journals
from torchmend.model.change import Change
from torchmend.model.serialize import to_data
from torchmend.observe.snapshots import PathText


def undo(python: PathText | None = None, *, expected: Change | None = None) -> Change | None:
    """Take the last change back, or roll an interrupted one back, and return it.

    Returns None if there is none. Raises TorchmendError, having changed nothing, if its files have
    changed since or are in use, or if the last change is not `expected`.
    """
    change = journals.undo_last(own_store(python), expected)
    if change:
        clear_caches(cache_snapshot(python))
    return change


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python", "--yes", "--json")


def run(arguments: argparse.Namespace) -> int:
    if change := journals.newest(own_store(arguments.python)):
        show([] if arguments.json else ["The last change:", *change_lines(change)])
        options.require_yes(arguments, "Take it back?")
    undone = undo(arguments.python, expected=change)
    line = "The environment is as it was before it." if undone else "There is nothing to undo."
    show_result(arguments.json, {"undone": to_data(undone)}, [line])
    return 0
