"""What happened when the stack was really imported, compiled and run."""

from typing import Literal

from torchmend.model.finding import Finding, ProgramResult
from torchmend.model.record import record

Status = Literal["passed", "failed", "skipped"]


@record
class StepResult:
    name: str
    title: str
    status: Status
    detail: str = ""  # what it saw, why it failed, or why it could not run
    seconds: float = 0.0
    output: str = ""  # the end of what a failed step printed


@record
class Verification:
    steps: tuple[StepResult, ...] = ()
    findings: tuple[Finding, ...] = ()  # the causes of the failed steps, where they are known
    programs: tuple[ProgramResult, ...] = ()

    @property
    def failed(self) -> tuple[StepResult, ...]:
        return tuple(step for step in self.steps if step.status == "failed")

    @property
    def ok(self) -> bool:
        return not self.failed
