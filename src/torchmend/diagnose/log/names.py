"""What the history of names, and an environment's files, say of a name that a log lacks."""

import re
from dataclasses import replace

from torchmend.diagnose.advice import FIXED_BY_TORCH
from torchmend.diagnose.blame import blame
from torchmend.diagnose.blame.history import label, story
from torchmend.diagnose.commands import torchmend_command
from torchmend.diagnose.log.occurrence import Occurrence
from torchmend.knowledge.history import history_of, namesake_of
from torchmend.knowledge.imports import suppliers_of
from torchmend.knowledge.recipes import from_its_repository, recipe_for
from torchmend.knowledge.sources import prebuilt_package
from torchmend.knowledge.spans import LOOKED_UP, candidates, holder_of
from torchmend.knowledge.spelling import new_home
from torchmend.model.fault import OF_A_MODULE, Fault, UserKind
from torchmend.model.finding import Finding, Fix, Goal, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import normalize_name, satisfies

_IMPORTED = re.compile(r"from [\w.]+ import \(? ?(\w+)")
_UNMET = re.compile(r" requires ([\w.-]{1,60})([<>=!~][\d.*,<>=!~]{1,60}), but you have ")
_ALL_REQUIREMENTS = (
    "If the program has a list, install all of it: `python -m pip install -r requirements.txt`."
)
_AS_THE_PROGRAM_NAMES = (
    "`python -m pip install -r requirements.txt` gives the version, or the fork, that the program "
    "names."
)


def with_history(finding: Finding, seen: Occurrence) -> Finding:
    """The finding of a signature that knows the shape of the message, and nothing of its names."""
    fault, snapshot = seen.fault, seen.snapshot
    if fault is None or fault.lack not in LOOKED_UP:
        return _with_demand(finding, seen) if finding.code == "package-api-mismatch" else finding
    if finding.code == "not-environment" and (meant := seen.meant):
        title = f"{label(fault)} does not exist, and looks like a misspelling of `{meant}`"
        return replace(finding, title=title, fix=Fix(f"Write {meant}"))
    if finding.code == "dependency-missing" and fault.lack == "package":
        fix = ordinary_install(fault.module)
        if fix and fault.user_kind != "distribution":
            fix = replace(fix, steps=(*fix.steps, _ALL_REQUIREMENTS))
        return (
            replace(finding, packages=fix.install or finding.packages, fix=fix) if fix else finding
        )
    if finding.code != "package-api-mismatch":
        return finding
    if seen.span and (verdict := blame(snapshot, fault)) and verdict.code == finding.code:
        fix = replace(verdict.fix, steps=verdict.fix.steps + _where_it_went(seen, fault))
        return replace(finding, title=story(fault, seen.span), packages=verdict.packages, fix=fix)
    if goal := _pinned_by_pip(seen, fault):
        return replace(finding, fix=Fix(f"Install {goal.requirement}, as pip says above", (goal,)))
    files_decide = fault.user in snapshot.installed and snapshot.origin == "files"
    if fault.lack in OF_A_MODULE and not files_decide and _is_undecided(snapshot, fault):
        return _beyond_the_history(finding, seen, fault)
    if not fault.file and fault.lack not in OF_A_MODULE and (maker := seen.maker):
        fix = Fix(
            f"`{fault.module.partition('.')[0]}` is a name of {maker}. Update {maker}; if it is "
            f"the newest, go back to an older {maker}, or update the program or node that calls it",
            steps=(_AS_THE_PROGRAM_NAMES,),
        )
        return replace(finding, packages=(maker,), fix=fix)
    return finding


def _beyond_the_history(finding: Finding, seen: Occurrence, fault: Fault) -> Finding:
    """Most often the name is newer than the installed package, and an update costs least."""
    top = fault.module.partition(".")[0]
    provider = next(iter(suppliers_of(top)), fault.provider) or "the package"
    if recipe := from_its_repository(top):
        return replace(
            finding, fix=Fix(f"Uninstall {provider}. {recipe}", steps=(_AS_THE_PROGRAM_NAMES,))
        )
    user = fault.user if fault.user not in ("", provider) else "the program"
    fix = Fix(
        f"Update {provider}. If it is the newest already, it has dropped the name: update {user}, "
        f"or go back to an older {provider}",
        steps=(
            _AS_THE_PROGRAM_NAMES,
            f"If no release has it, install {provider} from its git repository.",
            "`torchmend fix --log FILE` searches for a release that has the name.",
        ),
    )
    # Published code has run at least once; one's own may simply be wrong.
    if seen.is_in_the_users_code:
        title = f"Undecided: {label(fault)} is a mistake in the code, or from another release"
        fix = replace(
            fix, steps=(f"Check the name in the documentation of {provider}.", *fix.steps)
        )
        return replace(finding, severity="warning", title=title, fix=fix)
    return replace(finding, fix=fix)


def _pinned_by_pip(seen: Occurrence, fault: Fault) -> Goal | None:
    """pip lists the requirements that an install has left unmet."""
    unmet = _UNMET.findall(seen.log.whole.text)
    ranges = (wanted for name, wanted in unmet if normalize_name(name) == fault.provider)
    wanted = next((each for each in ranges if satisfies("0", each) is not None), None)
    is_free = fault.provider not in FIXED_BY_TORCH
    return (
        Goal("install", fault.provider, wanted) if wanted and fault.provider and is_free else None
    )


def _with_demand(finding: Finding, seen: Occurrence) -> Finding:
    """The range that the message itself names."""
    goal = seen.demand
    if goal is None:
        return finding
    asker = next((name for name in finding.packages if name != goal.target), "")
    kind: UserKind = "distribution" if asker else "script"
    fault = Fault("version", goal.target, goal.specifier, asker, goal.target, user_kind=kind)
    command = torchmend_command(seen.snapshot, "install", goal.requirement)
    needs_care = goal.target in FIXED_BY_TORCH or prebuilt_package(goal.target)
    step = f"If {goal.target} must stay as it is, take another version of {asker or 'the code'}."
    fix = Fix(f"Install {goal.requirement}", (goal,), (step,), (command,) if needs_care else ())
    return replace(
        finding,
        title=f"{asker or 'The code'} refuses to run without {goal.requirement}",
        packages=tuple(filter(None, (goal.target, asker))),
        fix=fix,
        faults=(fault,),
    )


def ordinary_install(module: str) -> Fix | None:
    """Only a table names the package: anyone can register the name of a module."""
    if recipe := recipe_for(module):
        return Fix(recipe)
    package = next(iter(suppliers_of(module)), None) or namesake_of(module)
    if package is None or package in FIXED_BY_TORCH:
        return None
    return Fix(f"Install {package}", (Goal("install", package),))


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
        "a newer or an older one may, or a fork that the program brings"
        if history
        else "its package is not in torchmend's history of names"
    )
    return Unchecked(f"which release has {fault.name or fault.module}", f"undecided: {why}")


def _is_undecided(snapshot: Snapshot, fault: Fault) -> bool:
    return fault.lack in LOOKED_UP and not holder_of(snapshot, fault)


def _where_it_went(seen: Occurrence, fault: Fault) -> tuple[str, ...]:
    history = history_of(seen.span.package) if seen.span and seen.span.direction != ">" else None
    imported = _IMPORTED.match(seen.frames[-1].source) if seen.frames else None
    name = fault.name if fault.lack == "name" else imported and imported[1]
    if not history or not name or fault.lack not in ("name", "module"):
        return ()
    home = new_home(history, fault.module, name)
    place = f"In {fault.file}" if fault.file else "In the code"
    return (f"{place}, this line may do instead: from {home} import {name}",) if home else ()
