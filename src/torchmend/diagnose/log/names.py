"""What the history of names, and an environment's files, say of a name that a log lacks."""

import re
from dataclasses import replace

from torchmend.diagnose.blame import blame
from torchmend.diagnose.blame.history import label, story
from torchmend.diagnose.blame.names import released
from torchmend.diagnose.log.conditions import Occurrence
from torchmend.knowledge.history import history_of
from torchmend.knowledge.spans import LOOKED_UP, OF_A_MODULE, candidates, presence
from torchmend.knowledge.spelling import new_home
from torchmend.model.fault import Fault
from torchmend.model.finding import Finding, Fix, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.system.files import FileView

_IMPORTED = re.compile(r"from [\w.]+ import \(? ?(\w+)")


def with_history(finding: Finding, seen: Occurrence) -> Finding:
    """The finding of a signature that knows the shape of the message, and nothing of its names."""
    fault, snapshot = seen.fault, seen.snapshot
    if fault is None or fault.lack not in LOOKED_UP:
        return finding
    if finding.code == "not-environment" and (meant := seen.meant):
        title = f"{label(fault)} does not exist, and looks like a misspelling of `{meant}`"
        return replace(finding, title=title, fix=Fix(f"Write {meant}"))
    if finding.code != "package-api-mismatch":
        return finding
    if seen.span and (verdict := blame(snapshot, fault)) and verdict.code == finding.code:
        fix = replace(verdict.fix, steps=verdict.fix.steps + _where_it_went(seen, fault))
        return replace(finding, title=story(fault, seen.span), packages=verdict.packages, fix=fix)
    # A published package has run at least once; one's own code may simply be wrong.
    is_own = fault.user_kind == "script" and bool(fault.file) and _is_undecided(snapshot, fault)
    if is_own and fault.lack in OF_A_MODULE:
        title = f"Undecided: {label(fault)} is a mistake in the code, or from another release"
        fix = Fix(
            f"Check the name in the documentation of {fault.provider}, and which release has it"
        )
        return replace(finding, severity="warning", title=title, fix=fix)
    return finding


def undecided(snapshot: Snapshot, finding: Finding) -> Unchecked | None:
    fault = next(iter(finding.faults), None)
    is_exact = finding.fix and any(goal.action == "install" for goal in finding.fix.goals)
    if finding.code != "package-api-mismatch" or is_exact or not fault:
        return None
    if not _is_undecided(snapshot, fault):
        return None
    history = next((history for history, _ in candidates(snapshot, fault)), None)
    why = (
        f"no {history.package} from {history.versions[0]} to {history.versions[-1]} has it; "
        "a newer one may"
        if history
        else "its package is not in torchmend's history of names"
    )
    return Unchecked(f"which release has {fault.name or fault.module}", f"undecided: {why}")


def _is_undecided(snapshot: Snapshot, fault: Fault) -> bool:
    known = (presence(history, seen).having for history, seen in candidates(snapshot, fault))
    return fault.lack in LOOKED_UP and not any(known)


def _where_it_went(seen: Occurrence, fault: Fault) -> tuple[str, ...]:
    history = history_of(seen.span.package) if seen.span and seen.span.direction != ">" else None
    imported = _IMPORTED.match(seen.frames[-1].source) if seen.frames else None
    name = fault.name if fault.lack == "name" else imported and imported[1]
    if not history or not name or fault.lack not in ("name", "module"):
        return ()
    home = new_home(history, fault.module, name)
    place = f"In {fault.file}" if fault.file else "In the code"
    return (f"{place}, this line may do instead: from {home} import {name}",) if home else ()


def provider_of(snapshot: Snapshot, fault: Fault) -> tuple[str | None, Fault, bool]:
    """The installed package to ask, the fault as it sees it, and whether the history knows it."""
    for history, seen in candidates(snapshot, fault):
        if presence(history, seen).having:
            return history.package, seen, True
    return fault.provider, fault, False


def files_have(snapshot: Snapshot, fault: Fault, view: FileView | None = None) -> bool | None:
    """Whether the environment has the name; None if its files cannot tell."""
    from torchmend.observe.sources.asking import installed_release, release_has

    if snapshot.origin != "files" or fault.lack not in LOOKED_UP:
        return None
    package, seen, is_visible = provider_of(snapshot, fault)
    if package not in snapshot.installed:
        return None
    release = installed_release(snapshot.installed[package], view or FileView())
    found = release_has(release, seen, is_visible=is_visible) if release.modules else None
    # Here it is the package's own new name that a foreign class lacks.
    is_reversed = fault.lack == "member" and fault.user == package and seen is not fault
    return found if found is None else found != is_reversed


def with_files(finding: Finding, snapshot: Snapshot) -> Finding:
    """Proven, if the environment's files lack the name too."""
    fault = next(iter(finding.faults), None)
    if not fault or finding.code != "package-api-mismatch" or finding.severity != "error":
        return finding
    if files_have(snapshot, fault) is not False:
        return finding
    package = released(snapshot, provider_of(snapshot, fault)[0] or "")
    evidence = (*finding.evidence, f"The files of the installed {package} bear this out.")
    return replace(finding, evidence=evidence, confidence="proven")
