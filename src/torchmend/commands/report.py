"""A report for a bug tracker that is safe to post."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import replace

from torchmend.commands import options
from torchmend.commands.output.console import show, show_json
from torchmend.commands.output.findings import diagnosis_lines, environment_line, verdict
from torchmend.commands.output.stack import stack_lines
from torchmend.diagnose.engine import diagnose
from torchmend.knowledge.stack import belongs_to_stack
from torchmend.model.about import __version__
from torchmend.model.environment import Distribution
from torchmend.model.requirements import split_requirement
from torchmend.model.snapshot import Snapshot
from torchmend.model.text import printable
from torchmend.observe.redaction import redact
from torchmend.observe.snapshots import PathText, take_snapshot
from torchmend.observe.stored import packed_lines, snapshot_data


def report(
    python: PathText | None = None,
    *,
    source: PathText | None = None,
    gpu: str | None = None,
    driver: str | None = None,
    platform: str | None = None,
) -> str:
    """Markdown for a bug tracker, without user names, hosts, tokens or credentials.

    `check(text=...)` reads it back to the same findings. The arguments are those of `check`.
    """
    return report_on(take_snapshot(python, source, gpu, driver, platform))


def _slimmed(snapshot: Snapshot) -> Snapshot:
    """Trackers limit a comment's length, and no rule reads these fields of other packages."""
    failures = [each for p in snapshot.programs for each in p.failures + p.partial_failures]
    failures += snapshot.imports.failures if snapshot.imports else ()
    failing = {failure.place.package for failure in failures}

    def slimmed(found: Distribution) -> Distribution:
        if belongs_to_stack(found) or found.name in failing:
            return found
        # What a program leads to follows from the names alone.
        lines = (line for line in found.requires if snapshot.programs and "extra" not in line)
        names = tuple(
            dict.fromkeys(split_requirement(line)[0] for line in lines if ";" not in line)
        )
        return replace(found, requires=names, summary=None, tags=())

    return replace(snapshot, distributions=tuple(map(slimmed, snapshot.distributions)))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python", "--from", "--json")
    options.add_machine(parser)


def run(given: argparse.Namespace) -> int:
    snapshot = take_snapshot(given.python, given.source, given.gpu, given.driver, given.platform)
    if given.json:
        show_json(snapshot_data(redact(snapshot)))
    else:
        show(report_on(snapshot).splitlines())
    return 0


def report_on(whole: Snapshot) -> str:
    snapshot = redact(_slimmed(whole))
    diagnosis = diagnose(snapshot)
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
