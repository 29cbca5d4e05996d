"""Takes the last change back."""

import argparse
import os
from collections.abc import Iterator
from contextlib import suppress

from torchmend.commands import options
from torchmend.commands.cache import cache_snapshot
from torchmend.commands.history import own_store
from torchmend.commands.output.changes import change_lines
from torchmend.commands.output.console import show, show_result, warn, wrap
from torchmend.diagnose.commands import torchmend_command
from torchmend.mend.caches import clear_caches
from torchmend.mend.past.states import note
from torchmend.mend.transaction import history as journals
from torchmend.mend.transaction.conflicts import ChangedSinceError
from torchmend.mend.transaction.journal import DamagedJournalError, Store
from torchmend.model.change import Change
from torchmend.model.errors import TorchmendError
from torchmend.model.requirements import requirements_of
from torchmend.model.serialize import to_data
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import satisfies
from torchmend.observe.snapshots import PathText


def undo(
    python: PathText | None = None, *, expected: Change | None = None, allow_breaking: bool = False
) -> Change | None:
    """Take the last change back, or roll an interrupted one back, and return it.

    Returns None if there is none. Raises TorchmendError, having changed nothing, if its files have
    changed since or are in use, if the last change is not `expected`, or (without `allow_breaking`)
    if a package that was installed later needs it.
    """
    store, snapshot = own_store(python), cache_snapshot(python)
    last = None
    try:
        last = journals.newest(store)
        if last and not allow_breaking and (needs := _later_needs(last, store, snapshot)):
            raise TorchmendError(
                f"{' '.join(needs)} Nothing was changed. Uninstall what came later first, or add "
                "--allow-breaking to undo all the same."
            )
        if last:
            note(snapshot)
        change = journals.undo_last(store, expected)
    except (ChangedSinceError, DamagedJournalError) as error:
        if os.path.lexists(store.pending):
            raise
        raise type(error)("\n".join([str(error), *_ways_on(last, snapshot)])) from None
    except KeyboardInterrupt:
        if journals.newest(store) != last:
            clear_caches(cache_snapshot(python))
        raise
    if change:
        clear_caches(snapshot := cache_snapshot(python))
        note(snapshot, made_by="undo")
    return change


def _later_needs(change: Change, store: Store, snapshot: Snapshot) -> list[str]:
    """Needs that were there before the change were unmet then too: to that, undo may return."""
    if change.interrupted:
        return []
    moved = {package.name: package for package in change.packages}
    made = os.path.getmtime(store.finished(change.number))
    needs = []
    for user in snapshot.installed.values():
        if user.name in moved or os.lstat(user.metadata_path or "").st_mtime <= made:
            continue
        for wanted in requirements_of(user, snapshot, moved.__contains__):
            package, specifier = moved[wanted.name], str(wanted.specifier)
            if satisfies(package.new, specifier) and not satisfies(package.old, specifier):
                fate = f"take back to {package.old}" if package.old else "remove"
                needs.append(
                    f"{user.name} {user.version} was installed later and needs "
                    f"{wanted.name}{specifier}, which this would {fate}."
                )
    return needs


def _ways_on(change: Change | None, snapshot: Snapshot) -> Iterator[str]:
    packages = change.packages if change else ()
    if earlier := [f"{package.name}=={package.old}" for package in packages if package.old]:
        yield "To get the earlier versions in place of what is there now:"
        yield f"  {torchmend_command(snapshot, 'install', *earlier)}"
    if added := [package.name for package in packages if not package.old]:
        yield f"To be rid of what it added, uninstall {', '.join(added)} with pip or uv."
    yield "To keep the files as they are now, and forget torchmend's changes and their backups:"
    yield f"  {torchmend_command(snapshot, 'history', '--prune')}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python", "--yes", "--json")
    meaning = "even if a package that was installed later needs the change"
    parser.add_argument("--allow-breaking", action="store_true", help=meaning)


def run(arguments: argparse.Namespace) -> int:
    store, allowed = own_store(arguments.python), arguments.allow_breaking
    change = None
    with suppress(DamagedJournalError):  # `undo` says what to do about that
        change = journals.newest(store)
    if change:
        show([] if arguments.json else ["The last change:", *change_lines(change)])
        if allowed or not arguments.yes:
            needs = _later_needs(change, store, cache_snapshot(arguments.python))
            for need in needs:
                warn("\n".join(wrap(need, "Warning: ", "  ")))
            allowed |= bool(needs)  # the question comes after the warning
        options.require_yes(arguments, "Take it back?")
    undone = undo(arguments.python, expected=change, allow_breaking=allowed)
    line = "The environment is as it was before it." if undone else "There is nothing to undo."
    show_result(arguments.json, {"undone": to_data(undone)}, [line])
    return 0
