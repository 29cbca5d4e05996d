"""The user's side of a change: what they allowed, and how they are asked and told."""

import os
from collections.abc import Collection

from torchmend.index.settings import Settings, load_settings
from torchmend.model.about import DEFAULT_TIMEOUT_S
from torchmend.model.plan import Outcome, Progress
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import StepResult
from torchmend.observe.snapshots import PathText


@record
class Options:
    """Each field is a flag, and a keyword of the public functions, of the same name."""

    dry_run: bool = False
    allow_community: bool = False
    allow_shared_base: bool = False
    hold: bool = False
    verify: bool = True
    start: bool = False
    allow_breaking: bool = False
    allow_project_edit: bool = False
    test: str | None = None
    timeout: float = DEFAULT_TIMEOUT_S
    index_url: str | None = None
    extra_index_url: Collection[str] = ()
    find_links: Collection[str] = ()
    no_index: bool = False

    def index_settings(self, snapshot: Snapshot) -> Settings:
        return load_settings(
            snapshot.interpreter,
            index_url=self.index_url,
            extra_index_urls=as_list(self.extra_index_url),
            find_links=as_list(self.find_links),
            no_index=self.no_index,
        )


def as_list(given: Collection[PathText] | PathText) -> list[str]:
    return [str(item) for item in ([given] if isinstance(given, str | os.PathLike) else given)]


class Dialogue:
    """This one goes ahead without a word, and gives no consent beyond the options."""

    def __init__(self, progress: Progress | None = None) -> None:
        self.progress = progress

    def begin(self, snapshot: Snapshot) -> None: ...

    def say(self, news: str) -> None: ...

    def on_step(self, step: StepResult) -> None: ...

    def may_download(self, outline: Outcome) -> bool:
        return True

    def may_change(self, exact: Outcome) -> bool:
        return True

    def consents(self, statement: str) -> bool:
        return False
