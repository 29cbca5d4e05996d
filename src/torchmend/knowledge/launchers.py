"""What applications and their managers keep about an environment's packages."""

from typing import Literal

from torchmend.knowledge.tables import rows
from torchmend.model.record import record


@record
class Kept:
    name: str
    files: tuple[str, ...]
    source: str
    application: str | None = None


def kept_files(kind: Literal["snapshots", "enforced"], application: str | None) -> list[Kept]:
    return [row for row in rows("launchers", kind, Kept) if row.application in (None, application)]
