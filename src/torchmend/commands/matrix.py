import argparse

from torchmend.commands import options
from torchmend.commands.api.matrix import cuda_matrix, torch_matrix
from torchmend.commands.output.console import show, show_json
from torchmend.commands.output.matrix import cuda_lines, matrix_lines
from torchmend.model.machine import Machine
from torchmend.observe.environment.machine import with_stated_facts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--torch", metavar="VERSION", help="only this release, such as 2.8")
    subject.add_argument("--cuda", metavar="RELEASE", help="list this CUDA release's components")
    options.add_machine(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.cuda is not None:
        data = cuda_matrix(arguments.cuda, arguments.platform)
        lines = cuda_lines(data)
    else:
        machine = with_stated_facts(Machine(), arguments.gpu, arguments.driver)
        data = {"releases": torch_matrix(arguments.torch, arguments.platform, machine)}
        lines = matrix_lines(data["releases"])
    if arguments.json:
        show_json({"schema": 1, **data})
    else:
        show(lines)
    return 0
