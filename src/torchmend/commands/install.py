"""`torchmend install`"""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from torchmend.commands.changing import Terminal, add_change_options, options_from
from torchmend.commands.output.console import show
from torchmend.commands.output.exports import FORMATS, export_lines
from torchmend.mend.install import run_install, target_snapshot
from torchmend.mend.options import Dialogue
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.plan import Outcome, Progress
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import Located, locate
from torchmend.observe.environment.machine import with_stated_facts
from torchmend.observe.snapshots import PathText


def install(
    packages: Sequence[PathText] = (),
    python: PathText | None = None,
    *,
    requirements: Sequence[PathText] = (),
    dry_run: bool = False,
    allow_community: bool = False,
    allow_shared_base: bool = False,
    hold: bool = False,
    verify: bool = True,
    index_url: str | None = None,
    extra_index_url: Sequence[str] = (),
    find_links: Sequence[str] = (),
    no_index: bool = False,
    gpu: str | None = None,
    driver: str | None = None,
    platform: str | None = None,
    python_version: str | None = None,
    progress: Progress | None = None,
) -> Outcome:
    """Install packages, wheels and requirements files beside the torch stack. Never prompts.

    The arguments are the flags of `torchmend install`. Unless `ok`, the outcome says why not.
    Raises InputError if an argument is unusable.
    """
    return _install(argparse.Namespace(**locals()), Dialogue(progress))


def _install(given: argparse.Namespace, dialogue: Dialogue) -> Outcome:
    located, snapshot = _target(given)
    options = options_from(given)
    return run_install(located, snapshot, given.packages, given.requirements, options, dialogue)


def _target(given: argparse.Namespace) -> tuple[Located | None, Snapshot]:
    elsewhere = given.platform or given.python_version
    if elsewhere and given.python:
        raise InputError("--platform and --python-version describe another machine: drop --python.")
    if elsewhere and not given.dry_run:
        raise InputError("--platform and --python-version only plan: add --dry-run.")
    located = None if elsewhere else locate(given.python)
    found = collect(located) if located else target_snapshot(given.platform, given.python_version)
    machine = with_stated_facts(found.machine, given.gpu, given.driver)
    return located, replace(found, machine=machine)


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
        dest="requirements",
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
    if not arguments.export:
        terminal = Terminal(arguments)
        return terminal.finish(_install(arguments, terminal), "All of that is installed already.")
    if arguments.json:
        raise InputError("Give --export or --json, not both.")
    arguments.dry_run = True
    outline = _install(arguments, Dialogue())
    if outline.problem:
        raise TorchmendError(outline.problem)
    show(export_lines(outline.plan, _target(arguments)[1], arguments.export))
    return 0
