"""Words a suspect as findings: what it is, the lines that show it and the fix."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from torchmend.diagnose.advice import driver_steps, refit
from torchmend.diagnose.blame import blame
from torchmend.diagnose.causes import cause as cause_of
from torchmend.diagnose.causes import pages
from torchmend.diagnose.commands import torchmend_command
from torchmend.diagnose.log.installed import with_files
from torchmend.diagnose.log.matching import Match
from torchmend.diagnose.log.names import with_history
from torchmend.diagnose.log.occurrence import distribution_of, is_known_package
from torchmend.diagnose.log.ranking import SYMPTOM, Suspect, filled
from torchmend.knowledge.libraries import cuda_major_of, cuda_wheel, cuda_wheel_suffix, family_of
from torchmend.knowledge.sources import prebuilt_package
from torchmend.model.finding import Finding, Fix, Goal, Severity
from torchmend.model.snapshot import Snapshot, triton_for
from torchmend.observe.text.log import Log

_MAX_QUOTES = 4
_MAX_CHAIN = 8
_SAYS_SO_ITSELF = 90
_GOAL = re.compile(r"(\w+) ([a-z0-9][a-z0-9-]*)((?:[<>=!]=?[\d.*]+,?)*)")
_LIBRARY = re.compile(r"\blib\w{1,30}\.so[.\d]{0,12}|\b\w{1,30}\.dll")
_NOT_INSTALLED = ("triton-missing", "dependency-missing", "no-wheel-for-platform")
_NO_NVIDIA = ("driver-missing", "torch-cpu-build")
_NEEDS_A_DRIVER = ("driver-missing", "driver-too-old")


def finding_of(suspect: Suspect, log: Log, snapshot: Snapshot, *, first: bool) -> Finding:
    signature, values = suspect.lead.signature, suspect.lead.values
    general = _general(suspect.code)
    certain = signature.weight >= _SAYS_SO_ITSELF and not (suspect.rivals or suspect.only_warned)
    fault = suspect.lead.seen.fault
    finding = replace(
        general,
        severity=_severity(suspect, first),
        title=filled(signature.title, values) or general.title,
        packages=tuple(_as_installed(name, snapshot) for name in suspect.packages),
        evidence=_evidence(suspect, log),
        fix=_fix(suspect, snapshot),
        confidence="proven" if certain else "likely",
        faults=(fault,) if fault else (),
    )
    # A signature that names the cure knows more than the fault does.
    knows_cure = signature.final or any(goal.startswith("install") for goal in signature.goals)
    if knows_cure:
        return finding
    if fault and fault.user in snapshot.installed and snapshot.origin == "files":
        verdict = blame(snapshot, fault)
        if verdict and verdict.code == finding.code:
            finding = replace(finding, packages=verdict.packages, fix=verdict.fix)
    return with_files(with_history(finding, suspect.lead.seen), snapshot)


def with_rivals_named(suspect: Suspect, finding: Finding) -> Finding:
    remark = f"The same message has other causes. {suspect.lead.signature.decide}"
    return replace(finding, evidence=(*finding.evidence, remark)) if suspect.rivals else finding


def rivals_of(suspect: Suspect, finding: Finding) -> Iterator[Finding]:
    """The other causes of the same message."""
    for code in suspect.rivals:
        yield replace(_general(code), packages=finding.packages, evidence=finding.evidence[:1])


def _general(code: str) -> Finding:
    cause = pages().get(code)
    title, fix = (cause.title, Fix(cause.fix)) if cause else (code, None)
    severity: Severity = "note" if code == "not-environment" else "warning"
    return Finding(code, severity, title, fix=fix, confidence="possible")


def _severity(suspect: Suspect, first: bool) -> Severity:
    if suspect.code == "not-environment":
        return "note"
    return "warning" if suspect.survived or (suspect.only_warned and not first) else "error"


def _evidence(suspect: Suspect, log: Log) -> tuple[str, ...]:
    telling = (match for match in suspect.consequences if match.signature.weight >= SYMPTOM)
    matches = _one_of_each([*suspect.matches, *telling])
    lines = list(dict.fromkeys(log.quote(match.start, match.end) for match in matches))
    del lines[_MAX_QUOTES:]
    if len(chain := _chain(suspect, log)) > 1:
        lines.append("Reached through " + " -> ".join(chain))
    if suspect.survived:
        lines.append("The program went on after this.")
    return tuple(lines)


def _one_of_each(matches: list[Match]) -> list[Match]:
    firsts: dict[str, Match] = {}
    for match in matches:
        firsts.setdefault(match.signature.id, match)
    return list(firsts.values())


def _chain(suspect: Suspect, log: Log) -> list[str]:
    """The packages on the way to the message, over all the tracebacks that are linked to it."""
    found = (log.traceback_at(match.start) for match in suspect.matches)
    inner = max(filter(None, found), key=lambda traceback: len(traceback.frames), default=None)
    if inner is None or suspect.code == "not-environment":
        return []
    linked = [traceback for traceback in log.tracebacks if traceback.chain == inner.chain]
    modules = [module for traceback in reversed(linked) for module in traceback.packages]
    names = [distribution_of(module) for module in modules]
    provider = suspect.lead.values.get("provider")
    if "module" in suspect.lead.values and provider and is_known_package(provider):
        names.append(provider)
    return list(dict.fromkeys(names))[-_MAX_CHAIN:]


def _fix(suspect: Suspect, snapshot: Snapshot) -> Fix:
    signature, values = suspect.lead.signature, suspect.lead.values
    cause = pages().get(suspect.code)
    culprit = next((name for name in suspect.packages if name not in ("torch", "numpy")), "")
    named = cause_of(suspect.code).named_fix.format(package=culprit) if culprit and cause else ""
    summary = filled(signature.fix, values) or named or (cause.fix if cause else "")
    if suspect.code == "cuda-library-missing" and not signature.fix:
        return _cuda_wheel_fix(suspect, snapshot) or Fix(summary)
    if suspect.code in _NO_NVIDIA and snapshot.machine.gpu_vendors == ("amd",):
        return Fix("The log shows an AMD GPU: install torch's ROCm build, and nothing of NVIDIA's")
    steps = driver_steps(snapshot) if suspect.code in _NEEDS_A_DRIVER and not signature.fix else ()
    parsed = (_GOAL.fullmatch(filled(goal, values)) for goal in signature.goals)
    goals = tuple(
        Goal(cast(Any, goal[1]), _as_installed(goal[2], snapshot), goal[3])
        for goal in parsed
        if goal and (goal[0] in signature.goals or is_known_package(goal[2]))
    )
    first = goals[0].target if goals and goals[0].action == "install" else ""
    if first == "torch" or prebuilt_package(first):
        # PyPI may not have such a build.
        command = torchmend_command(snapshot, "install", goals[0].requirement)
        return Fix(summary, goals, steps, (command,))
    if not goals or goals[0].action != "refit":
        return Fix(summary, goals, steps)
    exact = refit(snapshot, goals[0].target)
    if (
        snapshot.torch
        and suspect.code != "dependency-missing"
        and all(goal.action != "refit" for goal in exact.goals)
    ):
        return exact
    # A bare pip install would take the newest release, and may replace torch to suit it.
    absent = suspect.code in _NOT_INSTALLED
    arguments = ("install", goals[0].target) if absent else ("fix",)
    return Fix(summary, goals, steps, (torchmend_command(snapshot, *arguments),))


def _cuda_wheel_fix(suspect: Suspect, snapshot: Snapshot) -> Fix | None:
    files = _LIBRARY.findall(suspect.lead.seen.message)
    library = next((name for name in files if family_of(name) == "cuda"), None)
    if library is None:
        return None
    major = cuda_major_of(library)
    wheel = cuda_wheel(library) + (cuda_wheel_suffix(major) if major else "")
    asker = next((name for name in suspect.packages if name != "torch"), "the package that asks")
    return Fix(
        f"Install {wheel}{'' if major else ' in the version that the file name shows'}, and start "
        "the program through `torchmend run`, which puts it on LD_LIBRARY_PATH or PATH",
        steps=(
            f"If pip says that it is installed, reinstall {wheel} with --force-reinstall.",
            f"If torch is for another CUDA, rather install {asker} built for that CUDA.",
        ),
        commands=(torchmend_command(snapshot, "install", wheel),) if major else (),
    )


def _as_installed(name: str, snapshot: Snapshot) -> str:
    if name != "triton":
        return name
    if snapshot.tritons and snapshot.origin == "files":
        return snapshot.tritons[0].name
    return triton_for(snapshot.platform)
