"""Adds packages in versions that fit, or plans that for another machine."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace

from torchmend.index.settings import Settings, load_settings
from torchmend.knowledge.sources import prebuilt_package
from torchmend.mend.change import Course, Task, carry_out, recovered
from torchmend.mend.plan.goals import with_cuda_components
from torchmend.mend.plan.nearest import choose_stack
from torchmend.mend.plan.requests import parse_request, read_requirements
from torchmend.mend.plan.sources import Sources
from torchmend.mend.plan.stack import is_installed
from torchmend.mend.rehearsal import Conduct
from torchmend.mend.search import add_packages
from torchmend.model.environment import Interpreter, Platform
from torchmend.model.errors import InputError
from torchmend.model.plan import NoFit, Outcome, Progress, Request
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import Located, locate
from torchmend.observe.snapshots import PathText
from torchmend.system.host import host_platform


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
    find_links: Sequence[str] = (),
    no_index: bool = False,
    progress: Progress | None = None,
) -> Outcome:
    """Install packages, wheels and requirements files beside the torch stack. Never prompts.

    The arguments are the flags of `torchmend install`. Unless `ok`, the outcome says why not.
    Raises InputError if an argument is unusable.
    """
    located = locate(python)
    snapshot = collect(located)
    settings = load_settings(
        snapshot.interpreter, index_url=index_url, find_links=find_links, no_index=no_index
    )
    requests, settings = read_requests(packages, requirements, snapshot, settings)
    conduct = Conduct(settings, allow_community, allow_shared_base, progress)
    return run_install(located, snapshot, requests, dry_run, Course(conduct, hold, verify))


def read_requests(
    packages: Sequence[PathText], files: Sequence[PathText], snapshot: Snapshot, settings: Settings
) -> tuple[list[Request], Settings]:
    """The requests, and the settings with those that the files add."""
    if not (packages or files):
        raise InputError("Name a package to install, or a requirements file with -r.")
    listed = read_requirements(_as_list(files), snapshot)
    typed = filter(None, (parse_request(text, snapshot) for text in _as_list(packages)))
    settings = replace(
        settings,
        index_url=next(reversed(listed.option("--index-url")), settings.index_url),
        extra_index_urls=(*settings.extra_index_urls, *listed.option("--extra-index-url")),
        find_links=(*settings.find_links, *listed.option("--find-links")),
        trusted_hosts=(*settings.trusted_hosts, *listed.option("--trusted-host")),
        constraints=(*settings.constraints, *listed.option("--constraint")),
        no_index=settings.no_index or bool(listed.option("--no-index")),
    )
    return with_cuda_components([*listed.requests, *typed], snapshot), settings


def _as_list(given: Sequence[PathText] | PathText) -> list[str]:
    items = [given] if isinstance(given, str | os.PathLike) else given
    return [str(item) for item in items]


def target_snapshot(platform: Platform | None, python: str | None) -> Snapshot:
    """An empty environment on a machine that is only described."""
    python = python or f"{sys.version_info.major}.{sys.version_info.minor}"
    if not (match := re.fullmatch(r"(3\.\d{1,2}(?:\.\d{1,2})?)(t?)", python)):
        raise InputError(f"{python!r} is not a Python version such as 3.12.")
    platform = platform or host_platform()
    architecture = "aarch64" if platform == "macos" else "x86_64"
    interpreter = Interpreter(
        version=match[1], architecture=architecture, free_threaded=bool(match[2])
    )
    described = f"an empty Python {python} on {platform.title()}"
    return Snapshot("target", described, platform, interpreter=interpreter)


def outline_install(requests: Sequence[Request], snapshot: Snapshot, settings: Settings) -> Outcome:
    """What the tables say would be done. Nothing is downloaded."""
    try:
        plan = choose_stack(requests, snapshot, Sources(settings, offline=True).catalog)
    except NoFit as refusal:
        return Outcome("failed", problem=str(refusal))
    changing = tuple(pin for pin in plan.pins if not is_installed(pin, snapshot))
    plan = replace(plan, pins=changing)
    return Outcome("unchanged" if plan.empty else "planned", plan, notes=plan.notes)


def run_install(
    located: Located, snapshot: Snapshot, requests: list[Request], dry_run: bool, course: Course
) -> Outcome:
    if not dry_run:
        snapshot = recovered(located, snapshot, course)
    outline = outline_install(requests, snapshot, course.conduct.settings)
    # The release pages may list a wheel that the tables lack.
    may_be_listed = any(prebuilt_package(name) for name in {*snapshot.installed, *_names(requests)})
    hopeless = outline.status == "failed" and not may_be_listed
    if dry_run or hopeless or (outline.status == "unchanged" and not course.hold):
        return outline
    if not course.start(outline):
        return replace(
            outline, status="declined", problem=outline.problem or "Nothing was changed."
        )
    names = _names(requests)
    task = Task(
        located,
        snapshot,
        lambda rehearsal: (add_packages(rehearsal, requests), []),
        wanted=lambda finding: False,
        summary=f"Install {', '.join(names[:5])}{' and more' if names[5:] else ''}",
        may_build=True,
    )
    return carry_out(task, course)


def _names(requests: Sequence[Request]) -> list[str]:
    return list(dict.fromkeys(request.name for request in requests if request.name))
