"""Puts root causes before their consequences, and both before what was survived."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from torchmend.diagnose.log.matching import Match
from torchmend.model.record import record
from torchmend.observe.text.log import Log

SYMPTOM = 40  # a signature under this weight counts only if nothing better is found
_NEVER_A_REMARK = 85
_ORDINARY_FAILURE = 60
_DECISIVE = 60
_IN_A_WARNING, _SURVIVED, _HARMLESS = 20, 45, 65
_FOR_EACH_AGREEING_SIGNATURE, _MOST_FOR_AGREEMENT = 2, 6
_AFTER_A_FAILED_IMPORT = re.compile(r"NameError|NoneType|Import|Module|AssertionError $")


@record
class Suspect:
    """One cause and the messages that speak for it, the most telling first."""

    matches: tuple[Match, ...]
    score: int
    survived: bool  # the program went on after it
    only_warned: bool
    chain: int | None  # of the linked tracebacks that hold it
    consequences: tuple[Match, ...] = ()

    @property
    def lead(self) -> Match:
        return self.matches[0]

    @property
    def code(self) -> str:
        return self.lead.signature.code

    @property
    def packages(self) -> tuple[str, ...]:
        named = (filled(name, self.lead.values) for name in self.lead.signature.packages)
        return tuple(dict.fromkeys(name for name in named if name))

    @property
    def is_decisive(self) -> bool:
        signatures = (match.signature for match in self.matches)
        return any(not found.rivals and found.weight >= _DECISIVE for found in signatures)

    @property
    def rivals(self) -> tuple[str, ...]:
        return () if self.is_decisive else self.lead.signature.rivals


def filled(template: str, values: Mapping[str, str]) -> str:
    """The template with its values, or nothing if the log did not give them all."""
    try:
        return template.format_map(values)
    except KeyError:
        return ""


def rank(matches: list[Match], log: Log) -> list[Suspect]:
    bugs = [match for match in matches if _is_a_bug_of_its_own(match, log)]
    singles = sorted((_suspect(match, log, bugs) for match in matches), key=_order)
    suspects = sorted(_grouped(singles), key=_order)
    for index in reversed(range(len(suspects))):
        effect = suspects[index]
        if root := _root_of(effect, suspects):
            suspects[suspects.index(root)] = replace(
                root,
                consequences=root.consequences + effect.matches + effect.consequences,
                score=max(root.score, effect.score),
                survived=root.survived and effect.survived,
            )
            del suspects[index]
    return sorted(suspects, key=_order)


def _order(suspect: Suspect) -> tuple[int, int]:
    return -suspect.score, suspect.lead.start


def _is_a_bug_of_its_own(match: Match, log: Log) -> bool:
    """Whether an ordinary exception was raised that a failed import would not explain."""
    traceback = log.traceback_at(match.start)
    if match.signature.code != "not-environment" or not traceback or not traceback.frames:
        return False
    return not _AFTER_A_FAILED_IMPORT.search(f"{traceback.type} {traceback.message}")


def _is_a_remark_before(bugs: list[Match], match: Match, log: Log) -> bool:
    signature = match.signature
    if signature.grave or signature.weight >= _NEVER_A_REMARK:
        return False
    later = (bug.signature for bug in bugs if bug.start > match.end)
    unrelated = any(signature.code not in (bug.code, *bug.rivals, *bug.follows) for bug in later)
    return unrelated and log.is_a_remark(match.start)


def _is_a_notice(match: Match, log: Log) -> bool:
    """A file that is not found, or a download that is tried again, excuses no later exception."""
    if match.signature.code != "not-environment" or match.signature.weight >= _ORDINARY_FAILURE:
        return False
    line = log.line_at(match.end)
    goes_on = any(each.type and each.frames and each.first_line > line for each in log.tracebacks)
    return goes_on and (log.is_a_remark(match.start) or log.is_warning(match.start))


def _suspect(match: Match, log: Log, bugs: list[Match]) -> Suspect:
    signature = match.signature
    harmless = (
        signature.harmless
        or log.announces_a_fallback(match.start, match.end)
        or _is_a_remark_before(bugs, match, log)
        or _is_a_notice(match, log)
    )
    survived = log.was_survived(match.start) and not signature.grave
    warned = log.is_warning(match.start) and not signature.grave
    discount = max(harmless * _HARMLESS, survived * _SURVIVED, warned * _IN_A_WARNING)
    traceback = log.traceback_at(match.start)
    chain = traceback.chain if traceback else None
    return Suspect((match,), signature.weight - discount, harmless or survived, warned, chain)


def _grouped(singles: list[Suspect]) -> Iterator[Suspect]:
    groups: dict[int, list[Match]] = {}  # by the place of the first suspect of each cause
    for index, single in enumerate(singles):
        first = next((first for first in groups if _same_cause(singles[first], single)), index)
        groups.setdefault(first, []).append(single.lead)
    for first, matches in groups.items():
        others = len({match.signature.id for match in matches}) - 1
        bonus = min(others * _FOR_EACH_AGREEING_SIGNATURE, _MOST_FOR_AGREEMENT)
        yield replace(singles[first], matches=tuple(matches), score=singles[first].score + bonus)


def _same_cause(first: Suspect, second: Suspect) -> bool:
    if first.code != second.code:
        return False
    if first.code in ("known-bug", "not-environment") and second.score >= SYMPTOM:
        return first.lead.signature is second.lead.signature
    return not first.packages or not second.packages or second.packages[0] in first.packages


def _root_of(suspect: Suspect, suspects: list[Suspect]) -> Suspect | None:
    others = (other for other in suspects if other is not suspect)
    return next((other for other in others if _brings_about(other, suspect)), None)


def _brings_about(cause: Suspect, effect: Suspect) -> bool:
    signature = effect.lead.signature
    if cause.survived and not effect.survived:
        # A package that failed to load at the start is missed only when it is first used.
        same_package = cause.packages and cause.packages[:1] == effect.packages[:1]
        fatal_later = bool(same_package) and not cause.lead.signature.harmless
        return fatal_later and cause.code in signature.follows
    if signature.weight < SYMPTOM and cause.score > effect.score:
        return True
    if cause.code in signature.follows and (cause.is_decisive or cause.score > effect.score):
        return _may_be_one_failure(cause, effect)
    decides = cause.code in effect.rivals and cause.is_decisive
    return decides and _may_be_one_failure(cause, effect)


def _may_be_one_failure(first: Suspect, second: Suspect) -> bool:
    culprits = {*first.packages[:1], *second.packages[:1]} - {"torch"}
    return len(culprits) < 2 or (first.chain is not None and first.chain == second.chain)
