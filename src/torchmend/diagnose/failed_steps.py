"""Why a step failed: by experiment where a variable is suspect, else by what it printed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from torchmend.diagnose.log.engine import explain_text
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import StepResult
from torchmend.observe.probes.child import Prober
from torchmend.observe.probes.steps import Step


@dataclass(frozen=True)
class _Suspicion:
    variables: tuple[str, ...]
    code: str
    effect: str


_SUSPICIONS = {
    "gpu": _Suspicion(("CUDA_VISIBLE_DEVICES",), "gpu-hidden", "hides the GPU"),
    "triton-helper": _Suspicion(("CC",), "cc-misconfigured", "names no compiler that works"),
    "triton-compile": _Suspicion(
        ("TRITON_PTXAS_PATH", "TRITON_PTXAS.EXE_PATH", "TRITON_PTXAS_BLACKWELL_PATH"),
        "cuda-toolkit-mismatch",
        "gives Triton a ptxas that does not work for it",
    ),
    "torch-compile-cpu": _Suspicion(("CXX",), "cc-misconfigured", "names no compiler that works"),
}


def causes_of(step: Step, failure: StepResult, prober: Prober, snapshot: Snapshot) -> list[Finding]:
    if proven := list(_by_experiment(step, failure, prober)):
        return proven
    return list(explain_text(f"{failure.output}\n{failure.detail}", snapshot).findings)


def _by_experiment(step: Step, failure: StepResult, prober: Prober) -> Iterator[Finding]:
    suspicion = _SUSPICIONS.get(step.name)
    names = [name for name in suspicion.variables if name in os.environ] if suspicion else []
    if suspicion and names and prober.run(step, unset=names).status == "passed":
        listed = " and ".join(names)
        yield Finding(
            suspicion.code,
            "error",
            f"The variable {listed} {suspicion.effect}",
            evidence=(
                *(f"{name} is [{os.environ[name]}]" for name in names),
                f"with it: {failure.detail}",
                "without it the same step passes",
            ),
            breaks=step.title,
            fix=Fix(f"Remove {listed} where it is set, then open a new terminal"),
        )
