"""What is asked for, and the change that is being worked out for it."""

from collections.abc import Callable, Sequence
from dataclasses import field

from torchmend.index.settings import Settings
from torchmend.mend.options import Options
from torchmend.mend.plan.resolve import Fetched
from torchmend.mend.repairs import RepairPlan
from torchmend.model.fault import Fault
from torchmend.model.finding import Diagnosis, Finding
from torchmend.model.plan import Plan, Request
from torchmend.model.program import Program
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.observe.environment.locate import Located


@record
class Draft:
    """Everything that is to change, and the environment as that would leave it."""

    snapshot: Snapshot
    diagnosis: Diagnosis
    wheels: dict[str, Fetched] = field(default_factory=dict)
    removals: frozenset[str] = frozenset()
    repairs: dict[str, RepairPlan] = field(default_factory=dict)
    disabled: frozenset[Program] = frozenset()
    plan: Plan = field(default_factory=Plan)  # the plans so far, joined

    @property
    def key(self) -> frozenset[object]:
        """Equal for drafts that leave the same files; empty for one that changes none."""
        paths = (wheel.path for wheel in self.wheels.values())
        return frozenset((*paths, *self.removals, *self.repairs, *self.disabled))

    @property
    def changed(self) -> set[str]:
        return {*self.wheels, *self.removals}

    def changed_since(self, earlier: "Draft") -> set[str]:
        both = self.changed | earlier.changed
        moved = {name for name in both if self.wheels.get(name) != earlier.wheels.get(name)}
        return moved | (self.removals ^ earlier.removals)

    def label(self, earlier: "Draft") -> str:
        chosen = (
            w for w in self.wheels.values() if w.requested and w != earlier.wheels.get(w.name)
        )
        names = (f"{wheel.name} {self.snapshot.version_of(wheel.name)}" for wheel in chosen)
        return ", ".join(names) or "that repair"


@record
class Task:
    located: Located
    start: Draft
    options: Options
    settings: Settings
    wanted: Callable[[Finding], bool]  # the findings that count as work left undone
    is_for_everything: bool = False  # any step that fails counts, too
    requests: Sequence[Request] = ()  # the packages to install
    disable: Sequence[Program] = ()  # the plug-ins to switch off
    logged: Sequence[Fault] = ()  # what only a log shows, and the files confirm
    summary: str | None = None  # for the history; by default what was mended
    command: str = "fix"
