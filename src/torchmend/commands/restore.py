"""Returns to the last good state, or to another."""

import argparse
from collections.abc import Sequence

from torchmend.commands.changing import Terminal, add_change_options, options_from
from torchmend.mend.options import Dialogue
from torchmend.mend.past.restore import run_restore
from torchmend.model.about import DEFAULT_TIMEOUT_S
from torchmend.model.plan import Outcome, Progress
from torchmend.observe.environment.locate import locate
from torchmend.observe.snapshots import PathText


def restore(
    python: PathText | None = None,
    *,
    to: int | PathText | None = None,
    dry_run: bool = False,
    allow_breaking: bool = False,
    allow_project_edit: bool = False,
    hold: bool = False,
    verify: bool = True,
    start: bool = False,
    test: str | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    index_url: str | None = None,
    extra_index_url: Sequence[str] = (),
    find_links: Sequence[str] = (),
    no_index: bool = False,
    progress: Progress | None = None,
) -> Outcome:
    """Put the packages back as they were in the last good state, as one change. Never prompts.

    `to` is the number of another state, or a file: a report, a package list or a launcher's
    snapshot. Unless `ok`, the outcome says what could not be had, or what fails. Raises
    TorchmendError if no good state is known.
    """
    return _restore(argparse.Namespace(**locals()), Dialogue(progress))


def _restore(given: argparse.Namespace, dialogue: Dialogue) -> Outcome:
    to = None if given.to is None else str(given.to)
    return run_restore(locate(given.python), to, options_from(given), dialogue)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_change_options(parser, without=("--allow-community", "--allow-shared-base"))
    meaning = "a state's number in `history`, a report, a `pip freeze` or a launcher's snapshot"
    parser.add_argument("--to", metavar="NUMBER|FILE", help=meaning)


def run(arguments: argparse.Namespace) -> int:
    terminal = Terminal(arguments)
    same = "The packages are as they were then. `torchmend history` lists other states, for --to."
    return terminal.finish(_restore(arguments, terminal), same)
