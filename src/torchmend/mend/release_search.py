"""Tries releases of the suspects of one finding, for the smallest change that removes it.

Smallest means the fewest packages, then no other major version, then the nearest release.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta

from torchmend.diagnose.advice import installed_variant
from torchmend.knowledge.spans import span_of
from torchmend.mend.draft import Draft
from torchmend.mend.lasting.enforced import enforced_pins, reversing_pins
from torchmend.mend.lookahead import is_futile
from torchmend.mend.plan.goals import goals_of, requests_for
from torchmend.mend.rehearsal import Rehearsal
from torchmend.mend.release_order import MANY, Line, blockers, crosses_major, in_order, lines_of
from torchmend.mend.suspects import parties, rivals
from torchmend.mend.trials import Trial, Trials
from torchmend.model.finding import Finding, Goal
from torchmend.model.plan import NoFit, Outcome, Pin, Plan, Request
from torchmend.model.requirements import unmet_requirements
from torchmend.system import log

_MAX_TRIALS = 20  # for one finding
_MAX_TRIALS_IN_ALL = 80
_MAX_RIVAL_TRIALS = 3  # once a release fits, for a smaller change on the other side
_MAX_FALLBACKS = 2
_ERA = timedelta(days=120)  # how long a release is taken to have been current
Size = tuple[int, bool]  # the packages that it takes in all, and whether one crosses a major


class ReleaseSearch:
    def __init__(
        self, rehearsal: Rehearsal, trials: Trials, draft: Draft, finding: Finding, recent: set[str]
    ) -> None:
        self._rehearsal, self._trials = rehearsal, trials
        self._draft, self._finding, self._recent = draft, finding, recent
        self._index, self._start = rehearsal.resolver.index, rehearsal.start
        self._asked = {request.name: request for request in rehearsal.task.requests}
        self._tried: dict[tuple[str, str], Trial | None] = {}

    def best(self, names: list[str], known: Sequence[Trial] = ()) -> Iterator[Trial | NoFit]:
        """The best that fits, then a few that may with further mending, then why none does."""
        lines: list[Line] = []
        refusals = []
        for name in names:
            try:
                lines += self._lines(name)
            except NoFit as refusal:
                refusals.append(refusal)
        fitting = (trial for trial in known if trial.grade == "fits")
        best = self._walk(
            in_order(lines, names, self._recent), min(fitting, key=self._size, default=None)
        )
        yield from filter(None, [best])
        hopeful = [t for t in (*known, *self._made) if t.grade != "fails" and t is not best]
        hopeful.sort(key=lambda trial: (trial.grade == "breaks", self._size(trial)))
        yield from hopeful[:_MAX_FALLBACKS]
        if self._tried or (names and not refusals):
            listed = ", ".join(map(" ".join, list(self._tried)[:_MAX_TRIALS])) or "there is none"
            yield NoFit(f"No other release of {' or '.join(names[:3])} mends it ({listed}).")
        yield from refusals

    @property
    def _made(self) -> list[Trial]:
        """A release that is ruled out before its download costs next to nothing."""
        return [trial for trial in self._tried.values() if trial]

    def _walk(self, guesses: list[tuple[Line, int]], best: Trial | None) -> Trial | None:
        settled: set[Line] = set()
        limit, sides = _MAX_TRIALS, rivals(self._finding, self._draft.snapshot, self._recent)
        for line, place in guesses:
            if len(self._made) >= _MAX_TRIALS or self._trials.count >= _MAX_TRIALS_IN_ALL:
                break
            if len(self._made) >= limit and (place or line.unwished):
                continue  # but the next release on each side always gets its turn
            may_win = best is None or (
                line.name in sides and self._least(line, place) < self._size(best)
            )
            if may_win and line not in settled and (trial := self._enough(line, place)):
                settled.add(line)
                best = min(filter(None, (best, self._nearest(line, place, trial))), key=self._size)
                limit = len(self._made) + _MAX_RIVAL_TRIALS * (1 + len(best.draft.diagnosis.errors))
        return best

    def _nearest(self, line: Line, place: int, found: Trial) -> Trial:
        """Bisect between the release that does it and the last one that did not."""
        failed = (p for p in range(place) if (line.name, line.versions[p]) in self._tried)
        low = max(failed, default=-1)
        while place - low > 1:
            middle = (low + place) // 2
            nearer = self._enough(line, middle)
            if nearer and self._size(nearer) <= self._size(found):
                found, place = nearer, middle
            else:
                low = middle
        return found

    def _enough(self, line: Line, place: int) -> Trial | None:
        """Getting past the fault to someone else's is, if the package was plainly out of place."""
        release = line.name, line.versions[place]
        if release not in self._tried:
            self._tried[release] = self._try(*release)
        trial = self._tried[release]
        enough = ("fits", "advances") if line.name in self._recent else ("fits",)
        return trial if trial and trial.grade in enough else None

    def _try(self, name: str, version: str) -> Trial | None:
        dialogue, draft = self._rehearsal.dialogue, self._draft
        if is_futile(self._finding, name, version, self._index):
            return None
        large = Outcome("planned", Plan((Pin(name, f"=={version}"),)))
        if name == "torch" and not dialogue.may_download(large):
            return None
        dialogue.say(f"Trying {name} {version}")
        # From the start, or what another release of it has brought along would stay.
        trial = self._on_top_of(self._start if name in self._asked else draft, name, version)
        if trial and trial.grade == "breaks" and not (self._asked or draft.disabled):
            errors = trial.draft.diagnosis.errors
            if any(draft.changed & {*parties(error)} - {name} for error in errors):
                # An earlier move is in its way, and this one may do that one's job too.
                instead = self._on_top_of(self._start, name, version)
                trial = instead if instead and instead.grade == "fits" else trial
        if trial and trial.grade == "breaks":
            dialogue.say(trial.objection)
        return trial

    def _on_top_of(self, base: Draft, name: str, version: str) -> Trial | None:
        try:
            candidate = next(self._rehearsal.candidates(base, self._requests(base, name, version)))
        except NoFit as refusal:
            log.debug("%s", refusal)
            return None
        trial = self._trials.of(candidate, self._draft, self._finding)
        log.debug("%s %s %s %s", name, version, trial.grade, trial.objection)
        return trial

    def _requests(self, base: Draft, name: str, version: str) -> list[Request]:
        if asked := self._asked.get(name):
            pinned = replace(asked, specifier=f"=={version}", from_finding=True)
            return [pinned if each is asked else each for each in self._rehearsal.task.requests]
        variant = installed_variant(base.snapshot) if name == "torch" else None
        in_the_way = (
            Goal("install", n) for n in blockers(name, version, base.snapshot, self._index)
        )
        return requests_for(
            [Goal("install", name, f"=={version}", variant), *in_the_way], base.snapshot
        )

    def _lines(self, name: str) -> list[Line]:
        snapshot, asked = self._draft.snapshot, self._asked.get(name)
        if asked and asked.url:
            return []
        spans = filter(None, (span_of(snapshot, fault) for fault in self._finding.faults[:1]))
        hints = (
            *(pin.specifier for pin in enforced_pins(self._start.snapshot) if pin.name == name),
            *(goal.specifier for goal in goals_of(self._finding) if goal.target == name),
            *(span.specifier for span in spans if span.package == name),
        )
        allowed, hint = asked.specifier if asked else "", next(filter(None, hints), "")
        lines = lines_of(name, snapshot, self._index, allowed, hint, self._era(name))
        if name != "torch":
            return list(lines)
        # Only a torch that the others ask for, and that finds more of its libraries in place.
        lacking = sum(each.owner == "torch" for each in unmet_requirements(snapshot))
        return [
            each for each in lines if not each.unwished and each.companions < min(lacking, MANY)
        ]

    def _era(self, name: str) -> str | None:
        """The end of the time in which the package on the other side of the fault was current."""
        for other in (*parties(self._finding), "torch"):
            installed = self._draft.snapshot.version_of(other)
            if not installed or other == name or other in self._recent | self._draft.changed:
                continue
            for release in self._index.releases(other):
                if release.version == installed and release.uploaded:
                    with suppress(ValueError):
                        return (date.fromisoformat(release.uploaded[:10]) + _ERA).isoformat()
        return None  # many mirrors give no dates

    def _size(self, trial: Trial) -> Size:
        old, new = self._start.snapshot, trial.draft.snapshot
        moved = {name: new.version_of(name) for name in trial.draft.changed}
        # A move that a launcher takes away at its next start is worth less than two that stay.
        fleeting = 2 * len(reversing_pins(new, moved))
        to_come = len(trial.draft.diagnosis.errors) + (trial.grade == "advances")
        crosses = any(crosses_major(old.version_of(name), moved[name]) for name in moved)
        return len(moved) + fleeting + to_come, crosses

    def _least(self, line: Line, place: int) -> Size:
        """What this release would come to, if it mended every error that its package is in."""
        others = (error for error in self._draft.diagnosis.errors if error is not self._finding)
        left = sum(line.name not in parties(error) for error in others)
        crosses = crosses_major(self._start.snapshot.version_of(line.name), line.versions[place])
        return len(self._draft.changed | {line.name}) + line.companions + left, crosses
