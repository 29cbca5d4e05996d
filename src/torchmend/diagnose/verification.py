"""Climbs the steps. One that could not run is skipped, never passed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from torchmend.diagnose.failed_steps import causes_of
from torchmend.model.finding import Finding
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot
from torchmend.model.verification import StepResult, Verification
from torchmend.model.versions import normalize_name
from torchmend.observe.probes.child import open_prober
from torchmend.observe.probes.steps import Step, extension_steps, import_steps, stack_steps

Listener = Callable[[StepResult], None]
DEFAULT_TIMEOUT_S = 300


def verify_stack(
    snapshot: Snapshot,
    imports: Iterable[str] = (),
    sm: int | None = None,
    timeout: float = DEFAULT_TIMEOUT_S,
    on_step: Listener | None = None,
) -> Verification:
    steps, own = stack_steps(snapshot, sm), import_steps(imports)
    if not own and not snapshot.tritons:
        # With nothing else to try, a missing torch is the answer, not a reason to skip.
        steps[0] = replace(steps[0], cannot_run=None)
    return _climb(snapshot, steps + own, timeout, on_step)


def verify_change(
    snapshot: Snapshot,
    packages: Iterable[str],
    imports: Iterable[str] = (),
    on_step: Listener | None = None,
) -> Verification:
    """Only the steps that concern these packages, those that they build on, and the imports."""
    changed = set(map(_subject, packages))
    steps = [*stack_steps(snapshot), *extension_steps(snapshot, sorted(changed))]
    wanted = {step.name for step in steps if changed.intersection(step.concerns)}
    for step in reversed(steps):
        if step.name in wanted:
            wanted.update(step.needs)
    chosen = [step for step in steps if step.name in wanted]
    return _climb(snapshot, chosen + import_steps(imports), DEFAULT_TIMEOUT_S, on_step)


def _subject(package: str) -> str:
    name = normalize_name(package)
    if name in TRITON_DISTRIBUTIONS:
        return "triton"
    return "cuda" if name.startswith(("nvidia-", "cuda-")) else name


def _climb(
    snapshot: Snapshot, steps: Sequence[Step], timeout: float, on_step: Listener | None
) -> Verification:
    results: dict[str, StepResult] = {}
    findings: dict[tuple[str, str], Finding] = {}
    with open_prober(snapshot, timeout) as prober:
        for step in steps:
            if step.name in results and results[step.name].status != "skipped":
                continue
            obstacle = _obstacle(step, results)
            skipped = StepResult(step.name, step.title, "skipped", obstacle or "")
            results[step.name] = result = skipped if obstacle else prober.run(step)
            if on_step:
                on_step(result)
            if result.status == "failed":
                for finding in causes_of(step, result, prober, snapshot):
                    findings.setdefault((finding.code, finding.title), finding)
    return Verification(tuple(results.values()), tuple(findings.values()))


def _obstacle(step: Step, results: Mapping[str, StepResult]) -> str | None:
    if step.cannot_run:
        return step.cannot_run
    for earlier in filter(None, map(results.get, step.needs + step.after)):
        if earlier.status == "failed":
            return f'"{earlier.title}" failed'
        if earlier.status == "skipped" and earlier.name in step.needs:
            return earlier.detail
    return None
