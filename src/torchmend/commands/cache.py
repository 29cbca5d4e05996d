"""`torchmend cache`."""

import argparse

from torchmend.commands import options
from torchmend.commands.api.cache import clear_caches, clear_caches_if_changed, find_caches
from torchmend.commands.consent import require_yes
from torchmend.commands.output.console import show, show_json
from torchmend.commands.output.history import cache_lines, report
from torchmend.mend.caches import CACHE_NAMES
from torchmend.model.errors import InputError
from torchmend.model.serialize import to_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_python(parser)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--clear", action="store_true", help="delete what the caches hold")
    action.add_argument(
        "--clear-if-changed",
        action="store_true",
        help="clear them, without asking, if any installer has changed the stack since last time",
    )
    parser.add_argument("--only", action="append", choices=CACHE_NAMES, help="just this cache")
    options.add_yes(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.clear_if_changed:
        return _clear_if_changed(arguments)
    names = arguments.only or CACHE_NAMES
    caches = find_caches(arguments.python, names)
    if not arguments.json:
        show(cache_lines(caches))
    if arguments.clear and any(cache.entries for cache in caches):
        require_yes(arguments, "Clear them? What they hold is compiled again when it is needed.")
    cleared = clear_caches(arguments.python, names) if arguments.clear else ()
    if arguments.json:
        show_json(report(caches=to_data(caches), cleared=to_data(cleared)))
    elif arguments.clear:
        show(["", "Cleared:", *cache_lines(cleared)] if cleared else ["There is nothing to clear."])
    return int(any(cache.stuck_entries for cache in cleared))


def _clear_if_changed(arguments: argparse.Namespace) -> int:
    if arguments.only:
        raise InputError("--only does not go with --clear-if-changed.")
    changed = clear_caches_if_changed(arguments.python)
    if arguments.json:
        show_json(report(changed=changed))
    else:
        show(
            ["The stack has changed: cleared the caches." if changed else "The stack is the same."]
        )
    return 0
