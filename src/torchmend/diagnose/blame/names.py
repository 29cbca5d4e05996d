"""Of a package that imports a name and one that lacks it, which must change, and which way."""

from collections.abc import Iterable

from packaging.specifiers import SpecifierSet

from torchmend.diagnose.advice import FIXED_BY_TORCH, refit, triton_fix, wanted_triton_series
from torchmend.diagnose.blame.history import blame_provider, label, objector, users_without
from torchmend.diagnose.blame.verdict import Verdict, reinstall_fix
from torchmend.knowledge.history import namesake_of
from torchmend.knowledge.imports import likely_supplier, suppliers_of
from torchmend.knowledge.recipes import recipe_for
from torchmend.knowledge.spans import Span, span_of
from torchmend.model.environment import Distribution
from torchmend.model.fault import OF_A_CLASS_OR_FUNCTION, Fault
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

_LOWER_BOUNDS = (">", ">=", "==", "~=")


def blame_name(snapshot: Snapshot, fault: Fault) -> Verdict | None:
    span = span_of(snapshot, fault)
    if span and snapshot.origin != "files":
        return blame_provider(snapshot, fault, span)
    if fault.lack in OF_A_CLASS_OR_FUNCTION and not (span or fault.provider):
        return None
    wanted = span.package if span else fault.provider or supplier_of(snapshot, fault)
    if wanted in snapshot.installed:
        if fault.lack == "file" and not _has_lost_files(snapshot, wanted):
            title = f"Files of {wanted} are missing"
            return Verdict("broken-install", title, (wanted,), reinstall_fix(snapshot, wanted))
        if _is_damaged(snapshot, fault, wanted, span):
            return None
        if span and (fault.user_kind != "distribution" or fault.user == wanted):
            return blame_provider(
                snapshot, fault, span, declared_range(snapshot, fault.user, wanted)
            )
        return _misfit(snapshot, fault, wanted, span)
    if fault.module.partition(".")[0] == "triton":
        return _triton_missing(snapshot, fault.user)
    return _dependency_missing(snapshot, fault, wanted, span) if fault.module or wanted else None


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
        or namesake_of(fault.module)
        or likely_supplier(fault.module, _absent_requirements(snapshot, everyone))
    )


def _requirer(snapshot: Snapshot, name: str) -> Distribution | None:
    program = snapshot.program(name)
    return program.as_distribution if program else snapshot.installed.get(name)


def _absent_requirements(snapshot: Snapshot, users: Iterable[Distribution]) -> list[str]:
    def is_absent(name: str) -> bool:
        return name not in snapshot.installed

    return [each.name for user in users for each in requirements_of(user, snapshot, is_absent)]


def _is_damaged(snapshot: Snapshot, fault: Fault, package: str, span: Span | None) -> bool:
    """Lost files say nothing about its version, and have their own rule."""
    lost_whole = fault.lack == "package" and span is None
    return lost_whole or _has_lost_files(snapshot, package)


def _has_lost_files(snapshot: Snapshot, package: str) -> bool:
    damage = (each.kind for each in snapshot.file_faults if each.distribution == package)
    return any(kind in ("missing", "overwritten") for kind in damage)


def _misfit(snapshot: Snapshot, fault: Fault, provider: str, span: Span | None) -> Verdict:
    culprit, fix = _side_to_move(snapshot, fault, provider, span)
    other = provider if culprit != provider else fault.user
    if culprit in TRITON_DISTRIBUTIONS and snapshot.torch and fix.goals:
        triton, torch = series(snapshot.version_of(culprit)), series(snapshot.torch.version)
        title = f"Triton {triton} does not work with torch {torch}"
        return Verdict("triton-torch-mismatch", title, (culprit, "torch"), fix)
    partner = released(snapshot, other) or "the program"
    title = f"{released(snapshot, culprit)} does not work with {partner}"
    packages = tuple(dict.fromkeys(filter(None, (culprit, other))))
    return Verdict("package-api-mismatch", title, packages, fix)


def _triton_missing(snapshot: Snapshot, user: str) -> Verdict:
    fix = triton_fix(snapshot)
    if snapshot.platform == "macos":
        why = "`torchmend why triton` lists everything that imports it."
        fix = Fix(f"Remove {user}: Triton has no build for macOS", steps=(why,))
    title = f"{user} needs Triton, which is not installed"
    return Verdict("triton-missing", title, (triton_for(snapshot.platform), user), fix)


def _dependency_missing(
    snapshot: Snapshot, fault: Fault, wanted: str | None, span: Span | None
) -> Verdict:
    user = fault.user
    title = f"{user or 'The program'} needs {wanted or fault.module}, which is not installed"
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
        declared = declared_range(snapshot, user, wanted) or fault.name
        goal = Goal("install", wanted, intersection(declared, span.specifier if span else ""))
        return Verdict(
            "dependency-missing", title, (wanted, user), Fix(f"Install {wanted}", (goal,))
        )
    if recipe := recipe_for(fault.module):
        return Verdict("dependency-missing", title, (user,), Fix(recipe))
    step = f"Look in the instructions of {user} for what supplies {fault.module}."
    fix = Fix(f"Install {fault.module}, or another version of {user}", steps=(step,))
    return Verdict("dependency-missing", title, (user,), fix)


def released(snapshot: Snapshot, package: str) -> str:
    return f"{package} {public(snapshot.version_of(package) or '')}".rstrip()


def _side_to_move(
    snapshot: Snapshot, fault: Fault, provider: str, span: Span | None
) -> tuple[str, Fix]:
    importer = fault.user
    checked = fault.name if fault.lack == "version" else ""
    wanted = checked or declared_range(snapshot, importer, provider)
    violated = satisfies(snapshot.version_of(provider), wanted) is False
    if provider in TRITON_DISTRIBUTIONS and _triton_is_at_fault(snapshot, importer, provider, span):
        return provider, refit(snapshot, provider)
    if fault.user_kind != "distribution":
        return provider, _for_program(snapshot, fault, provider)
    # The importer goes the other way than the provider would have to.
    direction = {"<": ">", ">": "<"}.get(span.direction, "") if span else ""
    if provider in FIXED_BY_TORCH and importer != "torch":
        if violated:
            direction = "<" if _is_below(snapshot.version_of(provider), wanted) else ">"
        return importer, _move(snapshot, importer, provider, direction, fault)
    if violated:
        wanted = intersection(wanted, span.specifier) if span and span.meets(wanted) else wanted
        return provider, _install(provider, wanted, f"which {importer} requires")
    if span and not objector(snapshot, span):
        return provider, _install(provider, span.specifier, f"which has {label(fault)}")
    if importer in FIXED_BY_TORCH:
        return provider, _move(snapshot, provider, importer, "")
    return importer, _move(snapshot, importer, provider, direction, fault)


def _for_program(snapshot: Snapshot, fault: Fault, provider: str) -> Fix:
    """No installer can move a program, so the package must, unless torch fixes its version."""
    user, version = fault.user or "the program", snapshot.version_of(provider)
    if provider in FIXED_BY_TORCH:
        step = "`torchmend install torch==VERSION` moves torch and all that goes with it."
        return Fix(f"Use a version of {user} that is made for this torch", steps=(step,))
    own = declared_range(snapshot, user, provider)
    ranges = [(user, fault.name if fault.lack == "version" else own)]
    ranges += [(p.name, declared_range(snapshot, p.name, provider)) for p in snapshot.programs]
    for name, wanted in ranges:
        if satisfies(version, wanted) is False:
            return _install(provider, wanted, f"which {name} needs")
    other = Goal("refit", provider, intersection(own, f"!={public(version or '')}"))
    return Fix(f"Install another {provider} that works with {user}, or update {user}", (other,))


def declared_range(snapshot: Snapshot, importer: str, provider: str) -> str:
    distribution = _requirer(snapshot, importer)
    found = requirements_of(distribution, snapshot, provider.__eq__) if distribution else []
    return ",".join(str(each.specifier) for each in found if each.specifier)


def _triton_is_at_fault(snapshot: Snapshot, importer: str, triton: str, span: Span | None) -> bool:
    """It is, if torch wants another Triton and that one may have the name."""
    wanted = wanted_triton_series(snapshot)
    if importer == "torch" or not wanted:
        return importer == "torch"
    also_gone = span and span.gone_in and numbers(wanted[0]) >= numbers(span.gone_in)[:2]
    return series(snapshot.version_of(triton)) not in wanted and not also_gone


def _is_below(version: str | None, specifier: str) -> bool:
    return any(
        clause.operator in _LOWER_BOUNDS and numbers(version) < numbers(clause.version)
        for clause in SpecifierSet(specifier)
    )


def _install(package: str, specifier: str, reason: str) -> Fix:
    return Fix(f"Install {package}{specifier}, {reason}", (Goal("install", package, specifier),))


def _move(
    snapshot: Snapshot, package: str, kept: str, direction: str, fault: Fault | None = None
) -> Fix:
    """`direction` is "<", ">", or "" where the files do not tell."""
    if kept in FIXED_BY_TORCH:
        by_table = refit(snapshot, package)
        if by_table.goals and all(goal.action == "install" for goal in by_table.goals):
            return by_table
    installed = public(snapshot.version_of(package) or "")
    age = {"<": "an older", ">": "a newer", "": "another"}[direction]
    summary = f"Install {age} {package} that works with {kept} {snapshot.version_of(kept)}"
    specifier = (direction or "!=") + installed if numbers(installed) else ""
    if fault and direction and (others := users_without(fault, direction)):
        specifier = others.specifier if not satisfies(installed, others.specifier) else specifier
    return Fix(summary, (Goal("refit", package, specifier),))
