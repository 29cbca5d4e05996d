"""torchmend build"""

import argparse

from torchmend.commands.api.build import open_build
from torchmend.commands.changing import Terminal, add_change_options, options_from
from torchmend.commands.output.build import build_data, built_lines, offer_lines, preflight_lines
from torchmend.commands.output.console import confirm, show, show_json, warn
from torchmend.mend.install import run_install
from torchmend.model.plan import Outcome
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import locate

_UNCHANGED = "That wheel is installed already."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SRC", help="a folder, a source archive or a git URL")
    parser.add_argument("--gpu", metavar="NAME", help="the GPU to build for (default: this one)")
    parser.add_argument(
        "--jobs", type=int, metavar="N", help="files to compile at once (default: by free memory)"
    )
    add_change_options(parser)


def run(arguments: argparse.Namespace) -> int:
    located = locate(arguments.python)
    snapshot = collect(located)
    options, dialogue = options_from(arguments), Terminal(arguments)
    settings = options.index_settings(snapshot)
    dialogue.begin(snapshot)
    say = (lambda lines: None) if arguments.json else show

    def install(package: str) -> Outcome:
        now = collect(located, machine=snapshot.machine)  # a build can take an hour
        return run_install(located, now, [package], (), options, dialogue)

    with open_build(arguments.source, located, snapshot, arguments.gpu, arguments.jobs) as build:
        if prebuilt := build.prebuilt(settings):
            say(offer_lines(prebuilt))
            may_ask = not (arguments.yes or arguments.json or arguments.dry_run)
            if may_ask and confirm("Install that instead of building?"):
                return dialogue.finish(install(prebuilt.name), _UNCHANGED)
        flight = build.check(may_clone=not arguments.dry_run)
        say(preflight_lines(flight))
        proceeds = flight.ok and not arguments.dry_run
        built = build.compile(flight, lambda news: warn(f"  {news}")) if proceeds else None
    say(built_lines(built) if built else [])
    outcome = install(str(built.wheel)) if built and built.wheel else None
    if arguments.json:
        show_json(build_data(prebuilt, flight, built, outcome))
    elif outcome:
        return dialogue.finish(outcome, _UNCHANGED)
    return 0 if (outcome.ok if outcome else flight.ok and not built) else 1
