"""Findings from the import analysis: a line that is certain to fail, and who must change."""

from collections.abc import Iterator

from torchmend.diagnose.blame import blame
from torchmend.diagnose.blame.names import released
from torchmend.diagnose.blame.verdict import Verdict
from torchmend.model.finding import Finding, Unchecked
from torchmend.model.imports import ImportFailure
from torchmend.model.snapshot import Snapshot

_MAX_ROUTES = 3


def failed_imports(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    if snapshot.imports is None:
        return
    yield from snapshot.imports.unchecked
    for failure in snapshot.imports.failures:
        if not failure.load and (verdict := blame(snapshot, failure.fault)):
            yield import_finding(snapshot, failure, verdict)


def import_finding(snapshot: Snapshot, failure: ImportFailure, verdict: Verdict) -> Finding:
    missing = verdict.code == "dependency-missing"
    # A .pth file that runs code can supply any module.
    hooked = failure.lack == "package" and bool(snapshot.interpreter.opaque_pth_files)
    unproven = missing and hooked and not verdict.fix.goals
    return Finding(
        verdict.code,
        "warning" if unproven else "error",
        verdict.title,
        verdict.packages,
        _evidence(snapshot, failure),
        ", ".join(failure.breaks),
        verdict.fix,
        "likely" if unproven else "proven",
        (failure.fault,),
        failure.broken,
    )


def _evidence(snapshot: Snapshot, failure: ImportFailure) -> tuple[str, ...]:
    indirect = [route for route in failure.routes if len(route.crossings) > 1]
    return (
        what_fails(snapshot, failure),
        *(f"reached by {route.describe()}" for route in indirect[:_MAX_ROUTES]),
    )


def what_fails(snapshot: Snapshot, failure: ImportFailure) -> str:
    place = failure.place
    line = f":{place.line}" if place.line else ""
    return f"{place.file}{line} {_deed(snapshot, failure)}"


def _deed(snapshot: Snapshot, failure: ImportFailure) -> str:
    module, name = failure.module, failure.name
    if failure.lack == "version":
        found = snapshot.version_of(failure.provider or "")
        state = f"{found} is installed" if found else "it is not installed"
        return f"refuses to run without {failure.provider}{name}, and {state}"
    if failure.load:
        return f"imports {module}, which does not load"
    if failure.lack == "other":
        return name
    if failure.lack == "file":
        return f"imports {module}, whose file {failure.provider} installed but which is gone"
    if failure.lack == "package":
        return f"imports {module}, which no installed package supplies"
    if failure.lack == "module":
        return f"imports {module}, which {released(snapshot, failure.provider or '')} does not have"
    if failure.by_attribute:
        return f"uses {module}.{name}, which {module} does not define"
    return f"imports {name} from {module}, which does not define it"
