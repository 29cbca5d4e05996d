"""Of a package that imports a name and one that lacks it, which must change, and which way."""

from collections.abc import Iterable

from packaging.specifiers import SpecifierSet

from torchmend.diagnose.advice import PUBLISHED_WITH_TORCH, refit, triton_fix, wanted_triton_series
from torchmend.diagnose.blame.verdict import Verdict, reinstall_fix
from torchmend.knowledge.imports import Removal, likely_supplier, removal_of, suppliers_of
from torchmend.model.environment import Distribution
from torchmend.model.fault import Fault
from torchmend.model.finding import Fix, Goal
from torchmend.model.requirements import requirements_of, split_requirement, unmet_by
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot, triton_for
from torchmend.model.versions import (
    intersection,
    normalize_name,
    numbers,
    public,
    satisfies,
    series,
)

# torch stays, and it decides the version of the others.
_FIXED_BY_TORCH = ("torch", *PUBLISHED_WITH_TORCH, *TRITON_DISTRIBUTIONS)
_LOWER_BOUNDS = (">", ">=", "==", "~=")


def blame_name(snapshot: Snapshot, fault: Fault) -> Verdict | None:
    wanted = fault.provider or supplier_of(snapshot, fault)
    if wanted in snapshot.installed:
        if fault.lack == "file" and not _has_lost_files(snapshot, wanted):
            title = f"Files of {wanted} are missing"
            return Verdict("broken-install", title, (wanted,), reinstall_fix(snapshot, wanted))
        return None if _is_damaged(snapshot, fault, wanted) else _misfit(snapshot, fault, wanted)
    if fault.module.partition(".")[0] == "triton":
        return _triton_missing(snapshot, fault.user)
    return _dependency_missing(snapshot, fault, wanted) if fault.module or wanted else None


def blame_user(snapshot: Snapshot, fault: Fault) -> Verdict | None:
    """Nothing names the other side; the search tries the packages on the way, too."""
    if fault.user not in snapshot.installed:
        return None
    required = requirements_of(snapshot.installed[fault.user], snapshot)
    absent = [each for each in unmet_by(fault.user, required, snapshot) if not each.installed]
    if names := ", ".join(each.name for each in absent):
        goals = tuple(Goal("install", each.name, each.specifier) for each in absent)
        title = f"{fault.user} requires {names}, which is not installed"
        return Verdict(
            "dependency-missing",
            title,
            (absent[0].name, fault.user),
            Fix(f"Install {names}", goals),
        )
    title = f"{released(snapshot, fault.user)} does not work with the packages beside it"
    fix = Fix(f"Find the releases that {fault.user} works with", (Goal("refit", fault.user),))
    if fault.user == "torch":
        fix = Fix("Find the releases that torch works with")
    return Verdict("package-api-mismatch", title, (fault.user,), fix)


def supplier_of(snapshot: Snapshot, fault: Fault) -> str | None:
    """The distribution to supply a missing module. To guess its name would be dangerous."""
    known = suppliers_of(fault.module) or suppliers_of(fault.module.partition(".")[0])
    if installed := next((name for name in known if name in snapshot.installed), None):
        return installed
    user = _requirer(snapshot, fault.user)
    required = [split_requirement(line)[0] for line in user.requires] if user else []
    if normalize_name(fault.module) in required:
        return normalize_name(fault.module)
    everyone = (*(each.as_distribution for each in snapshot.programs), *snapshot.distributions)
    unmet = _absent_requirements(snapshot, [user] if user else [])
    return (
        likely_supplier(fault.module, unmet)
        or next(iter(known), None)
        or likely_supplier(fault.module, _absent_requirements(snapshot, everyone))
    )


def _requirer(snapshot: Snapshot, name: str) -> Distribution | None:
    program = snapshot.program(name)
    return program.as_distribution if program else snapshot.installed.get(name)


def _absent_requirements(snapshot: Snapshot, users: Iterable[Distribution]) -> list[str]:
    def is_absent(name: str) -> bool:
        return name not in snapshot.installed

    return [each.name for user in users for each in requirements_of(user, snapshot, is_absent)]


def _is_damaged(snapshot: Snapshot, fault: Fault, package: str) -> bool:
    """Lost files say nothing about its version, and have their own rule."""
    lost_whole = fault.lack == "package" and removal_of(fault.module) is None
    return lost_whole or _has_lost_files(snapshot, package)


def _has_lost_files(snapshot: Snapshot, package: str) -> bool:
    damage = (each.kind for each in snapshot.file_faults if each.distribution == package)
    return any(kind in ("missing", "overwritten") for kind in damage)


def _misfit(snapshot: Snapshot, fault: Fault, provider: str) -> Verdict:
    culprit, fix = _side_to_move(snapshot, fault, provider)
    other = provider if culprit != provider else fault.user
    if culprit in TRITON_DISTRIBUTIONS and snapshot.torch and fix.goals:
        triton, torch = series(snapshot.version_of(culprit)), series(snapshot.torch.version)
        title = f"Triton {triton} does not work with torch {torch}"
        return Verdict("triton-torch-mismatch", title, (culprit, "torch"), fix)
    title = f"{released(snapshot, culprit)} does not work with {released(snapshot, other)}"
    return Verdict("package-api-mismatch", title, tuple(dict.fromkeys((culprit, other))), fix)


def _triton_missing(snapshot: Snapshot, user: str) -> Verdict:
    fix = triton_fix(snapshot)
    if snapshot.platform == "macos":
        why = "`torchmend why triton` lists everything that imports it."
        fix = Fix(f"Remove {user}: Triton has no build for macOS", steps=(why,))
    title = f"{user} needs Triton, which is not installed"
    return Verdict("triton-missing", title, (triton_for(snapshot.platform), user), fix)


def _dependency_missing(snapshot: Snapshot, fault: Fault, wanted: str | None) -> Verdict:
    user = fault.user
    title = f"{user} needs {wanted or fault.module}, which is not installed"
    top, dot, _ = fault.module.partition(".")
    if dot and fault.lack == "package" and wanted in (normalize_name(top), *suppliers_of(top)):
        title = f"{wanted} is half removed: its folder is there, but not the package"
    program = snapshot.program(user)
    listed = requirements_of(program.as_distribution, snapshot) if program else []
    if address := next((each.url for each in listed if each.name == wanted), None):
        step = f"It does not come from the package index. Install it with pip from {address}"
        return Verdict(
            "dependency-missing", title, (user,), Fix(f"Install {wanted}", steps=(step,))
        )
    if wanted:
        goal = Goal("install", wanted, declared_range(snapshot, user, wanted) or fault.name)
        return Verdict(
            "dependency-missing", title, (wanted, user), Fix(f"Install {wanted}", (goal,))
        )
    step = f"Look in the instructions of {user} for what supplies {fault.module}."
    fix = Fix(f"Install {fault.module}, or another version of {user}", steps=(step,))
    return Verdict("dependency-missing", title, (user,), fix)


def released(snapshot: Snapshot, package: str) -> str:
    return f"{package} {public(snapshot.version_of(package) or '')}".rstrip()


def _side_to_move(snapshot: Snapshot, fault: Fault, provider: str) -> tuple[str, Fix]:
    importer = fault.user
    checked = fault.name if fault.lack == "version" else ""
    wanted = checked or declared_range(snapshot, importer, provider)
    violated = satisfies(snapshot.version_of(provider), wanted) is False
    removal = _removal(snapshot, fault, provider)
    if provider in TRITON_DISTRIBUTIONS and _triton_is_at_fault(
        snapshot, importer, provider, removal
    ):
        return provider, refit(snapshot, provider)
    if fault.user_kind != "distribution":
        return provider, _for_program(snapshot, fault, provider, removal)
    if provider in _FIXED_BY_TORCH and importer != "torch":
        too_old = violated and _is_below(snapshot.version_of(provider), wanted)
        direction = "<" if too_old else ">" if violated or removal else ""
        return importer, _move(snapshot, importer, provider, direction)
    if violated:
        return provider, _install(provider, wanted, f"which {importer} requires")
    if removal and _others_admit_older(snapshot, provider, removal):
        return provider, _install(provider, f"<{removal.removed_in}", f"which has {removal.name}")
    if importer in _FIXED_BY_TORCH:
        return provider, _move(snapshot, provider, importer, "")
    return importer, _move(snapshot, importer, provider, ">" if removal else "")


def _for_program(snapshot: Snapshot, fault: Fault, provider: str, removal: Removal | None) -> Fix:
    """No installer can move a program, so the package must, unless torch fixes its version."""
    user, version = fault.user, snapshot.version_of(provider)
    if provider in _FIXED_BY_TORCH:
        step = "`torchmend install torch==VERSION` moves torch and all that goes with it."
        return Fix(f"Use a version of {user} that is made for this torch", steps=(step,))
    own = declared_range(snapshot, user, provider)
    ranges = [(user, fault.name if fault.lack == "version" else own)]
    ranges += [(p.name, declared_range(snapshot, p.name, provider)) for p in snapshot.programs]
    if removal:
        ranges.insert(1, (user, intersection(own, f"<{removal.removed_in}")))
    for name, wanted in ranges:
        if satisfies(version, wanted) is False:
            return _install(provider, wanted, f"which {name} needs")
    other = Goal("refit", provider, intersection(own, f"!={public(version or '')}"))
    return Fix(f"Install another {provider} that works with {user}, or update {user}", (other,))


def declared_range(snapshot: Snapshot, importer: str, provider: str) -> str:
    distribution = _requirer(snapshot, importer)
    found = requirements_of(distribution, snapshot, provider.__eq__) if distribution else []
    return ",".join(str(each.specifier) for each in found if each.specifier)


def _removal(snapshot: Snapshot, fault: Fault, provider: str) -> Removal | None:
    row = removal_of(f"{fault.module}.{fault.name}".rstrip("."))
    return row if row and row.holds_for(snapshot.version_of(provider)) else None


def _triton_is_at_fault(
    snapshot: Snapshot, importer: str, triton: str, removal: Removal | None
) -> bool:
    """It is, if torch wants another Triton and that one may have the name."""
    wanted = wanted_triton_series(snapshot)
    if importer == "torch" or not wanted:
        return importer == "torch"
    also_gone = removal is not None and numbers(wanted[0]) >= numbers(removal.removed_in)
    return series(snapshot.version_of(triton)) not in wanted and not also_gone


def _is_below(version: str | None, specifier: str) -> bool:
    return any(
        clause.operator in _LOWER_BOUNDS and numbers(version) < numbers(clause.version)
        for clause in SpecifierSet(specifier)
    )


def _others_admit_older(snapshot: Snapshot, provider: str, removal: Removal) -> bool:
    return not any(
        clause.operator in _LOWER_BOUNDS and numbers(clause.version) >= numbers(removal.removed_in)
        for name in snapshot.installed
        for clause in SpecifierSet(declared_range(snapshot, name, provider))
    )


def _install(package: str, specifier: str, reason: str) -> Fix:
    return Fix(f"Install {package}{specifier}, {reason}", (Goal("install", package, specifier),))


def _move(snapshot: Snapshot, package: str, kept: str, direction: str) -> Fix:
    """`direction` is "<", ">", or "" where the files do not tell."""
    if kept in _FIXED_BY_TORCH:
        by_table = refit(snapshot, package)
        if by_table.goals and all(goal.action == "install" for goal in by_table.goals):
            return by_table
    installed = public(snapshot.version_of(package) or "")
    age = {"<": "an older", ">": "a newer", "": "another"}[direction]
    summary = f"Install {age} {package} that works with {kept} {snapshot.version_of(kept)}"
    specifier = (direction or "!=") + installed if numbers(installed) else ""
    return Fix(summary, (Goal("refit", package, specifier),))
