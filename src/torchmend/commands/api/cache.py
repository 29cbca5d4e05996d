"""The compile caches of Triton, Inductor, torch's extensions and the CUDA driver."""

from collections.abc import Collection

from torchmend.mend import caches
from torchmend.mend.caches import CACHE_NAMES
from torchmend.model.change import Cache
from torchmend.model.errors import TorchmendError
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import open_site
from torchmend.observe.compilers import collect_toolchain
from torchmend.observe.environment.locate import locate
from torchmend.observe.snapshots import PathText


def find_caches(
    python: PathText | None = None, names: Collection[str] = CACHE_NAMES
) -> tuple[Cache, ...]:
    return caches.find_caches(cache_snapshot(python), names)


def clear_caches(
    python: PathText | None = None, names: Collection[str] = CACHE_NAMES
) -> tuple[Cache, ...]:
    return caches.clear_caches(cache_snapshot(python), names)


def clear_caches_if_changed(python: PathText | None = None) -> bool:
    """Clear the compile caches if the stack or Python has changed, by whatever installer.

    Returns whether it had. The first call for an environment counts as a change. It never prompts
    and imports nothing of the stack, so an application can call it at every start.
    """
    snapshot = cache_snapshot(python)
    changed = caches.stack_has_changed(snapshot)
    if changed:
        caches.clear_caches(snapshot)
    return changed


def cache_snapshot(python: PathText | None) -> Snapshot:
    """As much of a snapshot as the caches need: none of the analyses."""
    site = open_site(locate(python))
    if site.foreign:
        system = site.platform.title()
        raise TorchmendError(f"This environment is for {system}, and so are its caches.")
    return Snapshot(
        platform=site.platform,
        interpreter=site.interpreter,
        distributions=site.distributions,
        toolchain=collect_toolchain(site),
    )
