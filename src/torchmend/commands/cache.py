"""The compile caches (Triton, Inductor, torch's extensions, the driver) and our downloads."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from torchmend.commands import options
from torchmend.commands.output.changes import counted, size_text
from torchmend.commands.output.console import columns, show, show_result, wrap
from torchmend.mend import caches
from torchmend.mend.caches import CACHE_NAMES
from torchmend.model.change import Cache
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.serialize import to_data
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import open_site, packages_of
from torchmend.observe.compilers import collect_toolchain
from torchmend.observe.environment.locate import locate
from torchmend.observe.snapshots import PathText


def clear_caches_if_changed(python: PathText | None = None) -> bool:
    """Clear the compile caches if the stack or Python has changed, by whatever installer.

    Returns whether it had. The first call for an environment counts as a change. It never prompts
    and imports nothing of the stack, so an application can call it at every start.
    """
    snapshot = cache_snapshot(python)
    changed = caches.stack_has_changed(snapshot)
    if changed:
        caches.clear_caches(snapshot)
    return changed


def cache_snapshot(python: PathText | None) -> Snapshot:
    """As much of a snapshot as the caches need: none of the analyses."""
    site = open_site(locate(python))
    if site.foreign:
        system = site.platform.title()
        raise TorchmendError(f"This environment is for {system}, and so are its caches.")
    return replace(packages_of(site), toolchain=collect_toolchain(site))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python", "--yes", "--json")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--clear", action="store_true", help="delete what the caches hold")
    action.add_argument(
        "--clear-if-changed",
        action="store_true",
        help="clear them, without asking, if any installer has changed the stack since last time",
    )
    parser.add_argument("--only", action="append", choices=CACHE_NAMES, help="just this cache")


def run(arguments: argparse.Namespace) -> int:
    if arguments.clear_if_changed:
        return _clear_if_changed(arguments)
    snapshot, names = cache_snapshot(arguments.python), arguments.only or CACHE_NAMES
    found = caches.find_caches(snapshot, names)
    show([] if arguments.json else cache_lines(found))
    if arguments.clear and any(cache.entries for cache in found):
        question = "Clear them? What they hold is compiled or fetched again when it is needed."
        options.require_yes(arguments, question)
    cleared = caches.clear_caches(snapshot, names) if arguments.clear else ()
    lines = ["", "Cleared:", *cache_lines(cleared)] if cleared else ["There is nothing to clear."]
    data = {"caches": to_data(found), "cleared": to_data(cleared)}
    show_result(arguments.json, data, lines if arguments.clear else [])
    return int(any(cache.stuck_entries for cache in cleared))


def _clear_if_changed(arguments: argparse.Namespace) -> int:
    if arguments.only:
        raise InputError("--only does not go with --clear-if-changed.")
    changed = clear_caches_if_changed(arguments.python)
    line = "The stack has changed: cleared the caches." if changed else "The stack is the same."
    show_result(arguments.json, {"changed": changed}, [line])
    return 0


def cache_lines(found: Sequence[Cache]) -> list[str]:
    rows = [(cache.name, size_text(cache.size), cache.path) for cache in found]
    lines = columns(rows)
    for cache in found:
        if cache.other_entries:
            others = counted(cache.other_entries, "other item")
            lines += wrap(f"Left alone, as not recognisably cache: {others} in {cache.path}")
        if cache.stuck_entries:
            stuck = counted(cache.stuck_entries, "item")
            lines += wrap(f"Could not delete, in use or not yours: {stuck} in {cache.path}")
    return lines
