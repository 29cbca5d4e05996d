"""Shares a first run's analyses with a helper process on a second processor core.

The helper takes the jobs from the first on. We ask for them from the last on, and do whichever it
has not reached, so the two meet in the middle. If it fails, we merely do them all.
"""

import gc
import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar, cast

from torchmend.observe.site import Site
from torchmend.system.processes import own_python, usable_cores

if TYPE_CHECKING:
    from subprocess import Popen

T = TypeVar("T")
_TIMEOUT_S = 60
_GRACE_S = 2
# A real torch has a RECORD of over 1 MB. Without one, we are done before a helper has started.
_LARGE_RECORD_BYTES = 200_000
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from torchmend.observe.second_core import serve; serve()"
)


class SecondCore:
    def __init__(self, site: Site, *jobs: Callable[[Site], Any]) -> None:
        """The jobs must be importable by name, and depend on nothing but the site."""
        self._site, self._jobs = site, jobs
        self._results: list[Any] = []
        self._news = threading.Condition()
        self._working = False
        self._helper: tuple[Popen[bytes], threading.Thread] | None = None

    def __enter__(self) -> "SecondCore":
        return self

    def __exit__(self, *_: object) -> None:
        """It must be gone before anything is mended: Windows locks the files that it has open."""
        if self._helper:
            child, listener = self._helper
            child.kill()
            listener.join(_GRACE_S)

    def start(self) -> None:
        python = own_python()
        if python is None or usable_cores() < 2 or not _is_large(self._site):
            return
        import pickle
        from subprocess import DEVNULL, PIPE, Popen

        command = [*python, "-c", _START, json.dumps(sys.path, default=str)]
        try:
            child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        except (OSError, ValueError):
            return
        order = pickle.dumps((self._site, self._jobs))
        listener = threading.Thread(target=self._listen, args=(child, order), daemon=True)
        self._helper, self._working = (child, listener), True
        listener.start()

    def result(self, job: Callable[[Site], T]) -> T:
        position = self._jobs.index(job)
        with self._news:
            self._news.wait_for(
                lambda: len(self._results) != position or not self._working, _TIMEOUT_S
            )
        if position < len(self._results):
            result, seen = self._results[position]
            self._site.view.adopt(seen)
            return cast(T, result)
        return job(self._site)

    def _listen(self, child: "Popen[bytes]", order: bytes) -> None:
        import pickle

        assert child.stdin
        assert child.stdout
        # Unpickling what a dying process wrote can raise nearly anything.
        with suppress(Exception), child:
            child.stdin.write(order)
            child.stdin.close()
            for _ in self._jobs:
                result = pickle.load(child.stdout)
                with self._news:
                    self._results.append(result)
                    self._news.notify()
        with self._news:
            self._working = False
            self._news.notify()


def serve() -> None:
    """The helper's whole life."""
    import pickle

    gc.disable()
    site, jobs = pickle.loads(sys.stdin.buffer.read())
    for job in jobs:
        with site.view.watch() as watched:
            result = job(site)
        seen = {path: site.view.first_identity(path) for path in watched}
        sys.stdout.buffer.write(pickle.dumps((result, seen)))
        sys.stdout.buffer.flush()
    os._exit(0)  # freeing its objects one by one would take the core from the parent


def _is_large(site: Site) -> bool:
    torch = site.installed.get("torch")
    return torch is not None and site.record_size(torch) > _LARGE_RECORD_BYTES
