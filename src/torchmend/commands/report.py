import argparse

from torchmend.commands import options
from torchmend.commands.api.report import report_on
from torchmend.commands.output.console import show, show_json
from torchmend.observe.redaction import redact
from torchmend.observe.stored import snapshot_data


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_snapshot(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    snapshot = options.snapshot_from(arguments)
    if arguments.json:
        show_json(snapshot_data(redact(snapshot)))
    else:
        show(report_on(snapshot).splitlines())
    return 0
