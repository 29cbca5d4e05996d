"""Builds a CUDA extension from source against the environment's own torch."""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchmend.commands.changing import Terminal, add_change_options, options_from
from torchmend.commands.output.console import columns, confirm, show, show_json, warn, wrap
from torchmend.commands.output.findings import findings_data, findings_lines
from torchmend.commands.output.outcome import outcome_data
from torchmend.index.http import without_credentials
from torchmend.index.settings import Settings
from torchmend.knowledge.sources import prebuilt_package
from torchmend.mend.install import run_install
from torchmend.mend.plan.requests import real_name
from torchmend.mend.plan.sources import Sources
from torchmend.model.errors import InputError
from torchmend.model.plan import Outcome
from torchmend.model.snapshot import Snapshot
from torchmend.model.wheel import Wheel
from torchmend.observe.collect import collect, open_site
from torchmend.observe.environment.locate import locate
from torchmend.observe.environment.machine import with_stated_facts
from torchmend.observe.probes.child import runnable_python
from torchmend.toolchain.build_setup import BuildSetup
from torchmend.toolchain.compile import Built, build_wheel
from torchmend.toolchain.preflight import preflight
from torchmend.toolchain.sources import SourceTree, clone, open_source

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

    runnable_python(snapshot)
    if arguments.jobs is not None and arguments.jobs < 1:
        raise InputError("--jobs must be at least 1.")
    target = replace(snapshot, machine=with_stated_facts(snapshot.machine, arguments.gpu, None))
    with tempfile.TemporaryDirectory(prefix="tm", ignore_cleanup_errors=True) as folder:
        site, scratch = open_site(located), Path(folder)
        project = open_source(arguments.source, scratch)
        if prebuilt := find_prebuilt(project, target, settings):
            say(offer_lines(prebuilt))
            may_ask = not (arguments.yes or arguments.json or arguments.dry_run)
            if may_ask and confirm("Install that instead of building?"):
                return dialogue.finish(install(prebuilt.name), _UNCHANGED)
        build = preflight(project, site, target, os.environ, arguments.jobs)
        # A repository is cloned only once nothing else stands in the way.
        if build.ok and not (arguments.dry_run or project.folder):
            build = preflight(clone(project, scratch), site, target, os.environ, arguments.jobs)
        say(preflight_lines(build))
        proceeds = build.ok and not arguments.dry_run
        built = build_wheel(build, scratch, lambda news: warn(f"  {news}")) if proceeds else None
    say(built_lines(built) if built else [])
    outcome = install(str(built.wheel)) if built and built.wheel else None
    if arguments.json:
        show_json(build_data(prebuilt, build, built, outcome))
    elif outcome:
        return dialogue.finish(outcome, _UNCHANGED)
    return 0 if (outcome.ok if outcome else build.ok and not built) else 1


def find_prebuilt(project: SourceTree, snapshot: Snapshot, settings: Settings) -> Wheel | None:
    """A published wheel that would spare the build, going by the tables and --find-links."""
    name = real_name(project.name, snapshot)
    package = prebuilt_package(name)
    unserved = package and any(g.sm in package.unserved_sm for g in snapshot.machine.gpus or ())
    if unserved or not snapshot.torch:
        return None
    return next(Sources(settings).catalog(name, snapshot, snapshot.torch), None)


def offer_lines(wheel: Wheel) -> list[str]:
    origin = f"{'a community build ' if wheel.community else ''}from {wheel.source or wheel.url}"
    offer = f"A prebuilt wheel fits, and spares the build: {wheel.filename}, {origin}."
    return ["", *wrap(f"{offer} `torchmend install {wheel.name}` installs it.")]


def preflight_lines(build: BuildSetup) -> list[str]:
    lines = ["", f"Preflight for {build.source.name}"]
    lines += columns(list(build.choices.items()), "  ")
    verdict = "Ready to build." if build.ok else "Nothing was built."
    return [*lines, *findings_lines(build.findings), "", verdict]


def built_lines(built: Built) -> list[str]:
    if built.wheel:
        return [f"Built {built.wheel}"]
    lines = ["", "The build failed:", *(f"  {line}" for line in built.last_lines)]
    return [*lines, *findings_lines(built.findings), "", f"The whole log is {built.log}"]


def build_data(
    prebuilt: Wheel | None, build: BuildSetup, built: Built | None, outcome: Outcome | None
) -> dict[str, Any]:
    return {
        "schema": 1,
        "package": build.source.name,
        "prebuilt": without_credentials(prebuilt.url) if prebuilt else None,
        "settings": build.variables.changes({}),
        "findings": findings_data((*(built.findings if built else ()), *build.findings)),
        "log": str(built.log) if built else None,
        "wheel": str(built.wheel) if built and built.wheel else None,
        "install": outcome_data(outcome) if outcome else None,
    }
