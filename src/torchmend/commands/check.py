import argparse

from torchmend.commands import options
from torchmend.commands.api.check import diagnosis_of
from torchmend.commands.output.console import show, show_json
from torchmend.commands.output.findings import (
    diagnosis_data,
    diagnosis_lines,
    environment_line,
    verdict,
)
from torchmend.commands.output.stack import stack_data, stack_lines
from torchmend.model.finding import Diagnosis
from torchmend.model.snapshot import Snapshot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_snapshot(parser)
    options.add_json(parser)


def run(arguments: argparse.Namespace) -> int:
    snapshot = options.snapshot_from(arguments)
    diagnosis = diagnosis_of(snapshot)
    if arguments.json:
        show_json(diagnosis_data(diagnosis) | {"environment": stack_data(snapshot)})
    else:
        show([environment_line(snapshot), *stack_lines(snapshot), *diagnosis_lines(diagnosis)])
        partly = " in what could be checked" if diagnosis.ok and diagnosis.unchecked else ""
        show(["", f"Result: {verdict(diagnosis)}{partly}."])
        if arguments.source is None and _is_mendable(diagnosis, snapshot):
            from torchmend.diagnose.commands import torchmend_command

            show(["torchmend can do the mending, and undo it:"])
            show([f"      {torchmend_command(snapshot, 'fix')}"])
    return 0 if diagnosis.ok else 1


def _is_mendable(diagnosis: Diagnosis, snapshot: Snapshot) -> bool:
    has_goals = any(error.fix and error.fix.goals for error in diagnosis.errors)
    return has_goals and not snapshot.foreign and not snapshot.interpreter.externally_managed
