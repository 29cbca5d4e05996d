"""Finds the smallest draft that removes a finding, or adds packages, and breaks nothing.

Smallest means the fewest packages, then no other major version, then the nearest release.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from torchmend.diagnose.advice import installed_variant
from torchmend.diagnose.causes import cause
from torchmend.knowledge.cuda_components import is_nvidia_wheel
from torchmend.knowledge.sources import prebuilt_package
from torchmend.knowledge.spans import span_of
from torchmend.mend.draft import Draft
from torchmend.mend.lasting.enforced import enforced_pins, reversing_pins
from torchmend.mend.lookahead import is_futile
from torchmend.mend.plan.companions import goes_with_torch
from torchmend.mend.plan.goals import goals_of, requests_for
from torchmend.mend.rehearsal import Rehearsal
from torchmend.mend.release_order import Line, blockers, crosses_major, lines_of
from torchmend.mend.suspects import installed_last, parties, rivals, suspects, torch_is_the_odd_one
from torchmend.mend.trials import Trial, Trials, WouldBreak, new_errors, run_step
from torchmend.model.errors import TorchmendError
from torchmend.model.finding import Finding, Goal
from torchmend.model.plan import NoFit, Outcome, Pin, Plan
from torchmend.model.requirements import Unmet, unmet_by_programs, unmet_requirements
from torchmend.model.snapshot import Snapshot
from torchmend.system import log

_MAX_DEPTH = 4  # of faults that show only once another is mended
_MAX_TRIALS = 20  # of releases, for one finding
_MAX_TRIALS_IN_ALL = 60
_MAX_RIVAL_TRIALS = 4  # once a release fits, for a smaller change on the other side
_MAX_FALLBACKS = 2
_FEW_ADDITIONS = 3
_ERA = timedelta(days=120)  # how long a release is taken to have been current
Size = tuple[int, bool]  # the packages that it takes in all, and whether one crosses a major


class Search:
    def __init__(self, rehearsal: Rehearsal, trials: Trials) -> None:
        self._rehearsal, self._trials = rehearsal, trials
        self.rehearsal, self.trials, self._start = rehearsal, trials, rehearsal.start
        self._recent = installed_last(self._start.snapshot)
        self._requests = rehearsal.task.requests
        self._trials_left = _MAX_TRIALS_IN_ALL
        self.tried: list[Finding] = []  # those that `fix` has asked for

    def add(self) -> Draft:
        candidates = self._rehearsal.candidates(self._start, self._requests)
        return self._first_whole(
            self._start, (self._trials.of(c, self._start) for c in candidates), 0
        )

    def with_disabled(self, draft: Draft) -> Draft:
        plugins = self._rehearsal.task.disable
        return self._rehearsal.disable(draft, plugins) if plugins and not draft.disabled else draft

    def mend(self, draft: Draft, finding: Finding, depth: int = 0) -> Draft:
        """The draft without the finding, and without the errors that this uncovers."""
        goals = goals_of(finding)
        if goals and all(goal.target == "clear-caches" for goal in goals):
            cleared = tuple(f for f in draft.diagnosis.findings if f is not finding)
            plan = replace(draft.plan, repairs=(*draft.plan.repairs, "clear-caches"))
            return replace(draft, diagnosis=replace(draft.diagnosis, findings=cleared), plan=plan)
        return self._first_whole(draft, self._proposals(draft, finding), depth)

    def _first_whole(self, before: Draft, trials: Iterator[Trial | NoFit], depth: int) -> Draft:
        rejections = []
        for trial in trials:
            try:
                if isinstance(trial, NoFit):
                    raise trial
                return self._whole(before, trial, depth)
            except NoFit as rejection:
                rejections.append(rejection)
        raise rejections[0] if rejections else NoFit("No package can be moved to mend it.")

    def _whole(self, before: Draft, trial: Trial, depth: int) -> Draft:
        if trial.grade == "fails":
            raise NoFit(trial.objection)
        draft = trial.draft
        for _ in range(_MAX_DEPTH + 1):
            error = self._trials.first_new_error(draft, before)
            if error is None:
                return draft if depth else self._with_machine_repairs(draft, before)
            undoes = any(goal.target == "torch" for goal in goals_of(error))
            if depth == _MAX_DEPTH or undoes:
                break
            try:
                draft = self.mend(draft, error, depth + 1)
            except NoFit:
                break
        if self._rehearsal.task.options.allow_breaking or error is None:
            return draft
        self._rehearsal.dialogue.say(f"Passed over {trial.draft.label(before)}: {error.title}.")
        raise WouldBreak(draft, before, error)

    def _with_machine_repairs(self, draft: Draft, before: Draft) -> Draft:
        """No choice of versions avoids these errors, so they stay if a repair fails."""
        for error in filter(goals_of, new_errors(draft, before)):
            with suppress(TorchmendError):
                draft = self.mend(draft, error, _MAX_DEPTH)
        return draft

    def _proposals(self, draft: Draft, finding: Finding) -> Iterator[Trial | NoFit]:
        """What the finding itself asks for, if that is exact and small; else the search's best."""
        unmet, goals = unmet_requirements(draft.snapshot), goals_of(finding)
        unmet += [
            each for each in unmet_by_programs(draft.snapshot) if each.owner in finding.programs
        ]
        if torch_is_the_odd_one(finding, unmet) and not self._requests:
            found = self._search(draft, finding, ["torch"], first_choices_only=True)
            yield from (trial for trial in found if isinstance(trial, Trial))
        second_best: list[Trial] = []
        if is_exact(goals, draft.snapshot) and not self._is_asked_for(goals):
            try:
                requests = requests_for(goals, draft.snapshot)
                for candidate in self._rehearsal.candidates(draft, requests, goals):
                    trial = self._trials.of(candidate, draft, finding)
                    small = _is_small(candidate, draft, goals, unmet)
                    if (
                        trial.grade == "fails"
                        or (small and trial.grade != "breaks")
                        or not is_searchable(finding)
                    ):
                        yield trial
                    else:
                        second_best.append(trial)
            except NoFit as refusal:
                yield refusal
        if is_searchable(finding):
            recent = draft.changed if self._requests else self._recent - draft.changed
            names = suspects(finding, draft.snapshot, unmet, recent)
            yield from self._search(draft, finding, names, second_best)

    def _search(
        self,
        draft: Draft,
        finding: Finding,
        names: list[str],
        known: Sequence[Trial] = (),
        first_choices_only: bool = False,
    ) -> Iterator[Trial | NoFit]:
        tried: dict[tuple[str, str], Trial | None] = {}
        refusals: list[NoFit] = []

        def attempt(line: Line, place: int) -> Trial | None:
            pair = line.name, line.versions[place]
            if pair not in tried:
                tried[pair] = self._release(draft, finding, *pair)
            return tried[pair]

        lines = [line for name in names for line in self._lines(draft, finding, name, refusals)]
        lines = [
            line
            for line in lines
            if not (first_choices_only and (line.unwished or line.companions))
        ]
        best = min((t for t in known if t.grade == "fits"), key=self._size, default=None)
        settled: set[Line] = set()
        limit, sides = _MAX_TRIALS, rivals(finding, draft.snapshot, self._recent)
        for line, place in _in_order(lines, names, self._recent):
            smallest = self._smallest_size(draft, finding, line, place)
            if line in settled or (
                best and (line.name not in sides or smallest >= self._size(best))
            ):
                continue
            if len(tried) >= limit or self._trials_left <= 0:
                break
            if (trial := attempt(line, place)) and self._is_enough(trial, line.name):
                settled.add(line)
                low = max(
                    (p for p in range(place) if (line.name, line.versions[p]) in tried), default=-1
                )
                while place - low > 1:
                    middle = (low + place) // 2
                    nearer = attempt(line, middle)
                    if (
                        nearer
                        and nearer.grade == trial.grade
                        and self._is_enough(nearer, line.name)
                    ):
                        trial, place = nearer, middle
                    else:
                        low = middle
                best = min(filter(None, (best, trial)), key=self._size)
                limit = len(tried) + _MAX_RIVAL_TRIALS * (1 + len(best.draft.diagnosis.errors))
        hopeful = (
            t for t in (*known, *tried.values()) if t and t.grade != "fails" and t is not best
        )
        yield from filter(None, [best])
        yield from sorted(hopeful, key=lambda t: (t.grade == "breaks", self._size(t)))[
            :_MAX_FALLBACKS
        ]
        if tried or (names and not refusals):
            listed = ", ".join(f"{name} {version}" for name, version in tried) or "there is none"
            yield NoFit(f"No other release of {' or '.join(names[:3])} mends it ({listed}).")
        yield from refusals

    def _lines(
        self, draft: Draft, finding: Finding, name: str, refusals: list[NoFit]
    ) -> list[Line]:
        asked = next((request for request in self._requests if request.name == name), None)
        if asked and asked.url:
            return []
        hint = next((goal.specifier for goal in goals_of(finding) if goal.target == name), "")
        spans = (span_of(draft.snapshot, fault) for fault in finding.faults[:1])
        hint = hint or next((s.specifier for s in spans if s and s.package == name), "")
        hint = next(
            (p.specifier for p in enforced_pins(self._start.snapshot) if p.name == name), hint
        )
        index, allowed = self._rehearsal.resolver.index, asked.specifier if asked else ""
        try:
            return list(
                lines_of(
                    name, draft.snapshot, index, allowed, hint, self._era(draft, finding, name)
                )
            )
        except NoFit as refusal:
            refusals.append(refusal)
            return []

    def _era(self, draft: Draft, finding: Finding, name: str) -> str | None:
        """The end of the time in which the package on the other side of the fault was current."""
        others = (n for n in (*parties(finding), "torch") if n != name and n not in self._recent)
        for other in others:
            installed = draft.snapshot.version_of(other)
            for release in self._rehearsal.resolver.index.releases(other) if installed else ():
                if release.version == installed and release.uploaded:
                    with suppress(ValueError):
                        return (date.fromisoformat(release.uploaded[:10]) + _ERA).isoformat()
        return None  # many mirrors give no dates

    def _release(self, draft: Draft, finding: Finding, name: str, version: str) -> Trial | None:
        dialogue = self._rehearsal.dialogue
        if is_futile(finding, name, version, self._rehearsal.resolver.index):
            return None
        self._trials_left -= 1
        dialogue.say(f"Trying {name} {version}")
        variant = installed_variant(draft.snapshot) if name == "torch" else None
        goal, base = Goal("install", name, f"=={version}", variant), draft
        in_the_way = blockers(name, version, draft.snapshot, self._rehearsal.resolver.index)
        requests = requests_for(
            [goal, *(Goal("install", other) for other in in_the_way)], draft.snapshot
        )
        if name == "torch" and not dialogue.may_download(
            Outcome("planned", Plan((Pin(name, goal.specifier),)))
        ):
            return None
        if self._is_asked_for([goal]):
            # From the start, or what the other release brought along would stay.
            base = self._start
            requests = [
                replace(r, specifier=goal.specifier, from_finding=True) if r.name == name else r
                for r in self._requests
            ]
        try:
            candidate = next(self._rehearsal.candidates(base, requests))
        except NoFit as refusal:
            log.debug("%s", refusal)
            return None
        trial = self._trials.of(candidate, draft, finding)
        log.debug("%s: %s", trial.grade, trial.objection)
        if trial.grade == "breaks":
            dialogue.say(trial.objection)
        return trial

    def _is_asked_for(self, goals: Sequence[Goal]) -> bool:
        return any(request.name == goal.target for request in self._requests for goal in goals)

    def _is_enough(self, trial: Trial, name: str) -> bool:
        """Getting past the fault to someone else's is, if the package was plainly out of place."""
        return trial.grade == "fits" or (trial.grade == "advances" and name in self._recent)

    def _size(self, trial: Trial) -> Size:
        old, new = self._start.snapshot, trial.draft.snapshot
        moved = trial.draft.changed
        crosses = any(crosses_major(old.version_of(name), new.version_of(name)) for name in moved)
        # A move that a launcher takes away at its next start is worth less than two that stay.
        fleeting = 2 * len(reversing_pins(new, {name: new.version_of(name) for name in moved}))
        return fleeting + len(moved) + len(trial.draft.diagnosis.errors) + (
            trial.grade == "advances"
        ), crosses

    def _smallest_size(self, draft: Draft, finding: Finding, line: Line, place: int) -> Size:
        """What this release would come to, if it mended every error that its package is in."""
        others = (error for error in draft.diagnosis.errors if error is not finding)
        left = sum(line.name not in parties(error) for error in others)
        crosses = crosses_major(self._start.snapshot.version_of(line.name), line.versions[place])
        return len(draft.changed | {line.name}) + line.companions + left, crosses


def is_searchable(finding: Finding) -> bool:
    """Whether another release of one of its packages may be the cure."""
    if cause(finding.code).of_the_machine:
        return False
    if run_step(finding):
        return bool(finding.programs or set(finding.faults[0].via) - {"torch"})
    if cause(finding.code).group == "wrong-files":
        return False
    moves = any(
        goal.action in ("install", "refit") and goal.target != "torch" for goal in goals_of(finding)
    )
    lacks_a_name = any(fault.load is None for fault in finding.faults)
    return lacks_a_name or (moves and all(goal.target != "torch" for goal in goals_of(finding)))


def is_exact(goals: Sequence[Goal], snapshot: Snapshot) -> bool:
    """Whether there is more to the goals than the choice of an ordinary package's release."""

    def is_open(goal: Goal) -> bool:
        name = goal.target
        bound = name == "torch" or goes_with_torch(name) or is_nvidia_wheel(name)
        loose = goal.action == "refit" or (goal.action == "install" and not bound)
        return loose and name in snapshot.installed and not prebuilt_package(name)

    return not all(map(is_open, goals))


def _is_small(candidate: Draft, draft: Draft, goals: Sequence[Goal], unmet: list[Unmet]) -> bool:
    """Whether it moves only what the goals name. A package that is required may bring others."""
    targets, changed = {goal.target for goal in goals}, candidate.changed_since(draft)
    others = changed - targets
    required = targets <= {each.name for each in unmet} or len(others) <= _FEW_ADDITIONS
    return "torch" in changed or (others.isdisjoint(draft.snapshot.installed) and required)


def _in_order(lines: list[Line], names: list[str], recent: set[str]) -> list[tuple[Line, int]]:
    """Every suspect gets its best guesses before any gets its worst."""

    def turn(guess: tuple[Line, int]) -> int:
        line, place = guess
        rank = 2 * names.index(line.name) + 2 * (not line.likely)
        # What came last often brought others along; then only the release of before will do.
        if line.name in recent and not line.unwished and line.likely and place == line.contemporary:
            return rank + 1
        return rank + line.guesses().index(place) + 8 * line.unwished + 2 * line.companions

    return sorted(((line, place) for line in lines for place in line.guesses()), key=turn)
