"""Mends what `check` finds."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from torchmend.diagnose.engine import diagnose
from torchmend.index.settings import load_settings
from torchmend.knowledge.causes import cause_named
from torchmend.mend.change import Course, Task, carry_out, recovered
from torchmend.mend.good_state import record_good_state
from torchmend.mend.plan.goals import goals_of, requests_for, with_other_goals
from torchmend.mend.plan.nearest import choose_stack
from torchmend.mend.plan.sources import Sources
from torchmend.mend.rehearsal import Conduct
from torchmend.mend.repairs import plan_repair
from torchmend.mend.search import mend_findings
from torchmend.model.errors import InputError
from torchmend.model.finding import Finding
from torchmend.model.plan import NoFit, Outcome, Plan, Progress
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import Located, locate
from torchmend.observe.snapshots import PathText


def fix(
    python: PathText | None = None,
    *,
    only: Collection[str] = (),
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
    """Mend the errors of an environment, or the findings with the codes in `only`. Never prompts.

    The arguments are the flags of `torchmend fix`. Unless `ok`, the outcome says what is left.
    Raises InputError if an argument is unusable.
    """
    located = locate(python)
    snapshot = collect(located)
    settings = load_settings(
        snapshot.interpreter, index_url=index_url, find_links=find_links, no_index=no_index
    )
    conduct = Conduct(settings, allow_community, allow_shared_base, progress)
    return run_fix(located, snapshot, only, dry_run, Course(conduct, hold, verify))


def run_fix(
    located: Located, snapshot: Snapshot, only: Collection[str], dry_run: bool, course: Course
) -> Outcome:
    wanted = _selection([only] if isinstance(only, str) else only)
    notes: tuple[str, ...] = ()
    if snapshot.interrupted_change and not dry_run:
        notes = (f"Rolled back the interrupted change: {snapshot.interrupted_change}",)
        snapshot = recovered(located, snapshot, course)
    diagnosis = diagnose(snapshot)
    findings = tuple(filter(wanted, diagnosis.findings))
    if not (course.hold or any(map(goals_of, findings))):
        if diagnosis.ok:
            record_good_state(snapshot)
        return Outcome("changed" if notes else "unchanged", remaining=findings, notes=notes)
    outline = _outline(findings, snapshot, course)
    if dry_run:
        return outline
    if not course.start(outline):
        return replace(outline, status="declined", mended=(), remaining=findings)
    task = Task(located, snapshot, lambda rehearsal: mend_findings(rehearsal, wanted), wanted)
    outcome = carry_out(task, course)
    return replace(outcome, notes=notes + outcome.notes)


def _selection(codes: Collection[str]) -> Callable[[Finding], bool]:
    if unknown := [code for code in codes if cause_named(code) is None]:
        raise InputError(f"{unknown[0]} is not a cause code. `torchmend check` shows the codes.")
    return lambda finding: finding.code in codes if codes else finding.severity == "error"


def _outline(findings: Sequence[Finding], snapshot: Snapshot, course: Course) -> Outcome:
    """What the tables say would be done. Nothing is downloaded."""
    catalog = Sources(course.conduct.settings, offline=True).catalog
    plan, mended, obstacles = Plan(repairs=("constraints",) if course.hold else ()), [], []
    for finding in filter(goals_of, findings):
        goals = goals_of(finding)
        try:
            part = choose_stack(requests_for(goals, snapshot), snapshot, catalog)
            _repair_summaries(part := with_other_goals(part, goals), snapshot)
        except NoFit as refusal:
            obstacles.append(str(refusal))
            continue
        searched = {goal.target for goal in goals if goal.action == "refit"}
        reason = "the nearest release that passes the file analysis"
        pins = (replace(p, reason=reason) if p.name in searched else p for p in part.pins)
        plan = plan.joined(replace(part, pins=tuple(pins)))
        mended.append(finding)
    return Outcome(
        "planned",
        plan,
        repairs=_repair_summaries(plan, snapshot),
        mended=tuple(mended),
        remaining=tuple(finding for finding in findings if finding not in mended),
        problem=" ".join(obstacles) or None,
        notes=plan.notes,
    )


def _repair_summaries(plan: Plan, snapshot: Snapshot) -> tuple[str, ...]:
    simple = {"clear-caches": "Clear the compile caches", "recover": "Roll the last change back"}
    summaries = []
    for name in plan.repairs:
        repair = None if name in simple else plan_repair(snapshot, name)
        if repair and repair.obstacle:
            raise NoFit(repair.obstacle)
        summaries.append(repair.summary if repair else simple[name])
    return tuple(summaries)
