"""Works out Triton's cache key while Triton prepares its first kernel.

The key holds the SHA-256 of Triton's library, some 400 MB on Linux. Triton reads that file in every
process, even if all kernels are cached. Here a thread hashes it, and the key stays the same.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import io
import mmap
import os
import sys
import threading
from types import FunctionType
from typing import Any

_PLACEHOLDER = b"torchmend: hashed in another thread"


def hash_ahead() -> None:
    """Does nothing if Triton has its key already, or has another function for it, ours too."""
    holders = [
        module.__dict__
        for name, module in sys.modules.copy().items()
        if name.startswith(("triton.", "torch._inductor."))
        and "triton_key" in getattr(module, "__dict__", ())
    ]
    # Whatever fails, threads included, Triton's own function stays.
    with contextlib.suppress(AttributeError, LookupError, RuntimeError):
        own = holders[0]["triton_key"]
        if not isinstance(own.__wrapped__, FunctionType) or own.cache_info().currsize:
            return
        hasher = _Hasher(sys.modules["triton._C.libtriton"].__file__ or "")
        hasher.start()
        ours = functools.cache(functools.partial(_key, own, hasher))
        for holder in holders:
            if holder["triton_key"] is own:
                holder["triton_key"] = ours


class _Hasher(threading.Thread):
    """It imports nothing and holds no lock while it hashes, so the process may fork or end."""

    def __init__(self, library: str) -> None:
        super().__init__(name="torchmend-hash", daemon=True)
        self.library = library
        self.digest: str | None = None
        self.owner = os.getpid()

    def run(self) -> None:
        # In one piece: after each piece the thread would have to wait for the GIL.
        with (
            contextlib.suppress(OSError, ValueError),
            open(self.library, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
        ):
            self.digest = hashlib.sha256(content).hexdigest()


def _key(own: Any, hasher: _Hasher) -> Any:
    """Run Triton's function with a placeholder for the library, and put the true digest in."""

    def open_all_but_library(path: str, *args: Any, **options: Any) -> Any:
        if os.path.samefile(path, hasher.library):
            return io.BytesIO(_PLACEHOLDER)
        return open(path, *args, **options)

    with contextlib.suppress(Exception):  # a fault that is Triton's shows again below
        function = own.__wrapped__
        namespace = {**function.__globals__, "open": open_all_but_library}
        draft = FunctionType(function.__code__, namespace)()
        before, after = draft.split(hashlib.sha256(_PLACEHOLDER).hexdigest())
        if hasher.owner == os.getpid():  # a forked child has no such thread
            hasher.join()
        if hasher.digest:
            return before + hasher.digest + after
    return own()
