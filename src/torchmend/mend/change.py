"""What `fix` and `install` share: rehearse, show, ask, commit, verify."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torchmend.diagnose.engine import diagnose
from torchmend.diagnose.verification import verify_change
from torchmend.index.download import discard, prune_downloads
from torchmend.knowledge.stack import is_stack
from torchmend.mend.caches import clear_caches
from torchmend.mend.options import Dialogue
from torchmend.mend.plan.projection import new_findings
from torchmend.mend.rehearsal import Declined, Draft, Rehearsal, Task
from torchmend.mend.states import record_good_state
from torchmend.mend.transaction.layout import refusal
from torchmend.mend.transaction.transaction import Transaction, open_transaction, recover
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Outcome, Plan
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import StepResult, Verification
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import Located
from torchmend.observe.environment.machine import collect_machine
from torchmend.system.memo import cache_folder


def recovered(located: Located, snapshot: Snapshot, dialogue: Dialogue) -> Snapshot:
    """The environment after an interrupted change, if there is one, has been rolled back."""
    if not snapshot.interrupted_change:
        return snapshot
    summary = f"Roll back the interrupted change: {snapshot.interrupted_change}"
    if not dialogue.may_change(Outcome("planned", repairs=(summary,))):
        raise Declined("An earlier change was interrupted; --yes rolls it back first.")
    recover(snapshot)
    return collect(located, machine=snapshot.machine)


def carry_out(task: Task, dialogue: Dialogue) -> Outcome:
    """Failures that leave the environment as it was come back as an outcome, not as an error."""
    start = Draft(task.snapshot, diagnose(task.snapshot))
    untouched = Outcome("failed", remaining=tuple(filter(task.wanted, start.diagnosis.findings)))
    if reason := refusal(task.snapshot):
        return replace(untouched, problem=reason)
    try:
        with _work_folder() as folder:
            return _rehearse_and_commit(task, dialogue, start, folder, untouched)
    except Declined as error:
        return replace(untouched, status="declined", problem=str(error))
    except TorchmendError as error:
        return replace(untouched, problem=str(error))


def _rehearse_and_commit(
    task: Task, dialogue: Dialogue, start: Draft, folder: Path, untouched: Outcome
) -> Outcome:
    with open_transaction(task.snapshot, task.summary or "") as transaction:
        _require_unchanged(task)
        rehearsal = Rehearsal(task, start, transaction, dialogue, folder)
        draft, obstacles = task.drafting(rehearsal)
        if task.options.hold:
            draft = rehearsal.extend(draft, Plan(repairs=("constraints",)))
        rehearsal.stage(draft)
        outcome = _proposal(task, rehearsal, draft, transaction, obstacles)
        if not (outcome.packages or outcome.repairs):
            if obstacles:
                raise obstacles[0] if len(obstacles) == 1 else TorchmendError(outcome.problem)
            return replace(outcome, status="unchanged")
        if not dialogue.may_change(outcome):
            raise Declined("Nothing was changed.")
        transaction.summary = summary = task.summary or _summary(outcome)
        outcome = _commit(task.options.verify, dialogue, draft, transaction, outcome)
        if outcome.verification is None or outcome.verification.ok:
            return _concluded(outcome, draft, rehearsal)
        transaction.take_back()
    failure = _failure(outcome.verification)
    dialogue.say("Taking the change back, to see whether that failed before it too")
    clear_caches(task.snapshot)
    if not _is_no_worse(outcome.verification, _verify(task.snapshot, outcome, draft, None)):
        problem = f"{failure} The change was taken back."
        return replace(untouched, verification=outcome.verification, problem=problem)
    with open_transaction(task.snapshot, summary) as transaction:
        rehearsal.stage(draft, transaction)
        again = _commit(False, dialogue, draft, transaction, outcome)
    problem = f"{failure} That did not work before either, so the change stays."
    return _concluded(replace(again, problem=problem), draft, rehearsal)


def _require_unchanged(task: Task) -> None:
    """Another run may have finished between the snapshot and the lock."""
    paths = (found.metadata_path for found in task.snapshot.distributions)
    if not all(os.path.exists(path) for path in paths if path):
        raise TorchmendError("The environment changed meanwhile. Run the command again.")


def _proposal(
    task: Task,
    rehearsal: Rehearsal,
    draft: Draft,
    transaction: Transaction,
    obstacles: list[TorchmendError],
) -> Outcome:
    before = rehearsal.start.diagnosis
    repairs = [repair.summary for repair in draft.repairs.values()]
    repairs += ["Clear the compile caches"] if "clear-caches" in draft.plan.repairs else []
    notes = [note for repair in draft.repairs.values() for note in repair.notes]
    notes += [f"{text}." for text in rehearsal.resolver.sources.problems.values()]
    arisen = new_findings(before, draft.diagnosis)
    return Outcome(
        "planned",
        draft.plan,
        transaction.packages(),
        tuple(repairs),
        mended=tuple(f for f in new_findings(draft.diagnosis, before) if f.severity != "note"),
        remaining=tuple(
            finding
            for finding in draft.diagnosis.findings
            if task.wanted(finding) or (finding.severity == "error" and finding in arisen)
        ),
        problem=" ".join(map(str, obstacles)) or None,
        notes=(
            *draft.plan.notes,
            *notes,
            *(f"{finding.title}." for finding in arisen if finding.severity == "warning"),
        ),
    )


def _commit(
    verify: bool, dialogue: Dialogue, draft: Draft, transaction: Transaction, outcome: Outcome
) -> Outcome:
    change = transaction.commit()
    outcome = replace(outcome, status="changed" if change else "unchanged", change=change)
    stack_changed = any(is_stack(package.name) for package in outcome.packages)
    if stack_changed or "clear-caches" in draft.plan.repairs:
        clear_caches(draft.snapshot)
        outcome = replace(outcome, status="changed")
    if not (change and verify):
        return outcome
    try:
        verification = _verify(draft.snapshot, outcome, draft, dialogue.on_step)
    except BaseException:
        transaction.take_back()
        raise
    return replace(outcome, verification=verification)


def _verify(
    snapshot: Snapshot, outcome: Outcome, draft: Draft, on_step: Callable[[StepResult], None] | None
) -> Verification:
    packages = [package.name for package in outcome.packages]
    packages += [name for finding in outcome.mended for name in finding.packages[:1]]
    packages += ["triton"] if draft.repairs.keys() - {"constraints"} else []
    packages += ["torch"] if "vc-runtime" in draft.repairs else []
    imports = {feature.module for found in outcome.mended for feature in found.broken}
    # The plan may be for a GPU that the user only named.
    here = replace(collect_machine(), vc_runtimes=snapshot.machine.vc_runtimes)
    return verify_change(replace(snapshot, machine=here), packages, sorted(imports), on_step)


def _is_no_worse(after: Verification, before: Verification) -> bool:
    """Whether something works that did not, nothing has stopped, and all that is new imports."""
    was = {step.name: step.status for step in before.steps}
    gained = any(s.status == "passed" and was.get(s.name) != "passed" for s in after.steps)
    imports = ("torch", "triton", "import")
    lost = (
        was.get(step.name) == "passed"
        or (was.get(step.name) != "failed" and step.name.partition(":")[0] in imports)
        for step in after.failed
    )
    return gained and not any(lost)


def _failure(verification: Verification) -> str:
    step = verification.failed[0]
    return f'"{step.title}" fails after the change: {step.detail.rstrip(".")}.'


def _concluded(outcome: Outcome, draft: Draft, rehearsal: Rehearsal) -> Outcome:
    if outcome.ok and draft.diagnosis.ok:
        record_good_state(draft.snapshot)
    for path in rehearsal.resolver.downloads:
        discard(path)
    return outcome


def _summary(outcome: Outcome) -> str:
    return "; ".join([f"Mend: {f.title}" for f in outcome.mended[:3]] or outcome.repairs)


@contextmanager
def _work_folder() -> Iterator[Path]:
    """Beside the downloads: the system's temporary folder is often too small for torch."""
    prune_downloads()
    parent = os.path.join(cache_folder(), "downloads")
    os.makedirs(parent, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
