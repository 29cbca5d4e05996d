"""Really runs an environment, and names the cause of each step that fails."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from torchmend.diagnose.failed_steps import causes_of
from torchmend.model.about import DEFAULT_TIMEOUT_S
from torchmend.model.change import differences
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import StepResult, Verification
from torchmend.observe.environment.distributions import read_distributions
from torchmend.observe.probes.child import open_prober
from torchmend.observe.probes.features import feature_steps
from torchmend.observe.probes.ladder import Listener, run_steps
from torchmend.observe.probes.programs import program_results, program_steps
from torchmend.observe.probes.steps import Step, import_steps, stack_steps, test_steps, with_needs
from torchmend.system.files import FileView


def verify_stack(
    snapshot: Snapshot,
    imports: Iterable[str] = (),
    sm: int | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    on_step: Listener | None = None,
    test: str | None = None,
    start: bool = False,
) -> Verification:
    own = [*import_steps(imports), *test_steps(test)]
    steps = [step for step in all_steps(snapshot, own, sm, start) if not step.optional]
    if not (own or snapshot.tritons or snapshot.programs):
        # With nothing else to try, a missing torch is the answer, not a reason to skip.
        steps[0] = replace(steps[0], cannot_run=None)
    with open_prober(snapshot, timeout) as prober:
        results = run_steps(prober, snapshot, steps, on_step)
        findings = causes_of(steps, results, prober, snapshot)
    shown = tuple(filter(None, results.values()))
    if snapshot.programs and (changed := changed_meanwhile(snapshot)):
        shown += (StepResult("unchanged", "leave the packages alone", "failed", changed),)
        if on_step:
            on_step(shown[-1])
    return Verification(shown, findings, program_results(snapshot, results))


def works(snapshot: Snapshot, package: str) -> bool:
    """Whether every step for a package of the stack passes here."""
    steps = stack_steps(snapshot)
    own = [step.name for step in steps if package in step.concerns]
    if not own or snapshot.foreign:
        return False
    with open_prober(snapshot, DEFAULT_TIMEOUT_S) as prober:
        results = run_steps(prober, snapshot, with_needs(steps, own))
    return all(result and result.status == "passed" for result in results.values())


def all_steps(
    snapshot: Snapshot, own: Sequence[Step] = (), sm: int | None = None, start: bool = False
) -> list[Step]:
    """The stack, every other feature, the programs, then the user's `own`."""
    stack = stack_steps(snapshot, sm)
    programs = list(program_steps(snapshot, start))
    started = any(step.function == "programs.start" for step in programs)
    features = feature_steps(snapshot, {step.module for step in (*stack, *own)}, started)
    steps = [*stack, *features, *programs]
    runnable = {step.name for step in steps if not step.cannot_run}
    further = {step.name: step for step in own if step.name not in runnable}
    return [*(step for step in steps if step.name not in further), *further.values()]


def announcement(snapshot: Snapshot) -> str | None:
    """What to tell the user before an application is started."""
    started = [step for step in program_steps(snapshot, True) if step.function == "programs.start"]
    if not started:
        return None
    return (
        f"torchmend will start {started[0].program} for a test, which runs its plug-ins. "
        "pip, uv and downloads are switched off meanwhile. --no-start leaves this out."
    )


def changed_meanwhile(snapshot: Snapshot) -> str | None:
    """Settings cannot stop every installer that a plug-in runs."""
    now = read_distributions(snapshot.interpreter, FileView())
    old, new = (
        {each.name: each.version for each in reversed(found)}
        for found in (snapshot.distributions, now)
    )
    listed = [f"{c.name} {c.old or '(none)'} -> {c.new or '(none)'}" for c in differences(old, new)]
    return f"Packages changed while the programs ran: {', '.join(listed)}." if listed else None
