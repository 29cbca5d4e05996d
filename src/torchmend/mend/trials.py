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


class WouldBreak(NoFit):
    def __init__(self, draft: Draft, before: Draft, error: Finding) -> None:
        errors = [error, *new_errors(draft, before)]
        programs = list(dict.fromkeys(name for each in errors for name in each.programs))
        features = (f.title for each in errors for f in each.broken if not each.programs)
        broken = ", ".join(dict.fromkeys((*programs, *features)))
        proof = f" ({error.evidence[0]})" if error.evidence else ""
        plugins = [p.name for p in map(draft.snapshot.program, programs) if p and p.application]
        way_out = (
            f"Update {plugins[0]}, or switch it off with `torchmend fix --disable {plugins[0]}`; "
            if plugins
            else ""
        )
        super().__init__(
            f"{draft.label(before)} would bring a new error: {error.title}{proof}. "
            + f"It would break: {broken}. " * bool(broken)
            + f"{way_out}--allow-breaking accepts the loss."
        )
        self.draft = draft


class Trials:
    def __init__(self, judge: Judge | None) -> None:
        self._judge = judge
        self.count = 0
        self.watched: set[str] = set()  # the steps that an earlier candidate has lost

    def of(self, draft: Draft, before: Draft, target: Finding | None = None) -> Trial:
        self.count += 1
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
            if not run.steps and step.startswith("package:"):
                # That release calls its module something else.
                run = self._judge.run(draft, self._judge.concerning(draft, target.packages[:1]))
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
            if not (cause(error.code).of_the_machine or is_uncovered(error, draft, before)):
                return error
        if self._judge and self.watched:
            return next(iter(self._judge.run(draft, self.watched).findings), None)
        return None


def run_step(finding: Finding) -> str | None:
    """The step that shows the finding, if a real run found it."""
    return next((feature.step for feature in finding.broken if feature.step), None)


def new_errors(draft: Draft, before: Draft) -> list[Finding]:
    """Also a known error that now stops a further program, and the loss of a part of one."""
    loaded = {program.name for program in before.snapshot.programs if program.status == "loads"}

    def is_new(finding: Finding) -> bool:
        same = [old for old in before.diagnosis.findings if is_same(old, finding)]
        further = set(finding.programs).difference(*(old.programs for old in same)) & loaded
        return bool(further) or (finding.severity == "error" and not same)

    return list(filter(is_new, draft.diagnosis.findings))


def is_uncovered(error: Finding, draft: Draft, before: Draft) -> bool:
    """Whether it only shows now because an earlier fault no longer stops those programs."""
    earlier = map(before.snapshot.program, error.programs)
    stopped = bool(error.programs) and all(p and p.status != "loads" for p in earlier)
    return stopped and not _is_in(error, draft.changed_since(before))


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
