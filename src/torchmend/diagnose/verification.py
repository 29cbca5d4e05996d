"""Really runs an environment, and names the cause of each step that fails."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from torchmend.diagnose.failed_steps import causes_of
from torchmend.model.about import DEFAULT_TIMEOUT_S
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import Verification
from torchmend.observe.probes.child import open_prober
from torchmend.observe.probes.features import feature_steps
from torchmend.observe.probes.ladder import Listener, run_steps
from torchmend.observe.probes.steps import Step, import_steps, stack_steps, test_steps


def verify_stack(
    snapshot: Snapshot,
    imports: Iterable[str] = (),
    sm: int | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    on_step: Listener | None = None,
    test: str | None = None,
) -> Verification:
    own = [*import_steps(imports), *test_steps(test)]
    steps = all_steps(snapshot, own, sm)
    if not own and not snapshot.tritons:
        # With nothing else to try, a missing torch is the answer, not a reason to skip.
        steps[0] = replace(steps[0], cannot_run=None)
    with open_prober(snapshot, timeout) as prober:
        results = run_steps(prober, snapshot, steps, on_step)
        findings = causes_of(steps, results, prober, snapshot)
    return Verification(tuple(filter(None, results.values())), findings)


def all_steps(snapshot: Snapshot, own: Sequence[Step] = (), sm: int | None = None) -> list[Step]:
    """The stack, every other feature, then the user's `own`."""
    stack = stack_steps(snapshot, sm)
    steps = [*stack, *feature_steps(snapshot, {step.module for step in (*stack, *own)})]
    runnable = {step.name for step in steps if not step.cannot_run}
    further = {step.name: step for step in own if step.name not in runnable}
    return [*(step for step in steps if step.name not in further), *further.values()]
