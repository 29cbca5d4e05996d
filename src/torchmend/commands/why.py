import argparse

from torchmend.commands import options
from torchmend.commands.api.why import why
from torchmend.commands.output.console import show, show_json
from torchmend.commands.output.findings import environment_line
from torchmend.commands.output.why import usage_data, usage_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a package or a module, such as triton")
    options.add_python(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    snapshot, usage = why(arguments.name, arguments.python)
    if arguments.json:
        show_json(usage_data(snapshot, usage))
    else:
        show([environment_line(snapshot), "", *usage_lines(snapshot, usage)])
    return 0
