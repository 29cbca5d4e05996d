"""Child processes that cannot hang us."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from torchmend.model.record import record
from torchmend.system import log

_GRACE_S = 0.5


@record
class Completed:
    status: int | None  # None if it did not start or did not end
    output: str  # standard output and standard error together, or why it did not start
    timed_out: bool = False


def own_python() -> list[str] | None:
    """The command for a child on our own interpreter that reads no site-packages or .pth file."""
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    return [sys.executable, "-I", "-S", *(["-B"] if sys.dont_write_bytecode else [])]


def usable_cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


def run_bounded(
    argv: Sequence[str], timeout: float, env: Mapping[str, str] | None = None
) -> Completed:
    """Run a short program. One that is stuck in the kernel is left behind, not waited for."""
    import subprocess

    log.debug("running %s", argv)
    try:
        child = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=None if env is None else {**os.environ, **env},
        )
    except (OSError, ValueError) as error:
        return Completed(None, str(error))
    try:
        output, _ = child.communicate(timeout=timeout)
    except subprocess.TimeoutExpired as expired:
        child.kill()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_S)
        return Completed(None, (expired.output or b"").decode("utf-8", "replace"), timed_out=True)
    return Completed(child.returncode, output.decode("utf-8", "replace"))
