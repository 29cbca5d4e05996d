"""Shares a first run's analyses with a helper process on a second processor core.

The helper takes the jobs from the first on. We ask for them from the last on, and do whichever it
has not reached or has failed at. A thread pool feeds it, because the workers of a process pool
would run the caller's script again, and the .pth files of the environment that we examine.
"""

import gc
import json
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pickle import dumps, load
from typing import IO, TYPE_CHECKING, Any, TypeVar, cast

from torchmend.observe.site import Site
from torchmend.system.processes import own_python, usable_cores

if TYPE_CHECKING:
    from concurrent.futures import Future
    from subprocess import Popen

T = TypeVar("T")
_TIMEOUT_S = 60
# A real torch has a RECORD of over 1 MB. Without one, we are done before a helper has started.
_LARGE_RECORD_BYTES = 200_000
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from torchmend.observe.second_core import serve; serve()"
)


class SecondCore(ExitStack):
    """Leave it before anything is mended: Windows locks the files that the helper has open."""

    def __init__(self, site: Site, *jobs: Callable[[Site], Any]) -> None:
        """The jobs must be importable by name, and depend on nothing but the site."""
        super().__init__()
        self._site, self._jobs = site, jobs
        self._futures: dict[Callable[[Site], Any], Future[Any]] = {}

    def start(self) -> None:
        python, site = own_python(), self._site
        if python is None or usable_cores() < 2 or not _is_large(site):
            return
        from concurrent.futures import ThreadPoolExecutor
        from subprocess import DEVNULL, PIPE, Popen

        with suppress(OSError, ValueError):
            command = [*python, "-c", _START, json.dumps(sys.path, default=str)]
            self.enter_context(suppress(OSError))  # from closing the pipe to a dead helper
            child = self.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL))
            pool = self.enter_context(ThreadPoolExecutor(1))
            self.callback(child.kill)
            self._futures = {
                job: pool.submit(_ask, child, dumps((site, job))) for job in self._jobs
            }

    def result(self, job: Callable[[Site], T]) -> T:
        future = self._futures.get(job)
        if future and not future.cancel():
            # Unpickling what a dying process wrote can raise nearly anything.
            with suppress(Exception):
                result, seen = future.result(_TIMEOUT_S)
                self._site.view.adopt(seen)
                return cast(T, result)
        return job(self._site)


def _ask(child: "Popen[bytes]", order: bytes) -> Any:
    stdin, stdout = cast(IO[bytes], child.stdin), cast(IO[bytes], child.stdout)
    stdin.write(order)
    stdin.flush()
    return load(stdout)


def serve() -> None:
    """The helper's whole life. It is killed, or finds its input closed."""
    gc.disable()
    while True:
        site, job = load(sys.stdin.buffer)
        with site.view.watch() as watched:
            result = job(site)
        sys.stdout.buffer.write(dumps((result, {p: site.view.first_identity(p) for p in watched})))
        sys.stdout.buffer.flush()


def _is_large(site: Site) -> bool:
    torch = site.installed.get("torch")
    return torch is not None and site.record_size(torch) > _LARGE_RECORD_BYTES
