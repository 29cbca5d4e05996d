"""`torchmend undo`."""

import argparse

from torchmend.commands import options
from torchmend.commands.api.history import last_change, undo
from torchmend.commands.consent import require_yes
from torchmend.commands.output.console import show, show_json
from torchmend.commands.output.history import change_lines, report
from torchmend.model.serialize import to_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_python(parser)
    options.add_yes(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    change = last_change(arguments.python)
    if change:
        if not arguments.json:
            show(["The last change:", *change_lines(change)])
        require_yes(arguments, "Take it back?")
    undone = undo(arguments.python, expected=change)
    if arguments.json:
        show_json(report(undone=to_data(undone)))
    else:
        show(["The environment is as it was before it." if undone else "There is nothing to undo."])
    return 0
