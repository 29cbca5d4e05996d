"""What the user really runs: an application, one of its plug-ins, or a script."""

from torchmend.model.environment import Distribution
from torchmend.model.finding import ProgramKind, Status
from torchmend.model.imports import ImportFailure
from torchmend.model.record import record


@record
class Program:
    name: str  # a plug-in's is its folder's or its file's
    kind: ProgramKind
    path: str
    application: str | None = None  # the name of the one that loads it
    requirements: tuple[str, ...] = ()  # as pip reads them, markers included
    requirements_file: str | None = None
    status: Status = "unknown"
    why: str = ""  # why the status is unknown
    failures: tuple[ImportFailure, ...] = ()  # the first stops it; the others wait behind that
    partial_failures: tuple[ImportFailure, ...] = ()  # these cost only a part of it
    uses: tuple[str, ...] = ()  # the installed distributions that it imports or requires

    @property
    def as_distribution(self) -> Distribution:
        """For whatever reads requirements."""
        return Distribution(self.name, "", requires=self.requirements)
