"""The answer of `explain`, and the page of a cause."""

from typing import Any

from torchmend.commands.output.console import wrap
from torchmend.commands.output.findings import environment_line, finding_lines
from torchmend.diagnose.causes import Page
from torchmend.diagnose.log.engine import is_recognised
from torchmend.model.finding import Diagnosis
from torchmend.model.serialize import to_data
from torchmend.model.snapshot import Snapshot


def explanation_lines(diagnosis: Diagnosis, snapshot: Snapshot) -> list[str]:
    lines = [environment_line(snapshot)]
    recognised = is_recognised(diagnosis)
    # The rivals of a known cause get two lines each, so that it stays on the screen.
    rivals = [f for f in diagnosis.findings if recognised and f.confidence == "possible"]
    for finding in diagnosis.findings:
        if finding not in rivals:
            lines += ["", *finding_lines(finding)]
    if rivals:
        lines += ["", "Less likely:"]
    for finding in rivals:
        lines += wrap(f"{finding.title} ({finding.code})", "  - ")
    if diagnosis.unchecked:
        lines += ["", "Not settled:"]
    for unchecked in diagnosis.unchecked:
        lines += wrap(f"{unchecked.what}: {unchecked.why}", "  - ")
    return [*lines, "", *wrap(_closing(diagnosis, snapshot))]


def _closing(diagnosis: Diagnosis, snapshot: Snapshot) -> str:
    if not is_recognised(diagnosis):
        return (
            "Result: the cause is unknown. Give the whole log from its first error on, or run "
            "`torchmend check` to examine the environment itself."
        )
    first = diagnosis.findings[0]
    result = f"Result: {first.code}. `torchmend explain {first.code}` tells more."
    if snapshot.origin == "target" and first.code != "not-environment":
        return f"{result} With --python PATH, torchmend confirms it and gives exact versions."
    return result


def cause_lines(cause: Page) -> list[str]:
    lines = [*wrap(f"{cause.code}: {cause.title}"), "", *wrap(cause.meaning), "", "How it shows:"]
    for message in cause.shows:
        lines += wrap(message, "  - ")
    lines += ["", "The cure:"]
    for sentence in (f"{cause.fix}.", *cause.cure):
        lines += wrap(sentence, "  - ")
    return lines


def cause_data(cause: Page) -> dict[str, Any]:
    return {"schema": 1, "cause": to_data(cause)}
