from collections.abc import Iterator

from torchmend.diagnose.compilers import CACHE_FEATURES, CACHE_OWNERS, caches_in_use
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot


def unwritable_cache(snapshot: Snapshot) -> Iterator[Finding]:
    for cache in caches_in_use(snapshot):
        if cache.problem:
            step = f"Set the variable {cache.variable} to a folder of your own on a local disk."
            yield Finding(
                "cache-unwritable",
                "error" if snapshot.tritons else "warning",
                f"{CACHE_OWNERS[cache.role]} folder cannot be used",
                evidence=(f"{cache.path} {cache.problem}",),
                breaks=CACHE_FEATURES[cache.role],
                fix=Fix("Move the cache", steps=(step,)),
            )


RULES = (unwritable_cache,)
