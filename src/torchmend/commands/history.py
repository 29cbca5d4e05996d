"""The changes that torchmend has made to an environment."""

import argparse

from torchmend.commands import options
from torchmend.commands.output.changes import (
    change_lines,
    counted,
    local_time,
    package_lines,
    size_text,
)
from torchmend.commands.output.console import show_result, wrap
from torchmend.mend.states import load_state, versions_in
from torchmend.mend.transaction import history as journals
from torchmend.mend.transaction.journal import Store
from torchmend.model.change import History, differences
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.serialize import to_data
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate
from torchmend.observe.site import Site
from torchmend.observe.snapshots import PathText
from torchmend.system.disk import size_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python", "--yes", "--json")
    parser.add_argument(
        "--prune", action="store_true", help="delete the backups; those changes cannot be undone"
    )
    parser.add_argument("--keep", type=int, metavar="N", help="with --prune: spare the newest N")


def run(arguments: argparse.Namespace) -> int:
    if arguments.prune:
        return _prune(arguments, arguments.keep or 0)
    if arguments.keep is not None:
        raise InputError("--keep goes with --prune.")
    found = history(arguments.python)
    show_result(arguments.json, to_data(found), history_lines(found))
    return 0


def _prune(arguments: argparse.Namespace, keep: int) -> int:
    if keep < 0:
        raise InputError("The number of changes to keep cannot be negative.")
    question = "Delete the backups, so that those changes can no longer be undone?"
    options.require_yes(arguments, question)
    count = journals.prune(own_store(arguments.python), keep)
    line = f"Forgot {counted(count, 'change')}." if count else "There is nothing to forget."
    show_result(arguments.json, {"pruned": count}, [line])
    return 0


def history(python: PathText | None = None) -> History:
    """List torchmend's changes, and what any installer has changed since the last good state."""
    site = open_site(locate(python))
    store, good = _store(site), load_state("good", site.interpreter.prefix or "")
    since = (
        differences(good.versions, versions_in(site.interpreter, site.installed)) if good else ()
    )
    return History(journals.changes(store), size_of(store.root), good.time if good else None, since)


def own_store(python: PathText | None) -> Store:
    site = open_site(locate(python))
    if site.foreign:
        system = site.platform.title()
        raise TorchmendError(f"This environment is for {system}. Run torchmend there to change it.")
    return _store(site)


def _store(site: Site) -> Store:
    if not site.interpreter.prefix:
        raise TorchmendError("The files do not show where this Python keeps its packages.")
    return Store(site.interpreter.prefix)


def history_lines(history: History) -> list[str]:
    lines = [line for change in history.changes for line in change_lines(change)]
    if lines:
        size = size_text(history.backup_size)
        lines += ["", f"`torchmend undo` takes the newest back. The backups take {size}."]
    else:
        lines.append("torchmend has no change on record for this environment.")
    if history.last_good:
        since = f"since it was last seen without an error, on {local_time(history.last_good)}"
        heading = f"Changed {since}:" if history.since_last_good else f"No package changed {since}."
        lines += ["", *wrap(heading), *package_lines(history.since_last_good, "  ")]
    return lines
