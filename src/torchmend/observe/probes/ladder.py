"""Runs steps in as few processes as leave each result its own.

A failure can leave modules half imported, and an earlier import can break a later one. So a pass
counts only in a process in which nothing has failed, and a failure only once it has been seen in a
process of its own. Steps that fail with the same error share that second run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from torchmend.knowledge.probes import lacking_hardware
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import StepResult
from torchmend.observe.probes.child import Prober
from torchmend.observe.probes.steps import Step

Listener = Callable[[StepResult], None]
# By the step's name; None if the installed release has no such feature.
Results = dict[str, StepResult | None]


def run_steps(
    prober: Prober, snapshot: Snapshot, steps: Sequence[Step], on_step: Listener | None = None
) -> Results:
    """A step that could not run is skipped, never passed. `on_step` hears them in order."""
    settled: Results = {}
    untold = [step.name for step in steps]

    def settle(step: Step, result: StepResult | None) -> None:
        if result and (lacking := _lacking_hardware(result, snapshot)):
            result = replace(result, status="skipped", detail=lacking, output="")
        if result and result.status == "failed" and step.optional:
            detail = f"no program here uses it; it fails with {result.detail}"
            result = replace(result, status="skipped", detail=detail, output="")
        settled[step.name] = result
        while untold and untold[0] in settled:
            if (told := settled[untold.pop(0)]) and on_step:
                on_step(told)

    try:
        while pending := [step for step in steps if step.name not in settled]:
            for sharing in _one_process(prober, snapshot, pending, settled, settle):
                prober.stop()
                alone = prober.run(sharing[0])
                for step in sharing if alone and alone.status == "failed" else sharing[:1]:
                    settle(step, alone and replace(alone, name=step.name, title=step.title))
            prober.stop()
    finally:
        prober.stop()
    return {step.name: settled[step.name] for step in steps}


def _one_process(
    prober: Prober,
    snapshot: Snapshot,
    steps: Sequence[Step],
    settled: Results,
    settle: Callable[[Step, StepResult | None], None],
) -> list[list[Step]]:
    """Settle what one pass can, and return the failures in doubt, grouped by their error."""
    doubtful: dict[str, list[Step]] = {}
    tainted = False
    for step in steps:
        if any(
            other.name in step.needs + step.after for other in steps if other.name not in settled
        ):
            continue
        if obstacle := _obstacle(step, settled):
            settle(step, StepResult(step.name, step.title, "skipped", obstacle))
            continue
        alone = prober.is_fresh or step.runs_alone
        tainted = tainted and not (alone and (step.function or step.command))
        result = prober.run(step)
        if result is None or result.status != "failed":
            if alone or not tainted:
                settle(step, result)
            continue
        tainted = True
        known = any(each and each.detail == result.detail for each in settled.values())
        if alone or known or prober.timed_out or _lacking_hardware(result, snapshot):
            settle(step, result)
        else:
            doubtful.setdefault(result.detail, []).append(step)
    return list(doubtful.values())


def _obstacle(step: Step, results: Mapping[str, StepResult | None]) -> str | None:
    if step.cannot_run:
        return step.cannot_run
    for earlier in filter(None, map(results.get, step.needs + step.after)):
        if earlier.status == "failed":
            return f'"{earlier.title}" failed'
        if earlier.status == "skipped" and earlier.name in step.needs:
            return earlier.detail
    return None


def _lacking_hardware(result: StepResult, snapshot: Snapshot) -> str | None:
    if result.status != "failed":
        return None
    machine = snapshot.machine
    has_gpu = bool(machine.gpus) or "nvidia" in (machine.gpu_vendors or ())
    for row in lacking_hardware():
        if not (row.needs == "a GPU" and has_gpu) and any(m in result.detail for m in row.messages):
            return f"it needs {row.needs}, and there is none here"
    return None
