"""The steps that start an application, and what its log then says of each plug-in."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from torchmend.knowledge.applications import Application, applications
from torchmend.model.finding import ProgramResult
from torchmend.model.program import Program
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import StepResult
from torchmend.observe.probes.steps import Step
from torchmend.observe.programs.homes import Home, find_home
from torchmend.observe.text.log import Log
from torchmend.observe.text.plugins import plugins_in
from torchmend.system.files import FileView

_MAX_DETAIL = 300
_ORDER = ("fails", "unknown", "loads")


def program_steps(snapshot: Snapshot, may_start: bool) -> Iterator[Step]:
    for program in snapshot.programs:
        step = Step(step_name(program.name), f"load {program.name}", "", program=program.name)
        if program.kind == "script":
            title, function = f"run the imports of {program.name}", "programs.import_script"
            yield replace(step, title=title, function=function, arguments=(program.path,))
        elif program.application:
            yield replace(step, needs=(step_name(program.application),))
        else:
            yield _start(replace(step, title=f"start {program.name}"), program, snapshot, may_start)


def step_name(program: str) -> str:
    return f"program:{program}"


def plugin_result(step: Step, start_log: str) -> StepResult:
    log = _parsed(start_log)
    plugin = next((each for each in plugins_in(log) if each.name == step.program), None)
    if plugin is None:
        return StepResult(step.name, step.title, "skipped", "the log does not mention it")
    if not plugin.failed:
        return StepResult(step.name, step.title, "passed")
    raised = [t for t in log.tracebacks if t.frames and t.type and t.last_line in plugin.lines]
    detail = log.lines[raised[0].last_line if raised else plugin.lines.start]
    output = "\n".join(log.lines[plugin.lines.start : plugin.lines.stop])
    return StepResult(step.name, step.title, "failed", detail[:_MAX_DETAIL], output=output)


def program_results(
    snapshot: Snapshot, results: Mapping[str, StepResult | None]
) -> tuple[ProgramResult, ...]:
    found = []
    for program in snapshot.programs:
        result = results.get(step_name(program.name)) or StepResult("", "", "skipped")
        known = ProgramResult(program.name, program.kind, program.path, "unknown", result.detail)
        if result.status != "skipped":
            known = replace(known, status="loads" if result.status == "passed" else "fails")
        found.append(known)
    return tuple(sorted(found, key=lambda each: _ORDER.index(each.status)))


def used_packages(snapshot: Snapshot) -> set[str] | None:
    """In an application, those that its programs use; else None."""
    if all(program.kind != "application" for program in snapshot.programs):
        return None
    return {name for program in snapshot.programs for name in program.uses}


def _start(step: Step, program: Program, snapshot: Snapshot, may_start: bool) -> Step:
    application = next(each for each in applications() if each.name == program.name)
    entry = os.path.join(program.path, application.entry or "")
    if application.trial_start is None or not os.path.isfile(entry):
        return replace(
            step, cannot_run=f"torchmend knows no way to start {program.name} for a test"
        )
    if not may_start:
        return replace(step, cannot_run="starting it was not asked for")
    arguments = (entry, list(_arguments(application, program.path, snapshot)))
    return replace(step, function="programs.start", arguments=arguments)


def _arguments(application: Application, code: str, snapshot: Snapshot) -> Iterator[str]:
    start, home = application.trial_start, find_home(snapshot.interpreter, None)
    assert start
    yield from start.arguments
    yield from () if snapshot.machine.gpus else start.without_gpu
    if home is None or home.code != code:
        home = Home(application, code, snapshot.interpreter)
    options = list(start.options.items())
    if home.folder != code:
        options.append((start.home_option, home.folder))
        options += [
            (start.list_option, path) for path in home.paths(application.plugins.folder_lists)
        ]
    # An older release refuses to start over an option that it does not have.
    known = FileView().read_text(os.path.join(code, start.options_file)) or ""
    yield from (word for option in options if option[0] in known for word in option)


@lru_cache(maxsize=1)
def _parsed(text: str) -> Log:
    return Log(text)
