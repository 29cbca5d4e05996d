"""Lets the rules decide between the causes that a log suggests."""

from collections.abc import Sequence
from dataclasses import replace

from torchmend.diagnose.log.occurrence import distribution_of
from torchmend.model.finding import Finding
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS
from torchmend.observe.text.log import Log


def confirmed(candidates: Sequence[Finding], proven: Sequence[Finding]) -> list[Finding]:
    """What the rules find of the candidates for one message: the main one, then its rivals."""
    main = candidates[0]
    twins = [rule for candidate in candidates for rule in proven if _same(candidate, rule)]
    if not twins and main.confidence != "proven" and main.code != "not-environment":
        # The message named the right package for the wrong reason.
        errors = (rule for rule in proven if rule.severity == "error")
        twins = [rule for rule in errors if _names(rule.packages[:1]) & _names(main.packages[:1])]
    return [
        replace(
            twin,
            severity="error" if main.severity == "error" else twin.severity,
            evidence=main.evidence + twin.evidence,
            fix=twin.fix or main.fix,
            faults=twin.faults + main.faults,
        )
        for twin in twins[:1]
    ]


def on_the_way(log: Log, proven: Sequence[Finding]) -> list[Finding]:
    """The errors that the rules find in packages that the last traceback passes through."""
    passed = [module for traceback in log.tracebacks[-3:] for module in traceback.packages]
    names = _names([distribution_of(module) for module in passed])
    remark = "The log's own message is not known, but its traceback passes through this package."
    return [
        replace(rule, evidence=(*rule.evidence, remark), confidence="possible")
        for rule in proven
        if rule.severity == "error" and _names(rule.packages[:1]) & names
    ]


def _same(candidate: Finding, rule: Finding) -> bool:
    if candidate.code != rule.code:
        return False
    culprit = _names(candidate.packages[:1])
    named = _names([*rule.packages, *(fault.module for fault in rule.faults)])
    return not culprit or not rule.packages or bool(culprit & named)


def _names(packages: Sequence[str]) -> set[str]:
    return {"triton" if name in TRITON_DISTRIBUTIONS else name for name in packages}
