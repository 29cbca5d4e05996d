"""torchmend verify"""

import argparse

from torchmend.commands.api.verify import verify
from torchmend.commands.options import add_json, add_python
from torchmend.commands.output.console import show, show_json
from torchmend.commands.output.verify import step_lines, verdict_lines, verification_data
from torchmend.diagnose.verification import DEFAULT_TIMEOUT_S


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_python(parser)
    parser.add_argument(
        "--import",
        dest="imports",
        action="append",
        default=[],
        metavar="MODULE",
        help="also import this module (may be repeated)",
    )
    parser.add_argument("--gpu", metavar="NAME", help="compile the Triton kernel for this GPU")
    parser.add_argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT_S,
        metavar="SECONDS",
        help="the time limit of each step (default: %(default)s)",
    )
    add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    verification = verify(
        arguments.python,
        imports=arguments.imports,
        gpu=arguments.gpu,
        timeout=arguments.timeout,
        on_step=None if arguments.json else lambda step: show(step_lines(step)),
    )
    if arguments.json:
        show_json(verification_data(verification))
    else:
        show(verdict_lines(verification))
    return 0 if verification.ok else 1
