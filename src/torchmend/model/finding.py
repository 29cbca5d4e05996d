"""What a diagnosis says, and what it wants changed."""

from typing import Literal

from torchmend.model.fault import Fault, Feature
from torchmend.model.record import record

Severity = Literal["error", "warning", "note"]
ProgramKind = Literal["application", "plugin", "script"]
Status = Literal["loads", "fails", "unknown"]
Repair = Literal["vc-runtime", "python-headers", "clear-caches", "no-compiler", "recover"]


@record
class Goal:
    """One wanted change, for the planner to reach.

    - install: have `target` within `specifier`, of `variant` if that is given
    - reinstall: put back the files of `target`; `specifier` pins the installed version
    - remove: uninstall `target`
    - refit: no table names the right version of `target`; search for the nearest one within
      `specifier` that passes the file analysis
    - repair: not an install; `target` is a `Repair`
    """

    action: Literal["install", "reinstall", "remove", "refit", "repair"]
    target: str
    specifier: str = ""
    variant: str | None = None  # a PyTorch index, such as "cu128"

    @property
    def requirement(self) -> str:
        return self.target + self.specifier


@record
class CommandForm:
    """The commands of a fix for one system or shell, where the user's is not known."""

    label: str  # such as "On Windows"
    commands: tuple[str, ...]


@record
class Fix:
    summary: str
    goals: tuple[Goal, ...] = ()
    steps: tuple[str, ...] = ()  # what only the user can do, in plain sentences
    commands: tuple[str, ...] = ()  # the engine derives these from the goals
    forms: tuple[CommandForm, ...] = ()

    @property
    def install(self) -> tuple[str, ...]:
        wanted = ("install", "reinstall", "refit")
        return tuple(goal.requirement for goal in self.goals if goal.action in wanted)

    @property
    def remove(self) -> tuple[str, ...]:
        return tuple(goal.target for goal in self.goals if goal.action == "remove")


@record
class GuiltyChange:
    """What has changed since a finding was last absent."""

    name: str  # a package, a plug-in, "Python" or "the NVIDIA driver"
    old: str | None  # None if it was absent, or if nothing was noted
    new: str | None
    since: str  # ISO 8601
    story: str  # all of that as a sentence


@record
class Finding:
    code: str
    severity: Severity
    title: str
    packages: tuple[str, ...] = ()  # the one that must change comes first
    evidence: tuple[str, ...] = ()
    breaks: str = ""  # what fails because of it, such as "import torchvision"
    fix: Fix | None = None
    confidence: Literal["proven", "likely", "possible"] = "proven"
    faults: tuple[Fault, ...] = ()  # none if it rests on versions alone
    broken: tuple[Feature, ...] = ()  # those of `breaks` that an import can try
    changes: tuple[GuiltyChange, ...] = ()  # the likeliest first
    programs: tuple[str, ...] = ()  # the names of those that it stops, wholly or in part


@record
class Unchecked:
    what: str
    why: str


@record
class ProgramResult:
    name: str
    kind: ProgramKind
    path: str
    status: Status
    detail: str = ""  # where and why it fails, what it lacks, or why that is unknown


@record
class Diagnosis:
    findings: tuple[Finding, ...] = ()  # the most likely root cause first
    unchecked: tuple[Unchecked, ...] = ()
    programs: tuple[ProgramResult, ...] = ()  # those that fail first

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity == "error")

    @property
    def ok(self) -> bool:
        return not self.errors
