"""From a log to its causes."""

from collections.abc import Iterator
from itertools import takewhile

from torchmend.diagnose.commands import with_commands
from torchmend.diagnose.engine import diagnose
from torchmend.diagnose.log.builds import build_remarks, first_tool_error
from torchmend.diagnose.log.confirming import confirmed, on_the_way
from torchmend.diagnose.log.excerpt import excerpt_of_text
from torchmend.diagnose.log.findings import finding_of, rivals_of, with_rivals_named
from torchmend.diagnose.log.installed import files_have
from torchmend.diagnose.log.matching import find_matches
from torchmend.diagnose.log.names import undecided
from torchmend.diagnose.log.plugins import plugin_finding, program_results
from torchmend.diagnose.log.ranking import Suspect, rank
from torchmend.model.finding import Diagnosis, Finding, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.observe.text.log import Log
from torchmend.observe.text.log_facts import snapshot_of
from torchmend.observe.text.plugins import plugins_in, reported_lines
from torchmend.system.files import FileView

_UNKNOWN = "the error"
_MAX_SUSPECTS = 12
_MAX_PLUGINS = 200  # any more are named, without a cause
_LAST_LINES = 6
_ONLY_IN_THE_LOG = {
    True: "its files have what the log lacks: it may have been mended since, or be another Python",
    None: "only the log shows it; the environment's files can neither confirm nor refute it",
}


def explain_text(text: str, snapshot: Snapshot | None = None) -> Diagnosis:
    """The causes that a log shows, the likeliest root first. A snapshot's rules confirm them."""
    return explain_log(Log(excerpt_of_text(text)), snapshot)


def explain_log(log: Log, given: Snapshot | None) -> Diagnosis:
    snapshot = snapshot_of(log, given)
    has_facts = snapshot.distributions or snapshot.origin == "files"
    proven = [f for f in diagnose(snapshot).findings if f.severity != "note"] if has_facts else []
    plugins = plugins_in(log)
    failed = [plugin for plugin in plugins if plugin.failed]
    entries = []
    for count, plugin in enumerate(failed):
        part = Log("\n".join(log.lines[plugin.lines.start : plugin.lines.stop]))
        cause = _explained(part, snapshot, proven) if count < _MAX_PLUGINS else None
        known = cause.findings[0] if cause and is_recognised(cause) else None
        entries.append(plugin_finding(plugin, part, known, snapshot))
    rest = log.without(reported_lines(log))
    general = _explained(rest, snapshot, proven)
    # What ended the program comes first; what it only warned of comes last.
    ended = list(takewhile(lambda finding: finding.severity != "warning", general.findings))
    findings = [*ended, *entries, *general.findings[len(ended) :], *build_remarks(log, snapshot)]
    unchecked = [u for u in general.unchecked if not entries or rest.ends_in_a_failure]
    unchecked += dict.fromkeys(filter(None, (undecided(snapshot, each) for each in findings)))
    if snapshot.origin == "files":
        unchecked.extend(_disagreements(findings, proven, snapshot))
    return Diagnosis(tuple(findings), tuple(unchecked), program_results(plugins, entries))


def _explained(log: Log, snapshot: Snapshot, proven: list[Finding]) -> Diagnosis:
    suspects = rank(find_matches(log, snapshot), log)[:_MAX_SUSPECTS]
    findings = list(_findings(suspects, log, snapshot, proven))
    if _explains_the_failure(suspects, log):
        return Diagnosis(_distinct(findings))
    unknown = Unchecked(_UNKNOWN, _what_is_unknown(log))
    passed = on_the_way(log, proven) if log.ends_in_a_failure else []
    return Diagnosis(_distinct(passed + findings), (unknown,))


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


def _distinct(findings: list[Finding]) -> tuple[Finding, ...]:
    kept: list[Finding] = []
    for finding in findings:
        twins = [other for other in kept if other.code == finding.code]
        if not twins or (
            finding.confidence != "possible" and all(t.title != finding.title for t in twins)
        ):
            kept.append(finding)
    return tuple(kept)


def _explains_the_failure(suspects: list[Suspect], log: Log) -> bool:
    if any(not suspect.survived for suspect in suspects):
        return True
    # Only warnings are known: they are the whole story if the text, or its last exception, is one.
    matches = (match for suspect in suspects for match in suspect.matches + suspect.consequences)
    ends = [log.line_at(match.end) for match in matches]
    if not ends or log.has_started:
        return False
    if log.tracebacks:
        return any(abs(end - log.tracebacks[-1].last_line) <= 2 for end in ends)
    return sum(map(bool, log.lines[max(ends) + 1 :])) < _LAST_LINES


def _what_is_unknown(log: Log) -> str:
    if error := first_tool_error(log):
        return f"this message of {error.tool} is not known: {_quoted(log, error.line)}"
    if log.has_started and not log.ends_in_a_failure:
        return "the program started, and the log shows no failure after that"
    raised = [traceback for traceback in log.tracebacks if traceback.type]
    if not raised:
        return "the text holds no traceback and no message that torchmend knows"
    root = next(traceback for traceback in raised if traceback.chain == raised[-1].chain)
    place = f", raised in {root.frames[-1].party}," if root.frames and root.frames[-1].party else ""
    return f"this message{place} is not known: {_quoted(log, root.last_line)}"


def _quoted(log: Log, line: int) -> str:
    return log.quote(log.position_of(line), log.position_of(line))


def _disagreements(
    findings: list[Finding], proven: list[Finding], snapshot: Snapshot
) -> Iterator[Unchecked]:
    said, found = {finding.code for finding in findings}, {rule.code for rule in proven}
    first = findings[0] if findings else None
    if first and first.severity == "error" and first.code not in found:
        has_it = files_have(snapshot, first.faults[0], FileView()) if first.faults else None
        if has_it is not False:
            yield Unchecked(f"{first.code} in the environment", _ONLY_IN_THE_LOG[has_it])
    if others := sorted({rule.code for rule in proven if rule.severity == "error"} - said):
        yield Unchecked(
            "errors that the log does not show", f"`torchmend check` finds {', '.join(others)}"
        )
