"""The environments on this machine."""

import argparse
import os
from collections.abc import Iterator, Sequence

from torchmend.commands import options
from torchmend.commands.output.console import show, show_result, wrap
from torchmend.commands.output.findings import findings_data, verdict
from torchmend.commands.output.stack import stack_data, stack_rows
from torchmend.diagnose.engine import diagnose
from torchmend.model.errors import InputError
from torchmend.model.finding import Diagnosis
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import collect, open_site, packages_of
from torchmend.observe.environment.discover import discover
from torchmend.observe.environment.machine import collect_machine


def environments(roots: Sequence[str] = (), examine: bool = False) -> Iterator[Snapshot]:
    """One snapshot for each. Without `examine` it holds the interpreter and packages alone."""
    for root in roots:
        if not os.path.isdir(root):
            raise InputError(f"{root}: there is no such folder.")
    machine = collect_machine() if examine else None
    seen = set()
    for located in discover(roots):
        site = open_site(located)
        prefix = site.interpreter.prefix
        if prefix is None or (key := os.path.normcase(os.path.realpath(prefix))) in seen:
            continue
        seen.add(key)
        if examine:
            yield collect(located, site.view, None if site.foreign else machine)
        else:
            yield packages_of(site, located.because)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders",
        nargs="*",
        metavar="FOLDER",
        help="look in these folders and two levels below (default: the usual places)",
    )
    parser.add_argument("--check", action="store_true", help="give a verdict for each")
    options.add(parser, "--json")


def run(arguments: argparse.Namespace) -> int:
    listed = []
    failed = False
    for snapshot in environments(arguments.folders, examine=arguments.check):
        diagnosis = diagnose(snapshot) if arguments.check else None
        failed |= diagnosis is not None and not diagnosis.ok
        listed.append(stack_data(snapshot))
        if diagnosis:
            listed[-1]["findings"] = findings_data(diagnosis.findings)
        if not arguments.json:
            show(_lines(snapshot, diagnosis))
    none = "No Python environment found. To look elsewhere: torchmend envs FOLDER"
    closing = "To check one: torchmend --python PATH" if listed else none
    show_result(arguments.json, {"environments": listed}, [closing])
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
