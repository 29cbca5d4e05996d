"""Mends what `check` finds."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from torchmend.diagnose.causes import pages
from torchmend.diagnose.engine import diagnose
from torchmend.diagnose.log.mending import LoggedFaults, logged_faults, with_logged
from torchmend.index.http import FetchError
from torchmend.index.settings import Settings
from torchmend.knowledge.applications import disabled_suffix
from torchmend.mend.change import carry_out, is_mendable, recovered
from torchmend.mend.draft import Draft, Task
from torchmend.mend.judge import Judge, open_judge
from torchmend.mend.options import Dialogue, Options
from torchmend.mend.past.states import note
from torchmend.mend.past.way_back import WayBack
from torchmend.mend.plan.goals import goals_of, requests_for, with_other_goals
from torchmend.mend.plan.nearest import choose_stack
from torchmend.mend.plan.projection import is_same
from torchmend.mend.plan.sources import Sources
from torchmend.mend.rehearsal import Declined
from torchmend.mend.repairs import plan_repair
from torchmend.mend.search import Search, is_exact, is_searchable
from torchmend.mend.suspects import parties
from torchmend.mend.verdict import with_run
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.finding import Finding
from torchmend.model.plan import NoFit, Outcome, Plan
from torchmend.model.program import Program
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import Located
from torchmend.system.files import FileView


def run_fix(
    located: Located,
    only: Collection[str],
    disable: Collection[str],
    options: Options,
    dialogue: Dialogue,
    log: str | None = None,
) -> Outcome:
    snapshot = collect(located)
    dialogue.begin(snapshot)
    settings, wanted = options.index_settings(snapshot), _selection(only)
    notes: tuple[str, ...] = ()
    if snapshot.interrupted_change and not options.dry_run:
        notes = (f"Rolled back the interrupted change: {snapshot.interrupted_change}",)
        snapshot = recovered(located, snapshot, dialogue)
    diagnosis = diagnose(snapshot)
    logged = logged_faults(log, snapshot, diagnosis) if log else LoggedFaults()
    task = Task(
        located,
        Draft(snapshot, with_logged(diagnosis, snapshot, logged.confirmed, FileView())),
        options,
        settings,
        wanted,
        not only,
        disable=[_plugin(name, snapshot) for name in disable],
        logged=logged.confirmed,
    )
    with open_judge(task.start, options, dialogue) as judge:
        way_back = WayBack(task, judge)
        outcome = way_back.with_causes(_mend(task, judge, way_back, dialogue))
    outcome = _with_log(outcome, logged)
    status = "changed" if notes and outcome.status == "unchanged" else outcome.status
    return replace(outcome, status=status, notes=notes + outcome.notes)


def _with_log(outcome: Outcome, logged: LoggedFaults) -> Outcome:
    """A failure that was not mended must not pass for "nothing to mend"."""
    notes = [f"The files no longer show this failure of the log: {title}." for title in logged.gone]
    if logged.confirmed and outcome.status == "changed":
        notes.append("The call that failed in the log is tried again only by --test, or by you.")
    if logged.unconfirmed:
        notes.append(
            "What is left comes from the log. The files do not confirm it, so it was not touched."
        )
    unknown = None if logged.is_known else "The log shows no failure that torchmend knows."
    return replace(
        outcome,
        remaining=outcome.remaining + logged.unconfirmed,
        problem=outcome.problem or unknown,
        notes=(*outcome.notes, *notes),
    )


def _mend(task: Task, judge: Judge | None, way_back: WayBack, dialogue: Dialogue) -> Outcome:
    start, options = task.start, task.options
    findings = seen = tuple(filter(task.wanted, start.diagnosis.findings))
    if judge and not (task.disable or any(map(is_mendable, findings))):
        dialogue.say("Importing what is installed, to see whether it works")
        seen += tuple(_shown_by_a_run(task, judge, start))
        back = way_back.outline([*findings, *way_back.run_failures(start)])
    else:
        back = way_back.outline(findings)
    if not (options.hold or task.disable or back.mended or any(map(is_mendable, seen))):
        warnings = (f for f in start.diagnosis.findings if f.severity == "warning" and goals_of(f))
        offers = (f"{f.title}: `torchmend fix --only {f.code}` mends that." for f in warnings)
        outcome = Outcome("unchanged", remaining=findings, notes=tuple(offers))
        outcome = with_run(outcome, task, start, judge, dialogue)
        note(start.snapshot, start.diagnosis, outcome.verification)
        return outcome
    others = [f for f in seen if not any(is_same(f, other) for other in back.mended)]
    outline = _outline(others, start.snapshot, task.settings, options.hold)
    mended = {finding.title: finding for finding in (*back.mended, *outline.mended)}
    outline = replace(outline, plan=outline.plan.joined(back.plan), mended=tuple(mended.values()))
    if task.disable:
        names = {plugin.name for plugin in task.disable}
        left = (f for f in outline.remaining if not (f.programs and names.issuperset(f.programs)))
        outline = replace(
            outline,
            remaining=tuple(left),
            repairs=(*outline.repairs, *(f"Disable {name}" for name in sorted(names))),
        )
    if options.dry_run:
        return outline
    if not dialogue.may_download(outline):
        return replace(outline, status="declined", mended=(), remaining=seen)
    return carry_out(task, partial(_propose, task, judge, way_back), judge, dialogue)


def _propose(
    task: Task,
    judge: Judge | None,
    way_back: WayBack,
    search: Search,
    draft: Draft,
    obstacles: list[TorchmendError],
) -> Draft:
    """All that the files show, root causes first, since one change often clears several; when
    they show no more, the first thing that a run shows. For each, the way back comes first."""
    mended = search.with_disabled(draft)
    for shown in filter(task.wanted, draft.diagnosis.findings):
        if any(is_same(shown, left) for left in mended.diagnosis.findings):
            mended = way_back.mend(search, mended, shown)
    while finding := _next(filter(task.wanted, mended.diagnosis.findings), search):
        mended = _attempt(search, mended, finding, obstacles)
    for failure in way_back.run_failures(draft) if mended is draft else ():
        if (mended := way_back.mend(search, draft, failure)) is not draft:
            break
    while (
        judge
        and mended is draft
        and (finding := _next(_shown_by_a_run(task, judge, draft), search))
    ):
        mended = _attempt(search, draft, finding, obstacles)
    return mended


def _shown_by_a_run(task: Task, judge: Judge, draft: Draft) -> Iterator[Finding]:
    for finding in filter(task.wanted, judge.run(draft).findings):
        if not any(is_same(finding, known) for known in draft.diagnosis.errors):
            yield finding


def _next(findings: Iterable[Finding], search: Search) -> Finding | None:
    fresh = (f for f in findings if not any(is_same(f, tried) for tried in search.tried))
    return next(filter(is_mendable, fresh), None)


def _attempt(
    search: Search, draft: Draft, finding: Finding, obstacles: list[TorchmendError]
) -> Draft:
    search.tried.append(finding)
    try:
        return search.mend(draft, finding)
    except FetchError:
        raise
    except Declined as refusal:
        if refusal.is_final:
            raise
        obstacles.append(refusal)
    except TorchmendError as obstacle:
        obstacles.append(obstacle)
    return draft


def _plugin(name: str, snapshot: Snapshot) -> Program:
    plugins = {
        program.name.lower(): program for program in snapshot.programs if program.application
    }
    if (plugin := plugins.get(name.lower().strip("/\\"))) is None:
        raise InputError(f"{name} is not an enabled plug-in. `torchmend check` lists them.")
    if disabled_suffix(plugin) is None:
        raise InputError(
            f"Switch {plugin.name} off in the settings of {plugin.application} itself."
        )
    return plugin


def _selection(codes: Collection[str]) -> Callable[[Finding], bool]:
    if unknown := [code for code in codes if code not in pages()]:
        raise InputError(f"{unknown[0]} is not a cause code. `torchmend check` shows the codes.")
    return lambda finding: finding.code in codes if codes else finding.severity == "error"


def _outline(
    findings: Sequence[Finding], snapshot: Snapshot, settings: Settings, hold: bool
) -> Outcome:
    """What the tables say would be done. Nothing is downloaded."""
    catalog = Sources(settings).catalog
    plan, mended, obstacles = Plan(repairs=("constraints",) if hold else ()), [], []
    for finding in filter(is_mendable, findings):
        goals = goals_of(finding)
        try:
            part = choose_stack(requests_for(goals, snapshot), snapshot, catalog)
            _repair_summaries(part := with_other_goals(part, goals), snapshot)
        except NoFit as refusal:
            obstacles.append(str(refusal))
            continue
        pins = part.pins
        if is_searchable(finding) and not is_exact(goals, snapshot):
            sides = " or ".join(name for name in parties(finding)[:2] if name != "torch")
            reason = f"or whichever release of {sides} mends it with the smallest change"
            pins = tuple(replace(pin, reason=reason) for pin in pins)
        plan = plan.joined(replace(part, pins=pins))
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
