"""Of a package that imports a name and one that lacks it, which must change, and which way."""

from packaging.specifiers import SpecifierSet

from torchmend.diagnose.advice import PUBLISHED_WITH_TORCH, refit, wanted_triton_series
from torchmend.knowledge.imports import Removal, removal_of
from torchmend.model.finding import Fix, Goal
from torchmend.model.imports import ImportFailure
from torchmend.model.requirements import requirements_of
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot
from torchmend.model.versions import numbers, public, satisfies, series

# torch stays, and it decides the version of the others.
_FIXED_BY_TORCH = ("torch", *PUBLISHED_WITH_TORCH, *TRITON_DISTRIBUTIONS)
_LOWER_BOUNDS = (">", ">=", "==", "~=")


def blame(snapshot: Snapshot, failure: ImportFailure, provider: str) -> tuple[str, Fix]:
    importer = failure.importer
    checked = failure.name if failure.lack == "version" else ""
    wanted = checked or declared_range(snapshot, importer, provider)
    violated = satisfies(snapshot.version_of(provider), wanted) is False
    removal = _removal(snapshot, failure, provider)
    if provider in TRITON_DISTRIBUTIONS and _triton_is_at_fault(
        snapshot, importer, provider, removal
    ):
        return provider, refit(snapshot, provider)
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


def declared_range(snapshot: Snapshot, importer: str, provider: str) -> str:
    distribution = snapshot.installed.get(importer)
    found = requirements_of(distribution, snapshot, provider.__eq__) if distribution else []
    return ",".join(str(each.specifier) for each in found if each.specifier)


def _removal(snapshot: Snapshot, failure: ImportFailure, provider: str) -> Removal | None:
    row = removal_of(f"{failure.module}.{failure.name}".rstrip("."))
    applies = row and numbers(snapshot.version_of(provider)) >= numbers(row.removed_in)
    return row if applies else None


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
