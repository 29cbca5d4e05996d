"""Why a step failed: by experiment where a variable is suspect, else by what it printed."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from torchmend.diagnose.blame import blame
from torchmend.diagnose.blame.verdict import Verdict, reinstall_fix
from torchmend.diagnose.commands import with_commands
from torchmend.diagnose.log.engine import explain_text
from torchmend.knowledge.applications import applications
from torchmend.model.fault import Fault, Feature
from torchmend.model.finding import Finding, Fix
from torchmend.model.record import record
from torchmend.model.requirements import unmet_requirements
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import StepResult
from torchmend.model.versions import normalize_name
from torchmend.observe.probes.child import Prober
from torchmend.observe.probes.features import has_lost_code, module_suppliers
from torchmend.observe.probes.ladder import Results
from torchmend.observe.probes.steps import Step
from torchmend.observe.text.faults import last_fault
from torchmend.observe.text.log import Log

_MAX_NAMED = 4
# What a log can only guess at, and the fault with the environment's files can tell.
_GUESSES = (
    "package-api-mismatch",
    "dependency-missing",
    "not-environment",
    "wrong-python",
    "plugin-failed",
    "broken-install",
)


@record
class _Suspicion:
    variables: tuple[str, ...]
    code: str
    effect: str


_SUSPICIONS = {
    "gpu": _Suspicion(("CUDA_VISIBLE_DEVICES",), "gpu-hidden", "hides the GPU"),
    "triton-helper": _Suspicion(("CC",), "cc-misconfigured", "names no compiler that works"),
    "triton-compile": _Suspicion(
        ("TRITON_PTXAS_PATH", "TRITON_PTXAS.EXE_PATH", "TRITON_PTXAS_BLACKWELL_PATH"),
        "cuda-toolkit-mismatch",
        "gives Triton a ptxas that does not work for it",
    ),
    "torch-compile-cpu": _Suspicion(("CXX",), "cc-misconfigured", "names no compiler that works"),
}


def causes_of(
    steps: Sequence[Step], results: Results, prober: Prober, snapshot: Snapshot
) -> tuple[Finding, ...]:
    """Steps that fail with the same error have the same cause."""
    failures: dict[str, list[tuple[Step, StepResult]]] = {}
    for step in steps:
        if (result := results[step.name]) and result.status == "failed":
            failures.setdefault(result.detail, []).append((step, result))
    suppliers = module_suppliers(snapshot) if failures else {}
    for application in (each for each in applications() if snapshot.program(each.name)):
        suppliers |= dict.fromkeys(application.modules, application.name)
    findings: dict[tuple[str, str], Finding] = {}
    for (step, failure), *others in failures.values():
        failed = (step, *(other for other, _ in others))
        broken = tuple(Feature(each.title, each.module, each.name) for each in failed)
        fault = _fault(step, failure, suppliers, snapshot)
        found = list(_by_experiment(step, failure, prober))
        if not found and failure.seconds < prober.timeout:
            found = _by_output(failure, fault, snapshot)
        if found:
            found[0] = replace(
                found[0],
                faults=(fault,),
                broken=broken,
                programs=tuple(each.program for each in failed if each.program),
            )
            found[0] = replace(found[0], breaks=found[0].breaks or _titles(broken))
        for finding in found:
            known = findings.setdefault((finding.code, finding.title), finding)
            both = tuple(dict.fromkeys(known.broken + finding.broken))
            programs = tuple(dict.fromkeys(known.programs + finding.programs))
            findings[finding.code, finding.title] = replace(known, broken=both, programs=programs)
    return tuple(findings.values())


def _fault(step: Step, failure: StepResult, suppliers: dict[str, str], snapshot: Snapshot) -> Fault:
    fault = last_fault(Log(failure.output).tracebacks, suppliers.get)
    # A package that refuses another says so in words of its own, but names it.
    words = map(normalize_name, re.findall(r"[A-Za-z][\w-]+", failure.detail))
    named = (suppliers.get(word.replace("-", "_"), word) for word in words)
    owner = suppliers.get(step.module.partition(".")[0], "")
    way = [*fault.via[:1], *named, *fault.via[1:], owner]
    if step.name == "torch":
        # torch is not moved for its own failure, but what it pins may be put back.
        way += [each.name for each in unmet_requirements(snapshot) if each.owner == "torch"]
    via = tuple(name for name in dict.fromkeys(way) if name in snapshot.installed)
    if not fault.user and (program := snapshot.program(step.program)):
        fault = replace(fault, user=program.name, user_kind=program.kind)
    elif owner and not fault.user:
        fault = replace(fault, user=owner, user_kind="distribution")
    return replace(fault, via=via)


def _by_output(failure: StepResult, fault: Fault, snapshot: Snapshot) -> list[Finding]:
    explained = list(explain_text(f"{failure.output}\n{failure.detail}", snapshot).findings)
    first = explained[0] if explained and explained[0].severity == "error" else None
    verdict = _verdict(fault, snapshot)
    if verdict is None or (first and (first.code not in _GUESSES or first.broken)):
        return explained
    place = f" (in {fault.user})" if fault.user else ""
    evidence = (f"a real run ends with {failure.detail}{place}",)
    finding = Finding(verdict.code, "error", verdict.title, verdict.packages, evidence)
    finding = replace(finding, fix=verdict.fix, confidence="likely")
    return [with_commands(finding, snapshot)]


def _verdict(fault: Fault, snapshot: Snapshot) -> Verdict | None:
    # The snapshot has compared only the stack's files with their lists.
    for name in filter(None, (fault.provider, fault.user)):
        if name in snapshot.installed and has_lost_code(snapshot.installed[name]):
            title = f"Files of {name} are missing"
            return Verdict("broken-install", title, (name,), reinstall_fix(snapshot, name))
    two_sided = fault.user != fault.provider or fault.user not in snapshot.installed
    if snapshot.program(fault.user) and fault.lack in ("other", "keyword"):
        fix = Fix(f"Update {fault.user}, or show its authors this error")
        return Verdict("plugin-failed", f"{fault.user} fails as it loads", (), fix)
    verdict = two_sided and blame(snapshot, replace(fault, user=fault.user or "your program"))
    return verdict or blame(snapshot, replace(fault, lack="other", provider=None))


def _titles(broken: Sequence[Feature]) -> str:
    more = f" and {len(broken) - _MAX_NAMED} more" if len(broken) > _MAX_NAMED else ""
    return ", ".join(feature.title for feature in broken[:_MAX_NAMED]) + more


def _by_experiment(step: Step, failure: StepResult, prober: Prober) -> Iterator[Finding]:
    suspicion = _SUSPICIONS.get(step.name)
    names = [name for name in suspicion.variables if name in os.environ] if suspicion else []
    without = prober.run(step, unset=names) if names else None
    prober.stop()
    if suspicion and without and without.status == "passed":
        listed = " and ".join(names)
        yield Finding(
            suspicion.code,
            "error",
            f"The variable {listed} {suspicion.effect}",
            evidence=(
                *(f"{name} is [{os.environ[name]}]" for name in names),
                f"with it: {failure.detail}",
                "without it the same step passes",
            ),
            fix=Fix(f"Remove {listed} where it is set, then open a new terminal"),
        )
