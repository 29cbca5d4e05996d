import argparse
import difflib
import os
import re
import sys

from torchmend.commands import options
from torchmend.commands.api.explain import current_python_in, surroundings
from torchmend.commands.output.console import show, show_json, warn
from torchmend.commands.output.explain import cause_data, cause_lines, explanation_lines
from torchmend.commands.output.findings import diagnosis_data
from torchmend.diagnose.causes import pages
from torchmend.diagnose.log.engine import explain_log, is_recognised
from torchmend.diagnose.log.excerpt import excerpt_of_stream
from torchmend.model.errors import InputError
from torchmend.observe.text.log import Log
from torchmend.system.host import host_platform


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "log",
        nargs="?",
        default="-",
        metavar="FILE|CODE",
        help="an error log (default: standard input, or paste it), or a cause code to read about",
    )
    options.add_python(parser)
    options.add_from(parser)
    parser.add_argument("--no-env", action="store_true", help="use the text of the log alone")
    options.add_machine(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    cause = pages().get(arguments.log)
    if cause and not os.path.isfile(arguments.log):
        show_json(cause_data(cause)) if arguments.json else show(cause_lines(cause))
        return 0
    python, source = arguments.python, arguments.source
    if arguments.no_env and (python or source):
        raise InputError("--no-env cannot be combined with --python or --from.")
    if arguments.log == source == "-":
        raise InputError("The log and --from cannot both be standard input. Name a file for one.")
    log = Log(_read(arguments.log))
    if not (python or source or arguments.no_env):
        python = current_python_in(log)
    snapshot = surroundings(python, source, arguments.gpu, arguments.driver, arguments.platform)
    diagnosis = explain_log(log, snapshot)
    recognised = is_recognised(diagnosis)
    if arguments.json:
        show_json(diagnosis_data(diagnosis) | {"recognised": recognised})
    else:
        show(explanation_lines(diagnosis, snapshot))
    return 0 if recognised else 1


def _read(path: str) -> str:
    name = "The input" if path == "-" else path
    text = _read_input(name) if path == "-" else _read_file(path)
    if not text.strip():
        raise InputError(f"{name} is empty. Give the text of the error, with its traceback.")
    return text


def _read_input(name: str) -> str:
    if sys.stdin is None:
        return ""
    if not sys.stdin.isatty():
        return excerpt_of_stream(sys.stdin.buffer, name)
    keys = "Ctrl+Z and Enter" if host_platform() == "windows" else "Ctrl+D"
    warn(f"Paste the error, then press Enter, then {keys}.")
    return sys.stdin.read()


def _read_file(path: str) -> str:
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Name a log file; an environment goes in --python.")
    try:
        with open(path, "rb") as stream:
            return excerpt_of_stream(stream, path)
    except OSError as error:
        raise InputError(f"{path[:200]} cannot be read: {error.strerror}.{_hint(path)}") from None


def _hint(path: str) -> str:
    if re.search(r"(?:Error|error): ", path):
        return " To give the error itself, run `torchmend explain` and paste it."
    close = difflib.get_close_matches(path, pages(), 1, 0.7)
    return f" Did you mean the cause {close[0]}?" if close else ""
