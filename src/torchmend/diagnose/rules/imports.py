"""Findings from the import analysis: a line that is certain to fail, and who must change."""

from collections.abc import Iterator

from torchmend.diagnose.advice import triton_fix
from torchmend.diagnose.rules.import_blame import blame, declared_range
from torchmend.knowledge.imports import removal_of, suppliers_of
from torchmend.model.finding import Finding, Fix, Goal, Severity, Unchecked
from torchmend.model.imports import ImportFailure
from torchmend.model.requirements import split_requirement
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot
from torchmend.model.versions import normalize_name, public, series

_MAX_ROUTES = 3
_WHY = "`torchmend why triton` lists everything that imports it."


def failed_imports(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    if snapshot.imports is None:
        return
    yield from snapshot.imports.unchecked
    for failure in snapshot.imports.failures:
        wanted = failure.provider or _supplier(snapshot, failure)
        if wanted in snapshot.installed:
            if not _is_damaged(snapshot, failure, wanted):
                yield _mismatch(snapshot, failure, wanted)
        elif failure.module == "triton":
            yield _triton_missing(snapshot, failure)
        else:
            yield _dependency_missing(snapshot, failure, wanted)


def _supplier(snapshot: Snapshot, failure: ImportFailure) -> str | None:
    """The distribution to supply a missing module. To guess its name would be dangerous."""
    known = suppliers_of(failure.module)
    if known:
        return next((name for name in known if name in snapshot.installed), known[0])
    importer = snapshot.installed.get(failure.importer)
    required = [split_requirement(line)[0] for line in importer.requires] if importer else []
    name = normalize_name(failure.module)
    return name if name in required else None


def _is_damaged(snapshot: Snapshot, failure: ImportFailure, package: str) -> bool:
    """Lost files say nothing about its version, and have their own rule."""
    lost_whole = failure.lack == "package" and removal_of(failure.module) is None
    faults = (fault for fault in snapshot.file_faults if fault.distribution == package)
    return lost_whole or any(fault.kind in ("missing", "overwritten") for fault in faults)


def _mismatch(snapshot: Snapshot, failure: ImportFailure, provider: str) -> Finding:
    culprit, fix = blame(snapshot, failure, provider)
    other = provider if culprit != provider else failure.importer
    code = "package-api-mismatch"
    title = f"{_named(snapshot, culprit)} does not work with {_named(snapshot, other)}"
    if culprit in TRITON_DISTRIBUTIONS and snapshot.torch:
        code, other = "triton-torch-mismatch", "torch"
        triton, torch = series(snapshot.version_of(culprit)), series(snapshot.torch.version)
        title = f"Triton {triton} does not work with torch {torch}"
    packages = tuple(dict.fromkeys((culprit, other)))
    evidence = _evidence(snapshot, failure)
    return Finding(code, "error", title, packages, evidence, _breaks(failure), fix)


def _triton_missing(snapshot: Snapshot, failure: ImportFailure) -> Finding:
    name = "triton-windows" if snapshot.platform == "windows" else "triton"
    fix = triton_fix(snapshot)
    if snapshot.platform == "macos":
        fix = Fix(f"Remove {failure.importer}: Triton has no build for macOS", steps=(_WHY,))
    title = f"{failure.importer} needs Triton, which is not installed"
    evidence = _evidence(snapshot, failure)
    packages = (name, failure.importer)
    return Finding("triton-missing", "error", title, packages, evidence, _breaks(failure), fix)


def _dependency_missing(snapshot: Snapshot, failure: ImportFailure, wanted: str | None) -> Finding:
    importer = failure.importer
    if wanted:
        goal = Goal("install", wanted, declared_range(snapshot, importer, wanted) or failure.name)
        fix = Fix(f"Install {wanted}", (goal,))
    else:
        step = f"Look in the instructions of {importer} for what supplies {failure.module}."
        fix = Fix(f"Install {failure.module}, or another version of {importer}", steps=(step,))
    # A .pth file that runs code can supply any module.
    hooked = failure.lack == "package" and bool(snapshot.interpreter.opaque_pth_files)
    unproven = hooked and wanted is None
    # torch carries on without a Triton that it cannot import, and asks for none of its needs.
    optional = importer in TRITON_DISTRIBUTIONS and failure.breaks == ("import triton",)
    severity: Severity = "warning" if unproven or optional else "error"
    return Finding(
        "dependency-missing",
        severity,
        f"{importer} needs {wanted or failure.module}, which is not installed",
        (wanted, importer) if wanted else (importer,),
        _evidence(snapshot, failure),
        _breaks(failure),
        fix,
        "likely" if unproven else "proven",
    )


def _evidence(snapshot: Snapshot, failure: ImportFailure) -> tuple[str, ...]:
    place = failure.place
    indirect = [route for route in failure.routes if len(route.crossings) > 1]
    return (
        f"{place.file}:{place.line} {_what_fails(snapshot, failure)}",
        *(f"reached by {route.describe()}" for route in indirect[:_MAX_ROUTES]),
    )


def _what_fails(snapshot: Snapshot, failure: ImportFailure) -> str:
    module, name = failure.module, failure.name
    if failure.lack == "version":
        found = snapshot.version_of(failure.provider or "")
        state = f"{found} is installed" if found else "it is not installed"
        return f"refuses to run without {failure.provider}{name}, and {state}"
    if failure.lack == "package":
        return f"imports {module}, which no installed package supplies"
    if failure.lack == "module":
        return f"imports {module}, which {_named(snapshot, failure.provider or '')} does not have"
    if failure.by_attribute:
        return f"uses {module}.{name}, which {module} does not define"
    return f"imports {name} from {module}, which does not define it"


def _breaks(failure: ImportFailure) -> str:
    return ", ".join(failure.breaks)


def _named(snapshot: Snapshot, package: str) -> str:
    return f"{package} {public(snapshot.version_of(package) or '')}".rstrip()


RULES = (failed_imports,)
