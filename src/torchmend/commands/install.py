"""`torchmend install`"""

import argparse
from dataclasses import replace

from torchmend.commands.api.install import (
    outline_install,
    read_requests,
    run_install,
    target_snapshot,
)
from torchmend.commands.changing import Dialogue, add_change_options, settings_from
from torchmend.commands.output.console import show
from torchmend.commands.output.exports import FORMATS, export_lines
from torchmend.model.errors import InputError, TorchmendError
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import locate
from torchmend.observe.environment.machine import with_stated_facts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "packages",
        metavar="PACKAGE",
        nargs="*",
        help="a name, a requirement such as torch==2.8.0+cu128, or a wheel's path or URL",
    )
    parser.add_argument(
        "-r",
        "--requirement",
        metavar="FILE",
        action="append",
        default=[],
        help="install what the file lists, with the installed torch stack held in place",
    )
    add_change_options(parser)
    parser.add_argument("--export", choices=FORMATS, help="print the dry run's plan as such a file")
    group = parser.add_argument_group("the machine to choose for (default: this one)")
    group.add_argument("--gpu", metavar="NAME", help='such as "RTX 4070 Ti" or sm89; or none')
    group.add_argument("--driver", metavar="VERSION", help="the NVIDIA driver, such as 580.88")
    group = parser.add_argument_group("an empty environment elsewhere (needs --dry-run)")
    group.add_argument("--platform", choices=("windows", "linux", "macos"))
    group.add_argument("--python-version", metavar="X.Y", help="such as 3.12, or 3.14t")


def run(arguments: argparse.Namespace) -> int:
    elsewhere = arguments.platform or arguments.python_version
    _check_usage(arguments, elsewhere)
    located = None if elsewhere else locate(arguments.python)
    snapshot = (
        collect(located)
        if located
        else target_snapshot(arguments.platform, arguments.python_version)
    )
    machine = with_stated_facts(snapshot.machine, arguments.gpu, arguments.driver)
    snapshot = replace(snapshot, machine=machine)
    requests, settings = read_requests(
        arguments.packages, arguments.requirement, snapshot, settings_from(arguments, snapshot)
    )
    if arguments.export:
        outline = outline_install(requests, snapshot, settings)
        if outline.problem:
            raise TorchmendError(outline.problem)
        show(export_lines(outline.plan, snapshot, arguments.export))
        return 0
    dialogue = Dialogue(arguments, snapshot)
    if located:
        course = dialogue.course(settings)
        outcome = run_install(located, snapshot, requests, arguments.dry_run, course)
    else:
        outcome = outline_install(requests, snapshot, settings)
    return dialogue.finish(outcome, "All of that is installed already.")


def _check_usage(arguments: argparse.Namespace, elsewhere: str | None) -> None:
    if elsewhere and arguments.python:
        raise InputError("--platform and --python-version describe another machine: drop --python.")
    if elsewhere and not (arguments.dry_run or arguments.export):
        raise InputError("--platform and --python-version only plan: add --dry-run.")
    if arguments.export and arguments.json:
        raise InputError("Give --export or --json, not both.")
