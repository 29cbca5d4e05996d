"""Findings from the loader models: what each fault is put down to, and how grave it is."""

from collections.abc import Iterator
from dataclasses import replace

from torchmend.diagnose.blame.libraries import blame_load, lacks_cuda_in_torch
from torchmend.diagnose.blame.verdict import Verdict
from torchmend.diagnose.faults.native_evidence import breaks, evidence
from torchmend.knowledge.libraries import may_survive
from torchmend.model.fault import LoadFault, importing
from torchmend.model.finding import Finding, Fix, Unchecked
from torchmend.model.imports import ImportFailure
from torchmend.model.snapshot import Snapshot

_NEEDS = ("import", "main", "gpu", "feature")
_MAX_EVIDENCE = 5


def native_modules_load(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    if snapshot.native is None:
        return
    yield from snapshot.native.unchecked
    groups: dict[tuple[str, str], list[tuple[LoadFault, Verdict]]] = {}
    faults = _relevant(snapshot, snapshot.native.faults)
    for fault in sorted(faults, key=lambda f: (not _is_error(snapshot, f), _NEEDS.index(f.need))):
        cause = blame_load(snapshot, fault)
        # One runtime DLL is one cause, however many packages it breaks.
        subject = "" if cause.code.startswith("vc-runtime") else cause.packages[0]
        groups.setdefault((cause.code, subject), []).append((fault, cause))
    for group in groups.values():
        yield _finding(snapshot, [fault for fault, _ in group], [cause for _, cause in group])


def _finding(snapshot: Snapshot, faults: list[LoadFault], causes: list[Verdict]) -> Finding:
    """The gravest fault comes first, and speaks for the rest."""
    first, is_error = faults[0], _is_error(snapshot, faults[0])
    # Symbols help to recognise an error message, and a warning has none.
    shown = faults if is_error else [replace(fault, readable=()) for fault in faults]
    lines = evidence(snapshot, shown[0]) + [evidence(snapshot, fault)[0] for fault in shown[1:]]
    grave = [fault for fault in faults if _is_error(snapshot, fault) == is_error]
    reached = [failure for fault in faults for failure in _reaching(snapshot, fault)]
    routes = [route for failure in reached for route in failure.routes]
    lines[1:1] = [f"reached by {route.describe()}" for route in routes[:1]]
    alike = (f for f in grave if f.need == first.need and not (routes and f.need == "feature"))
    features = (*map(breaks, alike), *(route.feature for route in routes))
    modules = dict.fromkeys(fault.import_name for fault in grave if fault.need == "import")
    broken = (*importing(*modules), *(each for failure in reached for each in failure.broken))
    return Finding(
        code=causes[0].code,
        severity="error" if is_error else "warning",
        title=causes[0].title,
        packages=tuple(dict.fromkeys(name for cause in causes for name in cause.packages)),
        evidence=tuple(dict.fromkeys(lines))[:_MAX_EVIDENCE],
        breaks=", ".join(dict.fromkeys(features)),
        fix=_joined([cause.fix for cause in causes[: len(grave)]]),
        confidence="likely" if first.kind == "mixed" or may_survive(first) else "proven",
        faults=tuple(fault.fault for fault in faults),
        programs=tuple(_programs_with(snapshot, faults)),
        broken=tuple(dict.fromkeys(broken)),
    )


def _programs_with(snapshot: Snapshot, faults: list[LoadFault]) -> Iterator[str]:
    for program in snapshot.programs:
        if any(each.load in faults for each in program.failures + program.partial_failures):
            yield program.name


def _joined(fixes: list[Fix]) -> Fix:
    goals = tuple(dict.fromkeys(goal for fix in fixes for goal in fix.goals))
    steps = tuple(dict.fromkeys(step for fix in fixes for step in fix.steps))
    return replace(fixes[0], goals=goals, steps=steps)


def _relevant(snapshot: Snapshot, faults: tuple[LoadFault, ...]) -> Iterator[LoadFault]:
    machine = snapshot.machine
    has_none = machine.gpus == () or (not machine.gpus and machine.driver.state == "absent")
    wants_gpu = snapshot.machine.gpus or (snapshot.torch and snapshot.torch.cuda)
    # A CUDA build of torch would bring the CUDA libraries that these packages lack, too.
    without_cuda = {fault.package for fault in faults if lacks_cuda_in_torch(snapshot, fault)}
    for fault in faults:
        unwanted = fault.need == "gpu" and (
            has_none or not (wants_gpu or fault.package.endswith("-gpu"))
        )
        if not unwanted and not (fault.family == "cuda" and fault.package in without_cuda):
            yield fault


def _is_error(snapshot: Snapshot, fault: LoadFault) -> bool:
    if fault.need == "gpu":
        # These packages still work on the CPU, except that quantising there is not their job.
        return fault.kind == "variant" and bool(snapshot.machine.gpus)
    return (fault.need != "feature" and not may_survive(fault)) or bool(_reaching(snapshot, fault))


def _reaching(snapshot: Snapshot, fault: LoadFault) -> list[ImportFailure]:
    """The imports that are certain to end in it."""
    failures = snapshot.imports.failures if snapshot.imports else ()
    failures += tuple(failure for program in snapshot.programs for failure in program.failures)
    return [failure for failure in failures if failure.load == fault]
