"""The options that several commands share."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torchmend.model.snapshot import Snapshot


def add_python(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="an interpreter, an environment's folder or an app's folder (default: the active "
        "environment, one in the current folder, then python on PATH)",
    )


def add_from(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--from",
        dest="source",
        metavar="FILE",
        help="read a pasted report or a snapshot instead of an environment (- is standard input)",
    )


def add_machine(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("facts that the source lacks")
    group.add_argument("--gpu", metavar="NAME", help='such as "RTX 4070 Ti" or sm89; or none')
    group.add_argument("--driver", metavar="VERSION", help="the NVIDIA driver, such as 580.88")
    group.add_argument("--platform", choices=("windows", "linux", "macos"))


def add_snapshot(parser: argparse.ArgumentParser) -> None:
    """The options that `snapshot_from` reads."""
    add_python(parser)
    add_from(parser)
    add_machine(parser)


def snapshot_from(arguments: argparse.Namespace) -> "Snapshot":
    from torchmend.observe.snapshots import take_snapshot

    return take_snapshot(
        arguments.python, arguments.source, arguments.gpu, arguments.driver, arguments.platform
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def add_yes(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask first")
