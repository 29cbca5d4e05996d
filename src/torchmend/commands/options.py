"""The options that several commands share."""

import argparse
from typing import Any

from torchmend.commands.output.console import can_ask, confirm
from torchmend.model.about import DEFAULT_TIMEOUT_S
from torchmend.model.errors import TorchmendError

LACKS_YES = "Nothing was changed. Add --yes to go ahead without being asked."
_SHARED: dict[str, dict[str, Any]] = {
    "program": {
        "nargs": "?",
        "metavar": "PROGRAM",
        "help": "an application's folder, a plug-in's, a script or a notebook (default: the "
        "application that the environment belongs to)",
    },
    "--python": {
        "metavar": "PATH",
        "help": "an interpreter, an environment's folder or an app's folder (default: the active "
        "environment, one in the current folder, then python on PATH)",
    },
    "--from": {
        "dest": "source",
        "metavar": "FILE",
        "help": "read a pasted report or a snapshot instead of an environment "
        "(- is standard input)",
    },
    "--gpu": {"metavar": "NAME", "help": 'such as "RTX 4070 Ti" or sm89; or none'},
    "--driver": {"metavar": "VERSION", "help": "the NVIDIA driver, such as 580.88"},
    "--platform": {"choices": ("windows", "linux", "macos")},
    "--test": {"metavar": "CMD", "help": "also run this command of yours, which must succeed"},
    "--no-start": {
        "dest": "start",
        "action": "store_false",
        "help": "do not start the application for a test",
    },
    "--timeout": {
        "type": float,
        "default": DEFAULT_TIMEOUT_S,
        "metavar": "SECONDS",
        "help": "the time limit of each step that is run (default: %(default)s)",
    },
    "--json": {"action": "store_true", "help": "print JSON instead of text"},
    "-y --yes": {"action": "store_true", "help": "do not ask first"},
    "-v --verbose": {"action": "store_true", "help": "tell what is looked at, run and fetched"},
}


def add(parser: argparse.ArgumentParser, *flags: str, group: str | None = None) -> None:
    place = parser.add_argument_group(group) if group else parser
    for names, details in _SHARED.items():
        if names.split()[-1] in flags:
            place.add_argument(*names.split(), **details)


def add_machine(parser: argparse.ArgumentParser) -> None:
    add(parser, "--gpu", "--driver", "--platform", group="facts that the source lacks")


def require_yes(arguments: argparse.Namespace, question: str) -> None:
    if not arguments.yes and (arguments.json or not can_ask()):
        raise TorchmendError(LACKS_YES)
    if not (arguments.yes or confirm(question)):
        raise TorchmendError("Nothing was changed.")
