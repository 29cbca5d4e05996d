"""Mends what `check` finds."""

import argparse
import os
from collections.abc import Collection, Sequence

from torchmend.commands import options
from torchmend.commands.changing import Terminal, add_change_options, options_from
from torchmend.commands.explain import read_log
from torchmend.mend.fix import run_fix
from torchmend.mend.options import Dialogue, as_list
from torchmend.model.about import DEFAULT_TIMEOUT_S
from torchmend.model.plan import Outcome, Progress
from torchmend.observe.environment.locate import locate
from torchmend.observe.snapshots import PathText


def fix(
    python: PathText | None = None,
    *,
    program: PathText | None = None,
    only: Collection[str] = (),
    disable: Collection[str] = (),
    log: PathText | None = None,
    dry_run: bool = False,
    allow_community: bool = False,
    allow_shared_base: bool = False,
    hold: bool = False,
    verify: bool = True,
    start: bool = False,
    test: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    allow_breaking: bool = False,
    allow_project_edit: bool = False,
    index_url: str | None = None,
    extra_index_url: Sequence[str] = (),
    find_links: Sequence[str] = (),
    no_index: bool = False,
    progress: Progress | None = None,
) -> Outcome:
    """Mend the errors of an environment, or the findings with the codes in `only`. Never prompts.

    The arguments are the flags of `torchmend fix`. Unless `ok`, the outcome says what is left.
    An application is started only with `start`. Raises InputError if an argument is unusable.
    """
    return _fix(argparse.Namespace(**locals()), Dialogue(progress))


def _fix(given: argparse.Namespace, dialogue: Dialogue) -> Outcome:
    codes = [code for listed in as_list(given.only) for code in listed.split(",")]
    return run_fix(
        locate(given.python, given.program),
        codes,
        as_list(given.disable),
        options_from(given),
        dialogue,
        None if given.log is None else read_log(os.fspath(given.log)),
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "program")
    add_change_options(parser)
    parser.add_argument(
        "--disable", metavar="NAME", action="append", default=[], help="switch this plug-in off"
    )
    parser.add_argument(
        "--log", metavar="FILE", help="also mend what this error log shows, if the files confirm it"
    )
    parser.add_argument(
        "--only",
        metavar="CODE",
        action="append",
        default=[],
        help="mend only the findings with this cause code, warnings too (default: all errors)",
    )


def run(arguments: argparse.Namespace) -> int:
    terminal = Terminal(arguments)
    outcome = _fix(arguments, terminal)
    return terminal.finish(
        outcome, f"There is {'no error' if outcome.notes else 'nothing'} to mend."
    )
