"""The options and the dialogue that `fix` and `install` share."""

import argparse
import sys
import time
from collections.abc import Collection
from dataclasses import fields, replace

from torchmend.commands import options
from torchmend.commands.output.changes import size_text
from torchmend.commands.output.console import can_ask, confirm, show, show_json, warn, wrap
from torchmend.commands.output.findings import environment_line
from torchmend.commands.output.outcome import (
    closing_lines,
    outcome_data,
    outline_lines,
    preview_lines,
    proposal_lines,
    step_lines,
)
from torchmend.mend.options import Dialogue, Options
from torchmend.model.change import PackageChange
from torchmend.model.errors import InputError
from torchmend.model.plan import Outcome
from torchmend.model.snapshot import Snapshot
from torchmend.model.text import printable
from torchmend.model.verification import StepResult

_NAME_WIDTH = 48
_HOW_IT_IS_TRIED = (
    "It is then run. If it does not work, torchmend takes it back, tries other releases, and asks "
    "again before it keeps one."
)
_SWITCHES = {
    "--dry-run": "show the plan from the tables; download and change nothing",
    "--allow-community": "accept wheels built by others than the package's makers",
    "--allow-shared-base": "allow a repair of the base Python, which other environments may share",
    "--allow-breaking": "keep a change even if something that worked stops working",
    "--allow-project-edit": "in a uv project, write the change to pyproject.toml and uv.lock",
    "--hold": "also write a constraints file, so that later installs keep the torch stack",
}


def add_change_options(parser: argparse.ArgumentParser, without: Collection[str] = ()) -> None:
    options.add(parser, "--python", "--yes", "--json", "--test", "--timeout", "--no-start")
    for flag, meaning in _SWITCHES.items():
        if flag not in without:
            parser.add_argument(flag, action="store_true", help=meaning)
    meaning = "run nothing; go by the files alone"
    parser.add_argument("--no-verify", dest="verify", action="store_false", help=meaning)
    group = parser.add_argument_group("sources (default: your pip and uv settings)")
    group.add_argument("-i", "--index-url", metavar="URL", help="the package index")
    group.add_argument("--extra-index-url", metavar="URL", action="append")
    wheels = "a folder or a page of wheels"
    group.add_argument("-f", "--find-links", metavar="PLACE", action="append", help=wheels)
    group.add_argument("--no-index", action="store_true", help="use only --find-links")
    parser.set_defaults(extra_index_url=[], find_links=[])


def options_from(given: argparse.Namespace) -> Options:
    if given.test is not None and not given.verify:
        raise InputError("--test cannot be combined with --no-verify.")
    return Options(**{f.name: getattr(given, f.name) for f in fields(Options) if f.name in given})


class Terminal(Dialogue):
    """With --json, standard output carries the result alone, and nothing is asked."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._interactive = can_ask() and not arguments.json
        self.progress = self._meter = DownloadMeter()
        self._lacked_yes = self._has_begun = self._has_proposed = False
        self._errors: dict[str, str] = {}
        self._proposed: tuple[PackageChange, ...] = ()
        self._told: set[str] = set()

    def begin(self, snapshot: Snapshot) -> None:
        self._show([] if self._has_begun else [environment_line(snapshot)])
        self._snapshot, self._has_begun = snapshot, True

    def finish(self, outcome: Outcome, when_unchanged: str) -> int:
        self._meter.end_line()
        if self._lacked_yes:
            outcome = replace(outcome, status="declined", problem=options.LACKS_YES)
        if self._arguments.json:
            show_json(outcome_data(outcome))
        else:
            if outcome.status == "planned" and getattr(self._arguments, "preview", False):
                return self._finish_preview(outcome)
            if outcome.status == "planned":
                show(["", *outline_lines(outcome, self._snapshot)])
            notes = tuple(note for note in outcome.notes if note not in self._told)
            show(closing_lines(replace(outcome, notes=notes), when_unchanged))
        return 0 if outcome.ok else 1

    def _finish_preview(self, outcome: Outcome) -> int:
        show(preview_lines(outcome))
        return 0 if outcome.ok else 1

    def may_download(self, outline: Outcome) -> bool:
        self._show(["", *outline_lines(outline, self._snapshot)])
        if self._interactive and not outline.plan.pin("torch"):
            return True
        return self._agreed("torch is a large download. Download it now?")

    def may_change(self, exact: Outcome) -> bool:
        is_another = self._has_proposed and exact.packages != self._proposed
        self._show(["", "That was taken back, for a better one."] * is_another)
        self._proposed = exact.packages
        self._show(proposal_lines(exact))
        self._told.update(exact.notes)
        if self._arguments.verify and not (self._arguments.yes or self._has_proposed):
            self._show(wrap(_HOW_IT_IS_TRIED))
        self._has_proposed = bool(exact.packages)
        return self._agreed("Make this change?")

    def _agreed(self, question: str) -> bool:
        self._lacked_yes = not (self._arguments.yes or self._interactive)
        return self._arguments.yes or (self._interactive and confirm(question))

    def consents(self, statement: str) -> bool:
        """--yes does not cover these consents, and promises that nothing is asked."""
        if self._arguments.yes or not self._interactive:
            return False
        self._show(["", *wrap(statement)])
        return confirm("Do you agree?")

    def say(self, news: str) -> None:
        self._meter.end_line()
        warn("\n".join(wrap(news, "  ")))

    def on_step(self, step: StepResult) -> None:
        self._show(step_lines(step, self._errors))

    def _show(self, lines: list[str]) -> None:
        self._meter.end_line()
        if not self._arguments.json:
            show(lines)


class DownloadMeter:
    """On standard error: one line that is redrawn, or a few plain ones in a log."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._name, self._shown_at, self._line_is_open = "", 0.0, False

    def __call__(self, name: str, done: int, total: int | None) -> None:
        now, finished = time.monotonic(), done == total
        pause = 0.2 if self._redraws else 10.0
        if name != self._name:
            self.end_line()
            self._name, self._shown_at = name, now
        if not finished and now - self._shown_at < pause:
            return
        self._shown_at = now
        amount = size_text(done) + (f" of {size_text(total)}" if total and not finished else "")
        line = f"  {printable(name)[:_NAME_WIDTH]:<{_NAME_WIDTH}}  {amount:<22}"
        sys.stderr.write(f"\r{line}" if self._redraws else line.rstrip())
        self._line_is_open = True
        if finished or not self._redraws:
            self.end_line()
        sys.stderr.flush()

    def end_line(self) -> None:
        if self._line_is_open:
            sys.stderr.write("\n")
        self._line_is_open = False
