"""Releases and pairs that are known to fail."""

from torchmend.knowledge.tables import rows
from torchmend.model.environment import Platform
from torchmend.model.finding import Severity
from torchmend.model.record import record


@record
class KnownBug:
    package: str
    versions: str
    severity: Severity
    problem: str
    breaks: str
    cure: str
    source: str
    platform: Platform | None = None
    python: str | None = None
    library: str | None = None  # the one that the release needs and lacks
    beside: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()


def known_bugs() -> tuple[KnownBug, ...]:
    return rows("known_bugs", "bug", KnownBug)
