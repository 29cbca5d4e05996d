import argparse

from torchmend.commands import options
from torchmend.commands.api.environments import environments
from torchmend.commands.output.console import show, show_json, wrap
from torchmend.commands.output.findings import finding_data, verdict
from torchmend.commands.output.stack import stack_data, stack_rows
from torchmend.diagnose.engine import diagnose
from torchmend.model.finding import Diagnosis
from torchmend.model.snapshot import Snapshot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="*",
        metavar="FOLDER",
        help="look in these folders and two levels below (default: the usual places)",
    )
    parser.add_argument("--check", action="store_true", help="give a verdict for each")
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    listed = []
    failed = False
    for snapshot in environments(arguments.folders, examine=arguments.check):
        diagnosis = diagnose(snapshot) if arguments.check else None
        failed |= diagnosis is not None and not diagnosis.ok
        listed.append(stack_data(snapshot))
        if diagnosis:
            listed[-1]["findings"] = [finding_data(finding) for finding in diagnosis.findings]
        if not arguments.json:
            show(_lines(snapshot, diagnosis))
    if arguments.json:
        show_json({"schema": 1, "environments": listed})
    elif listed:
        show(["To check one: torchmend --python PATH"])
    else:
        show(["No Python environment found. To look elsewhere: torchmend envs FOLDER"])
    return int(failed)


def _lines(snapshot: Snapshot, diagnosis: Diagnosis | None) -> list[str]:
    rows = dict(stack_rows(snapshot))
    parts = [f"Python {rows['Python']}", f"torch {rows['torch']}"]
    if snapshot.tritons:
        parts.append(rows["Triton"])
    lines = [snapshot.interpreter.executable or "", *wrap("; ".join(parts), "    ")]
    if diagnosis:
        first = f": {diagnosis.errors[0].title}" if diagnosis.errors else ""
        lines += wrap(verdict(diagnosis) + first, "    ")
    return [*lines, ""]
