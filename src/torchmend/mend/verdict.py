"""What a change has come to. It is ok only if what was run works."""

from collections.abc import Sequence
from dataclasses import replace

from torchmend.mend.draft import Draft, Task
from torchmend.mend.judge import Judge
from torchmend.mend.options import Dialogue
from torchmend.mend.plan.projection import is_same
from torchmend.mend.rehearsal import Rehearsal
from torchmend.model.errors import TorchmendError
from torchmend.model.finding import Finding
from torchmend.model.plan import Outcome
from torchmend.model.requirements import unmet_requirements

_MAX_UNMET = 3


def concluded(
    rehearsal: Rehearsal, draft: Draft, judge: Judge | None, obstacles: Sequence[TorchmendError]
) -> Outcome:
    """Leave the draft in the environment, and say what came of it."""
    task = rehearsal.task
    mended: tuple[Finding, ...] = ()
    if judge and draft.key:
        after = judge.run(draft).findings
        mended = tuple(f for f in judge.known(task.start) if not any(is_same(f, g) for g in after))
    outcome = rehearsal.keep(draft, mended)
    outcome = with_run(
        outcome, task, draft, judge if draft.key or not task.requests else None, rehearsal.dialogue
    )
    gave_up = outcome.status == "unchanged" and (task.requests or not outcome.ok)
    if gave_up and rehearsal.has_tried and not obstacles:
        obstacles = [TorchmendError(outcome.problem or "The change made nothing work.")]
    if obstacles and (gave_up or not outcome.ok):
        problem = " ".join(dict.fromkeys(map(str, obstacles)))
        problem += " What was tried has been taken back." * bool(gave_up and rehearsal.has_tried)
        return replace(outcome, status="failed" if gave_up else outcome.status, problem=problem)
    return outcome


def with_run(
    outcome: Outcome, task: Task, draft: Draft, judge: Judge | None, dialogue: Dialogue
) -> Outcome:
    unmet = [f"{each.describe()}." for each in unmet_requirements(draft.snapshot)]
    if len(unmet) > _MAX_UNMET:
        unmet[_MAX_UNMET:] = [f"{len(unmet) - _MAX_UNMET} more requirements are not met."]
    outcome = replace(outcome, notes=(*outcome.notes, *unmet), programs=draft.diagnosis.programs)
    if judge is None:
        return outcome
    run = judge.run(draft)
    for step in run.steps:
        dialogue.on_step(step)
    own = judge.concerning(draft, [request.name for request in task.requests])
    failed = [step for step in run.failed if task.is_for_everything or step.name in own]
    said = draft.diagnosis.findings
    found = [
        f
        for f in run.findings
        if not any(is_same(f, known) for known in said if known.severity == "error")
    ]
    left = tuple(f for f in found if task.wanted(f) or any(each.step in own for each in f.broken))
    return replace(
        outcome,
        verification=replace(run, findings=()),
        programs=run.programs if task.options.start else outcome.programs,
        remaining=outcome.remaining + left,
        problem=f'"{failed[0].title}" fails: {failed[0].detail.rstrip(".")}.'
        if failed
        else outcome.problem,
    )
