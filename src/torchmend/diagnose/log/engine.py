"""From a log to its causes."""

from collections.abc import Iterator

from torchmend.diagnose.commands import with_commands
from torchmend.diagnose.engine import diagnose
from torchmend.diagnose.log.builds import build_remarks, first_tool_error
from torchmend.diagnose.log.confirming import confirmed, on_the_way
from torchmend.diagnose.log.excerpt import excerpt_of_text
from torchmend.diagnose.log.findings import finding_of, rivals_of, with_rivals_named
from torchmend.diagnose.log.matching import find_matches
from torchmend.diagnose.log.ranking import Suspect, rank
from torchmend.model.finding import Diagnosis, Finding, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.observe.text.log import Log
from torchmend.observe.text.log_facts import snapshot_of

_UNKNOWN = "the error"
_MAX_SUSPECTS = 12


def explain_text(text: str, snapshot: Snapshot | None = None) -> Diagnosis:
    """The causes that a log shows, the likeliest root first. A snapshot's rules confirm them."""
    return explain_log(Log(excerpt_of_text(text)), snapshot)


def explain_log(log: Log, given: Snapshot | None) -> Diagnosis:
    snapshot = snapshot_of(log, given)
    suspects = rank(find_matches(log, snapshot), log)[:_MAX_SUSPECTS]
    has_facts = snapshot.distributions or snapshot.origin == "files"
    proven = [f for f in diagnose(snapshot).findings if f.severity != "note"] if has_facts else []
    findings = list(_findings(suspects, log, snapshot, proven))
    unchecked = []
    if not _explains_the_failure(suspects, log):
        findings = on_the_way(log, proven) + findings
        unchecked.append(Unchecked(_UNKNOWN, _what_is_unknown(log)))
    findings = _distinct([*findings, *build_remarks(log, snapshot)])
    if snapshot.origin == "files":
        unchecked.extend(_disagreements(findings, proven))
    return Diagnosis(tuple(findings), tuple(unchecked))


def is_recognised(diagnosis: Diagnosis) -> bool:
    """Whether the failure itself has a known cause, and not only a warning before it."""
    return all(unchecked.what != _UNKNOWN for unchecked in diagnosis.unchecked)


def _findings(
    suspects: list[Suspect], log: Log, snapshot: Snapshot, proven: list[Finding]
) -> Iterator[Finding]:
    """Each suspect's finding, with its rivals after those of the other real failures."""
    waiting: list[Finding] = []
    for suspect in suspects:
        finding = finding_of(suspect, log, snapshot, first=suspect is suspects[0])
        rivals = list(rivals_of(suspect, finding))
        if finding.severity != "error" and suspect is not suspects[0]:
            yield from waiting
            waiting = []
        if twins := confirmed([finding, *rivals], proven):
            yield from twins
        else:
            yield with_commands(with_rivals_named(suspect, finding), snapshot)
            waiting.extend(rivals if suspect is suspects[0] or not suspect.survived else ())
    yield from waiting


def _distinct(findings: list[Finding]) -> list[Finding]:
    kept: list[Finding] = []
    for finding in findings:
        twins = [other for other in kept if other.code == finding.code]
        if not twins or (
            finding.confidence != "possible" and all(t.title != finding.title for t in twins)
        ):
            kept.append(finding)
    return kept


def _explains_the_failure(suspects: list[Suspect], log: Log) -> bool:
    if any(not suspect.survived for suspect in suspects):
        return True
    if not suspects or not log.tracebacks:
        return bool(suspects)
    # Only warnings are known: they are the whole story if the last exception is part of one.
    failure = log.tracebacks[-1].last_line
    matches = (match for suspect in suspects for match in suspect.matches + suspect.consequences)
    return any(abs(log.line_at(match.end) - failure) <= 2 for match in matches)


def _what_is_unknown(log: Log) -> str:
    if error := first_tool_error(log):
        return f"this message of {error.tool} is not known: {_quoted(log, error.line)}"
    raised = [traceback for traceback in log.tracebacks if traceback.type]
    if not raised:
        return "the text holds no traceback and no message that torchmend knows"
    root = next(traceback for traceback in raised if traceback.chain == raised[-1].chain)
    place = f", raised in {root.frames[-1].party}," if root.frames and root.frames[-1].party else ""
    return f"this message{place} is not known: {_quoted(log, root.last_line)}"


def _quoted(log: Log, line: int) -> str:
    return log.quote(log.position_of(line), log.position_of(line))


def _disagreements(findings: list[Finding], proven: list[Finding]) -> Iterator[Unchecked]:
    said, found = {finding.code for finding in findings}, {rule.code for rule in proven}
    first = findings[0] if findings else None
    if first and first.severity == "error" and first.code not in found:
        yield Unchecked(
            f"{first.code} in the environment",
            "only the log shows it; it may have been mended since, or come from another Python",
        )
    if others := sorted({rule.code for rule in proven if rule.severity == "error"} - said):
        yield Unchecked(
            "errors that the log does not show", f"`torchmend check` finds {', '.join(others)}"
        )
