"""torchmend run"""

import argparse
import os

from torchmend.commands.api.run import run_settings
from torchmend.commands.options import add_python
from torchmend.commands.output.console import warn
from torchmend.commands.output.settings import SHELLS, settings_lines
from torchmend.model.errors import InputError
from torchmend.observe.environment.locate import locate
from torchmend.system.programs import hand_over

_PYTHON = ("python", "python3", "python.exe")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_python(parser)
    parser.add_argument(
        "--print", dest="shell", choices=SHELLS, help="print the settings for a shell instead"
    )
    parser.add_argument(
        "--no-compiler", action="store_true", help="let Triton run without a C compiler"
    )
    parser.add_argument(
        "--pip-cuda",
        action="store_true",
        help="use pip's CUDA even in place of Triton's own or another toolkit",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND ...")


def run(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if bool(command) == bool(arguments.shell):
        raise InputError("Give either a command, as in `run -- python app.py`, or --print SHELL.")
    located = locate(arguments.python)
    settings = run_settings(located, arguments.no_compiler, arguments.pip_cuda)
    for note in settings.notes:
        warn(f"torchmend: {note}")
    if command:
        program = located.executable if command[0] in _PYTHON else command[0]
        return hand_over([program, *command[1:]], settings.applied_to(os.environ))
    for line in settings_lines(settings, arguments.shell):
        print(line)  # unfiltered: a shell reads it, and needs each path exactly
    return 0
