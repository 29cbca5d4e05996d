"""Sets up our own interpreter for the analyses."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from torchmend.system.garbage import collector_paused

_RECURSION_LIMIT = 3000


@contextmanager
def analysis_limits() -> Iterator[None]:
    """Each import in a chain costs us several frames, and nothing that we make is garbage."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        with collector_paused():
            yield
    finally:
        sys.setrecursionlimit(limit)
