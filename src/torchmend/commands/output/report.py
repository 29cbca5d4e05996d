"""The Markdown report for a bug tracker."""

import re
from collections.abc import Sequence

from torchmend.commands.output.findings import diagnosis_lines, environment_line, verdict
from torchmend.commands.output.stack import stack_lines
from torchmend.model.about import __version__
from torchmend.model.finding import Diagnosis
from torchmend.model.snapshot import Snapshot
from torchmend.model.text import printable
from torchmend.observe.stored import packed_lines


def report_text(snapshot: Snapshot, diagnosis: Diagnosis) -> str:
    summary = [environment_line(snapshot), *stack_lines(snapshot), *diagnosis_lines(diagnosis)]
    packages = sorted(f"{d.name}=={d.version}" for d in snapshot.distributions)
    variables = [f"{name}={value}" for name, value in sorted((snapshot.variables or {}).items())]
    lines = [
        f"### torchmend {__version__}: {verdict(diagnosis)}",
        "",
        *_fenced(summary),
        *_folded(f"{len(packages)} packages", packages),
        *_folded("Environment variables", variables),
        *_folded("The same facts, packed for torchmend check --from", packed_lines(snapshot)),
    ]
    return printable("\n".join(lines)) + "\n"


def _fenced(lines: Sequence[str]) -> list[str]:
    """A fence longer than any run of backticks inside, so that the content stays text."""
    longest = max(map(len, re.findall("`+", printable("\n".join(lines)))), default=0)
    fence = "`" * max(3, longest + 1)
    return [f"{fence}text", *lines, fence]


def _folded(title: str, lines: Sequence[str]) -> list[str]:
    if not lines:
        return []
    return ["", f"<details><summary>{title}</summary>", "", *_fenced(lines), "", "</details>"]
