"""Picks the command and turns errors into exit statuses.

A command is a module of this package with `add_arguments(parser)` and `run(arguments) -> int`.
Only the chosen one is imported.
"""

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Callable, Sequence

from torchmend.commands import options
from torchmend.commands.output.console import prepare_streams, warn
from torchmend.model.about import __version__
from torchmend.model.errors import InputError, TorchmendError
from torchmend.system import log

COMMANDS = {
    "check": "find what is wrong with an environment (the default)",
    "fix": "mend what check finds, with the smallest change",
    "install": "add packages in versions that fit",
    "undo": "take the last change back",
    "restore": "put the packages back as they were when it last worked",
    "history": "list the changes that torchmend and others have made",
    "explain": "name the cause of an error log, or describe a cause code",
    "verify": "really import, compile and run the stack, step by step",
    "report": "write a redacted report for a bug tracker",
    "why": "show who requires and who imports a package",
    "envs": "find the Python environments on this machine",
    "run": "run a program with the right CUDA libraries and compiler",
    "build": "build a CUDA extension from source",
    "cache": "show and clear the compile caches",
    "matrix": "show what fits with what",
    "menu": "check, then offer the main commands by number",
}


def main(argv: Sequence[str] | None = None) -> int:
    prepare_streams()
    words = list(sys.argv[1:] if argv is None else argv)
    is_path = words and words[0] not in COMMANDS and os.path.exists(words[0])
    is_option = words and words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")
    if not words or is_option or is_path:
        words.insert(0, "check")
    if argv is None:
        # As a short program of our own, we search for garbage seldom, and not at all on exit.
        # `check` ends right after its one analysis, so it need never search.
        gc.set_threshold(0 if words[0] == "check" else 200_000)
        atexit.register(gc.freeze)
        if words[0] != "check":
            import signal

            # As Ctrl+C does, this takes an unfinished change back and deletes temporary files.
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    arguments = _parser(words[0]).parse_args(words)
    if arguments.verbose:
        log.print_to_stderr()
    return reporting_errors(lambda: arguments.handler(arguments))


def reporting_errors(action: Callable[[], int]) -> int:
    try:
        status = action()
        sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        warn(f"torchmend: interrupted. {interrupt}".removesuffix(". "))
        return 130
    except BrokenPipeError:
        # The reader has gone; without this, Python complains again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (TorchmendError, OSError) as error:
        warn(f"torchmend: {error}")
        return 2 if isinstance(error, InputError) else 1
    return status


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="torchmend",
        description="Finds why a PyTorch + Triton + CUDA stack does not fit, and mends it.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"torchmend {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # The others are needed only for help, and for the error that lists them.
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        summary = COMMANDS[name]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f"torchmend.commands.{name}")
            module.add_arguments(command)
            options.add(command, "--verbose")
            command.set_defaults(handler=module.run)
    return parser
