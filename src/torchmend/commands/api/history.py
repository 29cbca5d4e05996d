"""The changes that torchmend has made to an environment, and the way back. Nothing here prompts."""

from torchmend.commands.api.cache import cache_snapshot
from torchmend.mend.caches import clear_caches
from torchmend.mend.states import load_state, versions_in
from torchmend.mend.transaction import history as journals
from torchmend.mend.transaction.journal import Store
from torchmend.model.change import Change, History, differences
from torchmend.model.errors import InputError, TorchmendError
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate
from torchmend.observe.site import Site
from torchmend.observe.snapshots import PathText
from torchmend.system.disk import size_of


def history(python: PathText | None = None) -> History:
    """List torchmend's changes, and what any installer has changed since the last good state."""
    site = open_site(locate(python))
    store, good = _store(site), load_state("good", site.interpreter.prefix or "")
    current = versions_in(site.interpreter, site.installed)
    return History(
        changes=journals.changes(store),
        backup_size=size_of(store.root),
        last_good=good.time if good else None,
        since_last_good=differences(good.versions, current) if good else (),
    )


def last_change(python: PathText | None = None) -> Change | None:
    """The change that `undo` would take back."""
    return journals.newest(_own_store(python))


def undo(python: PathText | None = None, *, expected: Change | None = None) -> Change | None:
    """Take the last change back, or roll an interrupted one back, and return it.

    Returns None if there is none. Raises TorchmendError, having changed nothing, if its files have
    changed since or are in use, or if the last change is not `expected`.
    """
    change = journals.undo_last(_own_store(python), expected)
    if change:
        clear_caches(cache_snapshot(python))
    return change


def prune_history(python: PathText | None = None, keep: int = 0) -> int:
    """Delete the backups of all but the newest `keep` changes, and return how many went."""
    if keep < 0:
        raise InputError("The number of changes to keep cannot be negative.")
    return journals.prune(_own_store(python), keep)


def _own_store(python: PathText | None) -> Store:
    site = open_site(locate(python))
    if site.foreign:
        system = site.platform.title()
        raise TorchmendError(f"This environment is for {system}. Run torchmend there to change it.")
    return _store(site)


def _store(site: Site) -> Store:
    if not site.interpreter.prefix:
        raise TorchmendError("The files do not show where this Python keeps its packages.")
    return Store(site.interpreter.prefix)
