"""A report that is safe to post."""

from dataclasses import replace

from torchmend.commands.output.report import report_text
from torchmend.diagnose.engine import diagnose
from torchmend.knowledge.stack import belongs_to_stack
from torchmend.model.snapshot import Snapshot
from torchmend.observe.redaction import redact
from torchmend.observe.snapshots import PathText, take_snapshot


def report(python: PathText | None = None) -> str:
    """Markdown for a bug tracker, without user names, hosts, tokens or credentials.

    `check(text=...)` reads it back to the same findings.
    """
    return report_on(take_snapshot(python))


def report_on(snapshot: Snapshot) -> str:
    shared = redact(_slimmed(snapshot))
    return report_text(shared, diagnose(shared))


def _slimmed(snapshot: Snapshot) -> Snapshot:
    """Trackers limit a comment's length, and no rule reads these fields of other packages."""
    distributions = (
        found if belongs_to_stack(found) else replace(found, requires=(), summary=None, tags=())
        for found in snapshot.distributions
    )
    return replace(snapshot, distributions=tuple(distributions))
