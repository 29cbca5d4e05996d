"""Mends what `check` finds."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

from torchmend.diagnose.causes import pages
from torchmend.diagnose.engine import diagnose
from torchmend.index.settings import Settings
from torchmend.mend.change import carry_out, recovered
from torchmend.mend.options import Dialogue, Options
from torchmend.mend.plan.goals import goals_of, requests_for, with_other_goals
from torchmend.mend.plan.nearest import choose_stack
from torchmend.mend.plan.sources import Sources
from torchmend.mend.rehearsal import Task
from torchmend.mend.repairs import plan_repair
from torchmend.mend.search import mend_findings
from torchmend.mend.states import record_good_state
from torchmend.model.errors import InputError
from torchmend.model.finding import Finding
from torchmend.model.plan import NoFit, Outcome, Plan
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import Located


def run_fix(
    located: Located, only: Collection[str], options: Options, dialogue: Dialogue
) -> Outcome:
    snapshot = collect(located)
    dialogue.begin(snapshot)
    settings, wanted = options.index_settings(snapshot), _selection(only)
    notes: tuple[str, ...] = ()
    if snapshot.interrupted_change and not options.dry_run:
        notes = (f"Rolled back the interrupted change: {snapshot.interrupted_change}",)
        snapshot = recovered(located, snapshot, dialogue)
    diagnosis = diagnose(snapshot)
    findings = tuple(filter(wanted, diagnosis.findings))
    if not (options.hold or any(map(goals_of, findings))):
        if diagnosis.ok:
            record_good_state(snapshot)
        return Outcome("changed" if notes else "unchanged", remaining=findings, notes=notes)
    outline = _outline(findings, snapshot, settings, options.hold)
    if options.dry_run:
        return outline
    if not dialogue.may_download(outline):
        return replace(outline, status="declined", mended=(), remaining=findings)
    task = Task(located, snapshot, options, settings, partial(mend_findings, wanted=wanted), wanted)
    outcome = carry_out(task, dialogue)
    return replace(outcome, notes=notes + outcome.notes)


def _selection(codes: Collection[str]) -> Callable[[Finding], bool]:
    if unknown := [code for code in codes if code not in pages()]:
        raise InputError(f"{unknown[0]} is not a cause code. `torchmend check` shows the codes.")
    return lambda finding: finding.code in codes if codes else finding.severity == "error"


def _outline(
    findings: Sequence[Finding], snapshot: Snapshot, settings: Settings, hold: bool
) -> Outcome:
    """What the tables say would be done. Nothing is downloaded."""
    catalog = Sources(settings, offline=True).catalog
    plan, mended, obstacles = Plan(repairs=("constraints",) if hold else ()), [], []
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
