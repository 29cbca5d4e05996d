"""Findings for the applications, plug-ins and scripts that do not load, or not wholly."""

from collections.abc import Iterator
from dataclasses import replace

from torchmend.diagnose.blame import blame
from torchmend.diagnose.blame.names import supplier_of
from torchmend.diagnose.blame.verdict import Verdict, reinstall_fix
from torchmend.diagnose.faults.imports import import_finding, what_fails
from torchmend.model.finding import Finding, Fix, Goal, ProgramResult
from torchmend.model.imports import ImportFailure
from torchmend.model.program import Program
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import intersection

_ORDER = ("fails", "unknown", "loads")


def failed_programs(snapshot: Snapshot) -> Iterator[Finding]:
    """A compiled module that does not load is reported with the other native faults."""
    by_cause: dict[object, list[Finding]] = {}
    for program in snapshot.programs:
        for finding in _findings(snapshot, program):
            culprit = finding.packages[:1] or (program.name, finding.title)
            by_cause.setdefault((finding.code, finding.severity, culprit), []).append(finding)
    yield from map(_joined, by_cause.values())


def program_results(snapshot: Snapshot) -> tuple[ProgramResult, ...]:
    def place(program: Program) -> tuple[int, bool, bool, str]:
        whole, later = not program.partial_failures, program.kind == "plugin"
        return _ORDER.index(program.status), whole, later, program.name.lower()

    return tuple(
        ProgramResult(each.name, each.kind, each.path, each.status, _detail(snapshot, each))
        for each in sorted(snapshot.programs, key=place)
    )


def _detail(snapshot: Snapshot, program: Program) -> str:
    failure = next(iter(program.failures or program.partial_failures), None)
    return what_fails(snapshot, failure) if failure else program.why


def _findings(snapshot: Snapshot, program: Program) -> Iterator[Finding]:
    stopping = [_finding(snapshot, program, each) for each in program.failures if not each.load]
    # All that it lacks is installed in one go.
    if stopping and all(finding.code == "dependency-missing" for finding in stopping):
        stopping = [_joined(stopping)]
    yield from stopping
    for failure in program.partial_failures:
        if not failure.load:
            finding = _finding(snapshot, program, failure)
            yield replace(finding, severity="warning", breaks=f"a part of {program.name}")


def _finding(snapshot: Snapshot, program: Program, failure: ImportFailure) -> Finding:
    verdict = blame(snapshot, failure.fault) or _lost_files(snapshot, program, failure)
    finding = import_finding(snapshot, failure, verdict)
    names = {each.name for each in snapshot.programs} - snapshot.installed.keys()
    packages = tuple(name for name in finding.packages if name not in names)
    return replace(finding, severity="error", packages=packages, programs=(program.name,))


def _lost_files(snapshot: Snapshot, program: Program, failure: ImportFailure) -> Verdict:
    """The blame passes over damage, but a program that it stops still needs a finding."""
    package = failure.provider or supplier_of(snapshot, failure.fault)
    if package not in snapshot.installed:
        fix = Fix(f"Update {program.name}, or ask its authors")
        return Verdict("plugin-failed", f"{program.name} does not load", (), fix)
    title = f"Files of {package} are missing, or another package's"
    return Verdict("broken-install", title, (package,), reinstall_fix(snapshot, package))


def _joined(findings: list[Finding]) -> Finding:
    first, fixes = findings[0], [finding.fix for finding in findings if finding.fix]
    goals: dict[str, Goal] = {}
    for goal in (goal for fix in fixes for goal in fix.goals):
        known = goals.setdefault(goal.target, goal)
        if known.action == goal.action:
            specifier = intersection(known.specifier, goal.specifier)
            goals[goal.target] = replace(known, specifier=specifier)
    steps = tuple(dict.fromkeys(step for fix in fixes for step in fix.steps))
    summary = (
        f"Install {', '.join(goals)}" if len(goals) > len(fixes[0].goals) else fixes[0].summary
    )
    return replace(
        first,
        evidence=tuple(dict.fromkeys(line for finding in findings for line in finding.evidence)),
        breaks=", ".join(dict.fromkeys(finding.breaks for finding in findings)),
        fix=Fix(summary, tuple(goals.values()), steps),
        faults=tuple(dict.fromkeys(fault for finding in findings for fault in finding.faults)),
        programs=tuple(dict.fromkeys(name for finding in findings for name in finding.programs)),
    )
