"""A repair as it is shown to the user before it is made."""

from collections.abc import Callable

from torchmend.index.settings import Settings
from torchmend.mend.transaction.layout import shared_base
from torchmend.mend.transaction.paths import relative_to
from torchmend.mend.transaction.transaction import Transaction
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Progress
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot

Stage = Callable[[Transaction, Settings | None, Progress | None], None]


@record
class RepairPlan:
    summary: str
    action: Stage | None = None
    obstacle: str | None = None  # why torchmend cannot do it, and what the user must do
    shared_base: str | None = None  # the base Python that it changes, which needs its own consent
    notes: tuple[str, ...] = ()

    def stage(
        self,
        transaction: Transaction,
        settings: Settings | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Add its files to the transaction, downloading them if need be."""
        if self.action is None:
            raise TorchmendError(self.obstacle)
        self.action(transaction, settings, progress)


def base_holding(snapshot: Snapshot, path: str) -> str | None:
    """The shared base Python, if the path lies in it and not in the environment itself."""
    own = relative_to(snapshot.interpreter.prefix or "", path) is not None
    return None if own else shared_base(snapshot)
