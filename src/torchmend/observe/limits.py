"""Sets up our own interpreter for the analyses."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RECURSION_LIMIT = 3000


@contextmanager
def analysis_limits() -> Iterator[None]:
    """Each import in a chain costs us several frames, and nothing that we make is garbage."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    gc.disable()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()
