"""`torchmend fix`"""

import argparse

from torchmend.commands.api.fix import run_fix
from torchmend.commands.changing import Dialogue, add_change_options, settings_from
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import locate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_change_options(parser)
    parser.add_argument(
        "--only",
        metavar="CODE",
        action="append",
        default=[],
        help="mend only the findings with this cause code, warnings too (default: all errors)",
    )


def run(arguments: argparse.Namespace) -> int:
    located = locate(arguments.python)
    snapshot = collect(located)
    dialogue = Dialogue(arguments, snapshot)
    course = dialogue.course(settings_from(arguments, snapshot))
    codes = [code for listed in arguments.only for code in listed.split(",")]
    outcome = run_fix(located, snapshot, codes, arguments.dry_run, course)
    return dialogue.finish(outcome, "There is nothing to mend.")
