"""Grades a candidate: on paper first, and by a real run where only that can tell."""

from typing import Literal

from torchmend.diagnose.causes import cause
from torchmend.mend.draft import Draft
from torchmend.mend.judge import Judge
from torchmend.mend.plan.goals import goals_of
from torchmend.mend.plan.projection import is_same
from torchmend.mend.suspects import ends
from torchmend.model.finding import Finding
from torchmend.model.plan import NoFit
from torchmend.model.record import record
from torchmend.model.requirements import Unmet, unmet_requirements
from torchmend.model.versions import numbers

_MAX_NAMED = 6


@record
class Trial:
    """The grades, best first.

    - fits: the fault is gone, and what has moved is in no new one
    - advances: the same run now gets as far as a fault of other packages
    - breaks: the fault is gone, but what has moved is in a new one
    - fails: the fault remains, or the candidate is not acceptable
    """

    draft: Draft
    grade: Literal["fits", "advances", "breaks", "fails"]
    objection: str = ""


class Trials:
    def __init__(self, judge: Judge | None) -> None:
        self._judge = judge
        self.watched: set[str] = set()  # the steps that an earlier candidate has lost

    def of(self, draft: Draft, before: Draft, target: Finding | None = None) -> Trial:
        moved, label = draft.changed_since(before), draft.label(before)
        if (
            target
            and not run_step(target)
            and any(is_same(f, target) for f in draft.diagnosis.findings)
        ):
            return Trial(draft, "fails", f"With {label} the fault remains: {target.title}.")
        if target and target.code.startswith("extension-") and _loses_its_kernels(draft, before):
            return Trial(draft, "fails", f"{label} has no compiled code.")
        # What a removal leaves unmet is a name that the remaining flavour serves.
        if draft.removals == before.removals and (unmet := newly_unmet(draft, before)):
            return Trial(draft, "fails", f"With {label}, {unmet[0].describe()}.")
        if own := [error for error in new_errors(draft, before) if _is_in(error, moved)]:
            return Trial(draft, "breaks", f"With {label}: {own[0].title}.")
        return self._by_running(draft, before, target) if self._judge else Trial(draft, "fits")

    def _by_running(self, draft: Draft, before: Draft, target: Finding | None) -> Trial:
        assert self._judge
        label, step = draft.label(before), target and run_step(target)
        if target and step:
            run, earlier = (self._judge.run(each, [step]) for each in (draft, before))
            if not run.steps or run.steps[0].status != "passed":
                detail = run.steps[0].detail if run.steps else "that release lacks it"
                objection = f'With {label}, "{earlier.steps[0].title}" fails: {detail}'
                if not run.findings or detail == earlier.steps[0].detail:
                    return Trial(draft, "fails", objection)
                own = _is_in(run.findings[0], draft.changed_since(before))
                return Trial(draft, "breaks" if own else "advances", objection)
        if self.watched:
            run = self._judge.run(draft, self.watched)
            if len(run.steps) < len(self.watched):
                return Trial(draft, "fails", f"{label} lacks a feature that is in use.")
            if lost := [result for result in run.steps if result.status != "passed"]:
                objection = f'With {label}, "{lost[0].title}" fails: {lost[0].detail}'
                return Trial(draft, "breaks" if run.findings else "fails", objection)
        return Trial(draft, "fits")

    def first_new_error(self, draft: Draft, before: Draft) -> Finding | None:
        """The next thing to mend before the draft is whole."""
        for error in new_errors(draft, before):
            if not cause(error.code).of_the_machine:
                return error
        if self._judge and self.watched:
            return next(iter(self._judge.run(draft, self.watched).findings), None)
        return None

    def refusal(self, draft: Draft, before: Draft, error: Finding) -> NoFit:
        errors = [error, *new_errors(draft, before)]
        titles = list(dict.fromkeys(feature.title for each in errors for feature in each.broken))
        proof = f" ({error.evidence[0]})" if error.evidence else ""
        broken = f" It would break: {', '.join(titles[:_MAX_NAMED])}." if titles else ""
        return NoFit(
            f"The change would bring a new error: {error.title}{proof}.{broken} "
            "--allow-breaking accepts that."
        )


def run_step(finding: Finding) -> str | None:
    """The step that shows the finding, if a real run found it."""
    return next((feature.step for feature in finding.broken if feature.step), None)


def new_errors(draft: Draft, before: Draft) -> list[Finding]:
    known = before.diagnosis.errors
    return [e for e in draft.diagnosis.errors if not any(is_same(old, e) for old in known)]


def newly_unmet(draft: Draft, before: Draft) -> list[Unmet]:
    known = {(each.owner, each.name) for each in unmet_requirements(before.snapshot)}
    return [
        each for each in unmet_requirements(draft.snapshot) if (each.owner, each.name) not in known
    ]


def _is_in(finding: Finding, moved: set[str]) -> bool:
    lacks_a_package = any(fault.lack == "package" for fault in finding.faults) and goals_of(finding)
    return not (
        cause(finding.code).of_the_machine or lacks_a_package or moved.isdisjoint(ends(finding))
    )


def _loses_its_kernels(after: Draft, before: Draft) -> bool:
    """A release from before a package had compiled code passes any analysis, and is no mend."""
    for name in after.changed_since(before):
        old, new = (draft.snapshot.installed.get(name) for draft in (before, after))
        if old and new and numbers(new.version) < numbers(old.version):
            was_pure, is_pure = (all(tag.endswith("-any") for tag in d.tags) for d in (old, new))
            if is_pure and not was_pure:
                return True
    return False
