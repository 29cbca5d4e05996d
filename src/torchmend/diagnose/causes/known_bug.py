from collections.abc import Iterator

from torchmend.diagnose.advice import installed_variant, move_torch
from torchmend.knowledge.bugs import KnownBug, known_bugs
from torchmend.knowledge.builds import best_variant, variants_of
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.requirements import is_met
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import public, satisfies


def known_bug(snapshot: Snapshot) -> Iterator[Finding]:
    for bug in applying_bugs(snapshot):
        version = public(snapshot.installed[bug.package].version)
        python = f" on Python {snapshot.interpreter.version}" if bug.python else ""
        yield Finding(
            "known-bug",
            bug.severity,
            f"{bug.package} {version} has a known bug{python}",
            (bug.package,),
            (f"{bug.problem} ({bug.source})",),
            bug.breaks,
            bug_fix(bug, snapshot),
            "likely",
        )


def applying_bugs(snapshot: Snapshot) -> Iterator[KnownBug]:
    return (bug for bug in known_bugs() if _applies(bug, snapshot))


def bug_fix(bug: KnownBug, snapshot: Snapshot) -> Fix:
    return Fix(f"Install {bug.package}{bug.cure}", _cure(bug, snapshot))


def _applies(bug: KnownBug, snapshot: Snapshot) -> bool:
    return (
        is_met(bug.package + bug.versions, snapshot)
        and bug.platform in (None, snapshot.platform)
        and (bug.python is None or bool(satisfies(snapshot.interpreter.version, bug.python)))
        and (not bug.beside or any(is_met(other, snapshot) for other in bug.beside))
        and (not bug.unless or snapshot.lists_everything)
        and not any(is_met(other, snapshot) for other in bug.unless)
    )


def _cure(bug: KnownBug, snapshot: Snapshot) -> tuple[Goal, ...]:
    variant = installed_variant(snapshot)
    if bug.package == "torch":
        version = bug.cure.removeprefix("==")
        if variant and variant.startswith("cu") and variant not in variants_of(version, "windows"):
            variant = best_variant(version, snapshot)
        return move_torch(snapshot, version, variant)
    return (Goal("install", bug.package, bug.cure, variant if bug.package == "xformers" else None),)


RULES = (known_bug,)
