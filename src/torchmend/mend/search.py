"""Finds a draft that removes a finding, or adds packages, and leaves no new error behind."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from torchmend.diagnose.causes import cause
from torchmend.index.http import FetchError
from torchmend.knowledge.releases import torch_releases
from torchmend.knowledge.sources import prebuilt_package
from torchmend.knowledge.stack import is_stack
from torchmend.mend.plan.goals import goals_of, requests_for
from torchmend.mend.plan.projection import new_findings, subject
from torchmend.mend.rehearsal import Draft, Rehearsal
from torchmend.mend.release_order import MAX_TRIALS, Verdict, search_versions
from torchmend.model.errors import TorchmendError
from torchmend.model.finding import Finding, Goal
from torchmend.model.plan import NoFit, Request
from torchmend.model.snapshot import TRITONS, Snapshot
from torchmend.model.versions import numbers, public, satisfies

_MAX_DEPTH = 2  # of faults that show only once another is mended
_MAX_FINDINGS = 20


class StillThere(NoFit):
    """The candidate does not remove the fault."""


def mend_findings(
    rehearsal: Rehearsal, wanted: Callable[[Finding], bool]
) -> tuple[Draft, list[TorchmendError]]:
    """Mend one finding at a time, root causes first, since one change often clears several."""
    draft, tried = rehearsal.start, set()
    obstacles: list[TorchmendError] = []
    for _ in range(_MAX_FINDINGS):
        pending = (f for f in draft.diagnosis.findings if wanted(f) and subject(f) not in tried)
        finding = next(filter(goals_of, pending), None)
        if finding is None:
            break
        tried.add(subject(finding))
        try:
            draft = _mend(rehearsal, draft, finding, 0)
        except FetchError:
            raise
        except TorchmendError as obstacle:
            obstacles.append(obstacle)
    return draft, obstacles


def add_packages(rehearsal: Rehearsal, requests: Sequence[Request]) -> Draft:
    draft = rehearsal.start
    try:
        return _first_sound(rehearsal, draft, rehearsal.candidates(draft, requests), None, 0)
    except _Unsound as unsound:
        # The newest release of a package may be too new for this torch, and an older one fit.
        culprit = next(iter(unsound.finding.packages), None)
        loose = next((r for r in requests if r.name == culprit and not r.url), None)
        searchable = any(goal.action == "refit" for goal in goals_of(unsound.finding))
        if loose is None or not searchable:
            raise
        others = [request for request in requests if request is not loose]
        newest = unsound.draft.snapshot.version_of(loose.name)
        return _search(rehearsal, draft, loose, others, (), unsound.finding, newest, 0)


class _Unsound(NoFit):
    def __init__(self, finding: Finding, draft: Draft) -> None:
        proof = f" ({finding.evidence[0]})" if finding.evidence else ""
        super().__init__(f"The change would bring a new error: {finding.title}{proof}.")
        self.finding, self.draft = finding, draft


def _mend(rehearsal: Rehearsal, draft: Draft, finding: Finding, depth: int) -> Draft:
    goals = goals_of(finding)
    if all(goal.target == "clear-caches" for goal in goals):
        cleared = tuple(f for f in draft.diagnosis.findings if f is not finding)
        plan = replace(draft.plan, repairs=(*draft.plan.repairs, "clear-caches"))
        return replace(draft, diagnosis=replace(draft.diagnosis, findings=cleared), plan=plan)
    requests = requests_for(goals, draft.snapshot)
    refits = {goal.target for goal in goals if goal.action == "refit"}
    loose = next((r for r in requests if r.name in refits and not prebuilt_package(r.name)), None)
    if loose is None:
        candidates = rehearsal.candidates(draft, requests, goals)
        return _first_sound(rehearsal, draft, candidates, finding, depth)
    others = [request for request in requests if request is not loose]
    installed = draft.snapshot.version_of(loose.name)
    return _search(rehearsal, draft, loose, others, goals, finding, installed, depth)


def _first_sound(
    rehearsal: Rehearsal,
    before: Draft,
    candidates: Iterable[Draft],
    target: Finding | None,
    depth: int,
) -> Draft:
    rejections = []
    for candidate in candidates:
        try:
            return _sound(rehearsal, before, candidate, target, depth)
        except NoFit as rejection:
            rejections.append(rejection)
            rehearsal.dialogue.say(f"Passed over {_label(candidate, before)}. {rejection}")
    raise rejections[0]


def _sound(
    rehearsal: Rehearsal, before: Draft, draft: Draft, target: Finding | None, depth: int
) -> Draft:
    """The draft, with the errors that it uncovers mended too; else raises `NoFit`."""
    if target and any(subject(f) == subject(target) for f in draft.diagnosis.findings):
        raise StillThere(f"With {_label(draft, before)} the fault remains: {target.title}.")
    chosen = {name for name, wheel in draft.wheels.items() if wheel.requested}
    tried: set[tuple[str, str, str]] = set()
    while errors := [
        finding
        for finding in new_findings(before.diagnosis, draft.diagnosis)
        if finding.severity == "error"
        if not (cause(finding.code).of_the_machine and subject(finding) in tried)
    ]:
        error = errors[0]
        targets = {goal.target for goal in goals_of(error)}
        undoes_choice = not targets.isdisjoint({*chosen, "torch"})
        mendable = targets and not undoes_choice and depth < _MAX_DEPTH
        try:
            if not mendable or subject(error) in tried:
                raise _Unsound(error, draft)
            draft = _mend(rehearsal, draft, error, depth + 1)
        except TorchmendError as obstacle:
            if not cause(error.code).of_the_machine:
                raise _Unsound(error, draft) if isinstance(obstacle, NoFit) else obstacle from None
        tried.add(subject(error))
    return draft


def _search(
    rehearsal: Rehearsal,
    draft: Draft,
    loose: Request,
    others: list[Request],
    goals: Sequence[Goal],
    fault: Finding,
    faulty_version: str | None,
    depth: int,
) -> Draft:
    versions = _releases_of(rehearsal, loose, draft.snapshot)
    sound: dict[str, Draft] = {}
    tried = []

    def trial(version: str) -> Verdict:
        tried.append(version)
        rehearsal.dialogue.say(f"Trying {loose.name} {version}")
        request = replace(loose, specifier=f"=={version}", from_finding=True)
        candidate = None
        try:
            candidate = next(rehearsal.candidates(draft, [request, *others], goals))
            if fault.code.startswith("extension-") and _loses_its_kernels(loose, draft, candidate):
                return "other"
            # No mending on top: of many releases, one that needs no further change is better.
            sound[version] = _sound(rehearsal, draft, candidate, fault, _MAX_DEPTH)
        except NoFit as rejection:
            older = numbers(version) < numbers(faulty_version)
            persists = isinstance(rejection, StillThere) and candidate is not None
            return "same" if (persists and (older or _as_before(candidate, fault))) else "other"
        return "fits"

    # Against any other package, newer releases come first: an older one may lack what is used.
    with_torch = not {"torch", *TRITONS}.isdisjoint(fault.packages)
    contemporary = _contemporary(rehearsal, loose.name, draft.snapshot) if with_torch else None
    if found := search_versions(versions, faulty_version, trial, contemporary):
        return sound[found]
    attempts = f"{', '.join(tried)}; at most {MAX_TRIALS} are tried" if tried else "there is none"
    raise NoFit(f"No other release of {loose.name} fits the rest of the stack ({attempts}).")


def _releases_of(rehearsal: Rehearsal, request: Request, snapshot: Snapshot) -> list[str]:
    name, installed = request.name, snapshot.version_of(request.name)
    versions = rehearsal.resolver.index.versions(name)
    # On the index, the name of a package that was built here may belong to another project.
    known = not installed or is_stack(name) or public(installed) in map(public, versions)
    if not (versions and known):
        raise NoFit(
            f"The package index has no wheel of the installed {name}. Get one for this torch from "
            "its makers, or compile it with `torchmend build`."
        )
    return [version for version in versions if satisfies(version, request.specifier)]


def _loses_its_kernels(request: Request, before: Draft, after: Draft) -> bool:
    """A release from before a package had compiled code passes any analysis, and is no mend."""
    old, new = (draft.snapshot.installed.get(request.name) for draft in (before, after))
    if old is None or new is None or numbers(new.version) > numbers(old.version):
        return False
    return all(tag.endswith("-any") for tag in new.tags)


def _as_before(candidate: Draft | None, fault: Finding) -> bool:
    """Whether it is the very same fault, and not another of its kind in a release too new."""
    findings = candidate.diagnosis.findings if candidate else ()
    same = (finding for finding in findings if subject(finding) == subject(fault))
    return any(_lacking(finding) == _lacking(fault) for finding in same)


def _lacking(finding: Finding) -> list[tuple[str, str]]:
    return [(fault.module, fault.name) for fault in finding.faults[:1]]


def _contemporary(rehearsal: Rehearsal, name: str, snapshot: Snapshot) -> str | None:
    """The last release from the time in which the installed torch was the newest."""
    torch = numbers(snapshot.version_of("torch"))[:2]
    later = (r.released for r in torch_releases() if torch and numbers(r.version)[:2] > torch)
    if (date := next(later, None)) is None:
        return None
    try:
        return next(reversed(rehearsal.resolver.index.versions(name, uploaded_before=date)), None)
    except FetchError:
        return None


def _label(draft: Draft, before: Draft) -> str:
    new = [w for w in draft.wheels.values() if w.requested and w not in before.wheels.values()]
    names = (f"{wheel.name} {draft.snapshot.version_of(wheel.name)}" for wheel in new)
    return ", ".join(names) or "that repair"
