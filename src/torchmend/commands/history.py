"""`torchmend history`."""

import argparse

from torchmend.commands import options
from torchmend.commands.api.history import history, prune_history
from torchmend.commands.consent import require_yes
from torchmend.commands.output.console import show, show_json
from torchmend.commands.output.history import history_lines, pruned_line, report
from torchmend.model.errors import InputError
from torchmend.model.serialize import to_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_python(parser)
    parser.add_argument(
        "--prune", action="store_true", help="delete the backups; those changes cannot be undone"
    )
    parser.add_argument("--keep", type=int, metavar="N", help="with --prune: spare the newest N")
    options.add_yes(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.prune:
        return _prune(arguments)
    if arguments.keep is not None:
        raise InputError("--keep goes with --prune.")
    found = history(arguments.python)
    if arguments.json:
        show_json(report(**to_data(found)))
    else:
        show(history_lines(found))
    return 0


def _prune(arguments: argparse.Namespace) -> int:
    require_yes(arguments, "Delete the backups, so that those changes can no longer be undone?")
    count = prune_history(arguments.python, arguments.keep or 0)
    if arguments.json:
        show_json(report(pruned=count))
    else:
        show([pruned_line(count)])
    return 0
