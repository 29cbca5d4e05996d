"""The changes to an environment, by torchmend and by others."""

import argparse
from dataclasses import replace
from itertools import pairwise

from torchmend.commands import options
from torchmend.commands.output.changes import (
    change_lines,
    counted,
    local_time,
    package_lines,
    size_text,
)
from torchmend.commands.output.console import columns, show_result, wrap
from torchmend.knowledge.stack import is_stack
from torchmend.mend.past.blame import later_installs
from torchmend.mend.past.lists import state_in_file
from torchmend.mend.past.states import noted_states, state_of, timestamp
from torchmend.mend.transaction import history as journals
from torchmend.mend.transaction.journal import Store
from torchmend.model.change import History, OthersChange, PackageChange
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.serialize import to_data
from torchmend.observe.collect import open_site, packages_of
from torchmend.observe.environment.locate import locate
from torchmend.observe.site import Site
from torchmend.observe.snapshots import PathText, take_snapshot
from torchmend.system.disk import size_of

_MAX_OCCASIONS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python", "--yes", "--json")
    parser.add_argument(
        "--prune", action="store_true", help="delete the backups; those changes cannot be undone"
    )
    other = "compare with a report, a `pip freeze` or a launcher's snapshot (- is standard input)"
    parser.add_argument("--against", metavar="FILE", help=other)
    parser.add_argument("--keep", type=int, metavar="N", help="with --prune: spare the newest N")


def run(arguments: argparse.Namespace) -> int:
    if arguments.against and arguments.prune:
        raise InputError("Give --against or --prune, not both.")
    if arguments.prune:
        return _prune(arguments, arguments.keep or 0)
    if arguments.keep is not None:
        raise InputError("--keep goes with --prune.")
    if arguments.against:
        return _compare(arguments)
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
    """List torchmend's changes, those of any other installer, and the states between them."""
    site = open_site(locate(python))
    snapshot, store = packages_of(site), _store(site)
    states, now = list(noted_states(snapshot)), state_of(snapshot)
    good = next((state for state in states if state.is_good), None)
    sequence = [replace(now, first_seen=timestamp()), *states]
    others = [
        OthersChange(old.last_seen, new.first_seen, old.changes_to(new), old.plugin_changes_to(new))
        for new, old in pairwise(sequence)
        if not new.made_by
    ]
    others = [change for change in others if change.packages or change.plugins]
    changes = journals.changes(store)
    if not (others or changes):
        for when, names in later_installs(snapshot)[::-1][:_MAX_OCCASIONS]:
            came = (PackageChange(name, None, now.versions[name]) for name in sorted(names))
            others.append(OthersChange(None, when, tuple(came)))
    return History(
        changes,
        size_of(store.root),
        good.last_seen if good else None,
        good.changes_to(now) if good else (),
        tuple(others),
        tuple(state.summary for state in states),
    )


def _compare(arguments: argparse.Namespace) -> int:
    snapshot = take_snapshot(arguments.python)
    there, here = state_in_file(arguments.against, snapshot), state_of(snapshot)
    changes = there.changes_to(here)
    facts = {"Python": (there.python, here.python), "driver": (there.driver, here.driver)}
    machine = [PackageChange(name, a, b) for name, (a, b) in facts.items() if a and b and a != b]
    rows = [(c.name, c.old or "absent", c.new or "absent") for c in (*machine, *changes)]
    # The stack first: a difference there is the likeliest reason that one of the two fails.
    rows.sort(key=lambda row: (row[0] not in facts, not is_stack(row[0])))
    lines = columns([("", "there", "here"), *rows], "  ") if rows else ["  No difference."]
    if not there.lists_everything:
        lines += ["", "The file seems to list only some packages, so others are not compared."]
    if changes and arguments.against != "-":
        lines += ["", "`torchmend restore --to FILE` installs the versions of that file."]
    data = {"against": there.source, "packages": to_data(changes), "machine": to_data(machine)}
    show_result(arguments.json, data, [f"Compared with {there.source}:", *lines])
    return 0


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
    entries = [(change.before, _others_lines(change)) for change in history.others]
    entries = [(change.time, change_lines(change)) for change in history.changes] + entries
    entries.sort(key=lambda entry: entry[0], reverse=True)
    lines = [line for _, entry in entries for line in entry]
    if history.changes:
        size = size_text(history.backup_size)
        lines += [
            "",
            f"`torchmend undo` takes the newest of its own back. The backups take {size}.",
        ]
    else:
        lines += [
            *([""] if lines else []),
            "torchmend has no change on record for this environment.",
        ]
    if history.last_good:
        since = f"since it was last seen without an error, on {local_time(history.last_good)}"
        heading = f"Changed {since}:" if history.since_last_good else f"No package changed {since}."
        lines += ["", *wrap(heading), *package_lines(history.since_last_good, "  ")]
    if history.states[1:] or (history.others and history.states):
        rows = [
            (str(s.number), local_time(s.last_seen), s.verdict, s.source) for s in history.states
        ]
        lines += ["", "States, for `torchmend restore --to NUMBER`:", *columns(rows, "  ")]
    return lines


def _others_lines(change: OthersChange) -> list[str]:
    if change.after is None:
        heading = "Installed later than most packages"
        moved = columns([(each.name, each.new or "") for each in change.packages], "       ")
    else:
        heading = f"Changed by another program since {local_time(change.after)}"
        moved = package_lines([*change.packages, *change.plugins], "       ")
    return [f"     {local_time(change.before)}  {heading}", *moved]
