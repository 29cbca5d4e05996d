"""Checks before touching: candidates are staged, and the environment is analysed as it would be."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from pathlib import Path

from torchmend.diagnose.engine import diagnose
from torchmend.index.settings import Settings
from torchmend.mend.options import Dialogue, Options
from torchmend.mend.plan.companions import goes_with_torch
from torchmend.mend.plan.goals import with_other_goals
from torchmend.mend.plan.nearest import choose_stack
from torchmend.mend.plan.resolve import AlsoNeeds, Fetched, Resolver, Unavailable
from torchmend.mend.plan.stack import is_installed, stack_plans
from torchmend.mend.repairs import RepairPlan, plan_repair
from torchmend.mend.stand_in_wheel import write_stand_in
from torchmend.mend.transaction.transaction import Transaction
from torchmend.model.errors import TorchmendError
from torchmend.model.finding import Diagnosis, Finding, Goal
from torchmend.model.plan import NoFit, Plan, Request
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import Located

_MAX_CANDIDATES = 3
_MAX_ADDED_REQUESTS = 8


class Declined(TorchmendError):
    """A consent was not given."""


@record
class Draft:
    """Everything that is to change, and the environment as that would leave it."""

    snapshot: Snapshot
    diagnosis: Diagnosis
    wheels: dict[str, Fetched] = field(default_factory=dict)
    removals: frozenset[str] = frozenset()
    repairs: dict[str, RepairPlan] = field(default_factory=dict)
    plan: Plan = field(default_factory=Plan)  # the plans so far, joined


@record
class Task:
    located: Located
    snapshot: Snapshot
    options: Options
    settings: Settings
    # Gives the draft to commit, and why anything that was asked for is not in it.
    drafting: Callable[["Rehearsal"], tuple[Draft, list[TorchmendError]]]
    wanted: Callable[[Finding], bool]  # the findings that count as work left undone
    summary: str | None = None  # for the history; by default what was mended
    may_build: bool = False


class Rehearsal:
    def __init__(
        self, task: Task, start: Draft, transaction: Transaction, dialogue: Dialogue, folder: Path
    ) -> None:
        self.task, self.start, self.dialogue = task, start, dialogue
        self.resolver = Resolver(
            start.snapshot, task.settings, folder, self._approve, dialogue, task.may_build
        )
        self._transaction, self._folder = transaction, folder
        self._approved: set[str] = set()
        self._staged = start

    def candidates(
        self, draft: Draft, requests: Sequence[Request], goals: Sequence[Goal] = ()
    ) -> Iterator[Draft]:
        """A few drafts that meet the requests, best first. Raises `NoFit` if there is none."""
        refusals: list[NoFit] = []
        found = 0
        try:
            for result in self._results(draft, list(requests), goals):
                if isinstance(result, NoFit):
                    refusals.append(result)
                else:
                    found += 1
                    yield result
                unavailable = sum(isinstance(refusal, Unavailable) for refusal in refusals)
                if found + len(refusals) - unavailable == _MAX_CANDIDATES:
                    break
        except NoFit as refusal:
            refusals.append(refusal)
        if not found:
            troubles = [f"{text}." for text in self.resolver.sources.problems.values()]
            first = min(refusals, key=lambda refusal: isinstance(refusal, Unavailable))
            raise NoFit(" ".join([*troubles, first.reason]), first.nearest)

    def _results(
        self, draft: Draft, requests: list[Request], goals: Sequence[Goal]
    ) -> Iterator[Draft | NoFit]:
        catalog = self.resolver.sources.catalog
        choose_stack(requests, draft.snapshot, catalog)  # refuses with the nearest that fits
        for _ in range(_MAX_ADDED_REQUESTS):
            try:
                for plan in stack_plans(requests, draft.snapshot, catalog):
                    yield self._result(draft, with_other_goals(plan, goals))
                return
            except AlsoNeeds as needed:
                try:
                    choose_stack([*requests, needed.request], draft.snapshot, catalog)
                    requests.append(needed.request)
                except NoFit:
                    # What the user named comes first: pip may find older releases that go with it.
                    if all(request.name != needed.request.name for request in requests):
                        raise
        yield NoFit("These packages keep needing further parts of the torch stack.")

    def _result(self, draft: Draft, plan: Plan) -> Draft | NoFit:
        try:
            return self.extend(draft, plan)
        except NoFit as refusal:
            return refusal

    def extend(self, draft: Draft, plan: Plan) -> Draft:
        """The draft with one more plan in it: downloaded, staged and analysed."""
        self._leave_alone_what_is_not_ours(plan)
        resolution = self.resolver.resolve(plan, draft.snapshot)
        wheels = {name: w for name, w in draft.wheels.items() if name not in resolution.removals}
        wheels |= {wheel.name: wheel for wheel in resolution.wheels}
        if resolution.stand_in:
            wheels["triton"] = Fetched("triton", write_stand_in(self._folder, resolution.stand_in))
        wanted = (name for name in plan.repairs if name not in ("clear-caches", "recover"))
        extended = replace(
            draft,
            wheels=wheels,
            removals=draft.removals | set(resolution.removals),
            repairs=draft.repairs | {name: self._repair(name, draft.snapshot) for name in wanted},
            plan=draft.plan.joined(plan),
        )
        self.stage(extended)
        view, machine = self._transaction.view(), self.start.snapshot.machine
        snapshot = replace(collect(self.task.located, view, machine), interrupted_change=None)
        self._staged = replace(extended, snapshot=snapshot, diagnosis=diagnose(snapshot))
        return self._staged

    def _leave_alone_what_is_not_ours(self, plan: Plan) -> None:
        """Said before the download, which may be gigabytes."""
        for pin in plan.pins:
            installed = self.start.snapshot.installed.get(pin.name)
            if installed is None or is_installed(pin, self.start.snapshot):
                continue
            if installed.editable and not (pin.wheel or pin.url):
                raise NoFit(
                    f"{pin.name} is installed from your own source folder: update it there."
                )
            if installed.installer == "conda" and (pin.replaces or goes_with_torch(pin.name)):
                self._staged = replace(self._staged)
                self._transaction.remove(installed)  # refuses, with the command for conda

    def stage(self, draft: Draft, transaction: Transaction | None = None) -> None:
        """Make the transaction hold exactly this draft."""
        if transaction is None and draft is self._staged:
            return
        self._staged = replace(draft)  # not `draft` itself until it is wholly staged
        transaction = transaction or self._transaction
        transaction.reset()
        installed = self.start.snapshot.installed
        for name in sorted(draft.removals & installed.keys()):
            transaction.remove(installed[name])
        for wheel in draft.wheels.values():
            transaction.add_wheel(wheel.path, wheel.requested, wheel.origin, wheel.digest_checked)
        for repair in draft.repairs.values():
            transaction.may_change_base |= repair.shared_base is not None
            repair.stage(transaction, self.task.settings, self.dialogue.progress)

    def _repair(self, name: str, snapshot: Snapshot) -> RepairPlan:
        repair = plan_repair(snapshot, name)
        if repair.obstacle:
            raise NoFit(repair.obstacle)
        if repair.shared_base and not self.task.options.allow_shared_base:
            self._consent(
                repair.shared_base,
                f"{repair.summary}: this changes {repair.shared_base}, a Python that other "
                "environments may share.",
                "--allow-shared-base",
            )
        return repair

    def _approve(self, source: str, statement: str) -> None:
        if not self.task.options.allow_community:
            self._consent(source, statement, "--allow-community")

    def _consent(self, subject: str, statement: str, flag: str) -> None:
        if subject not in self._approved and not self.dialogue.consents(statement):
            raise Declined(f"{statement} {flag} gives your consent.")
        self._approved.add(subject)
