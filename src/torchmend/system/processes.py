"""Child processes that cannot hang us."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from torchmend.model.record import record
from torchmend.system import log

if TYPE_CHECKING:
    from subprocess import Popen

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

    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        with process_tree(argv, env={**os.environ, **(env or {})}, **streams) as child:
            output, _ = child.communicate(timeout=timeout)
    except (OSError, ValueError) as error:
        return Completed(None, str(error))
    except subprocess.TimeoutExpired as expired:
        return Completed(None, (expired.output or b"").decode("utf-8", "replace"), timed_out=True)
    return Completed(child.returncode, output.decode("utf-8", "replace"))


@contextmanager
def process_tree(argv: Sequence[str], **options: Any) -> Iterator["Popen[Any]"]:
    """Start a program that ends, with all that it starts, when the block does or we are killed.

    `options` are those of `Popen`. The program has no input unless they give it one.
    """
    import subprocess

    log.debug("running %s", argv)
    child = subprocess.Popen(argv, **{"stdin": subprocess.DEVNULL, **options, **_APART})
    try:
        with _ending_descendants(child):
            yield child
    finally:
        child.kill()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_S)
        # On Windows a thread of `communicate` may still be reading, and closes them itself.
        for pipe in () if sys.platform == "win32" else (child.stdin, child.stdout, child.stderr):
            with suppress(OSError):
                pipe.close() if pipe else None


if sys.platform == "win32":
    _APART: dict[str, Any] = {
        "creationflags": 0x4
    }  # CREATE_SUSPENDED: it must start nothing outside the job

    @contextmanager
    def _ending_descendants(child: "Popen[Any]") -> Iterator[None]:
        """Windows ends a job's processes when its last handle closes, as it does if we die."""
        import ctypes
        from ctypes.wintypes import HANDLE

        kernel, process = ctypes.WinDLL("kernel32"), HANDLE(child._handle)  # type: ignore[attr-defined]
        kernel.CreateJobObjectW.restype = HANDLE
        job = HANDLE(kernel.CreateJobObjectW(None, None))
        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION (class 9), whose fifth word holds the flags.
        limits = (ctypes.c_uint32 * (36 if sys.maxsize > 2**32 else 28))()
        limits[4] = 0x2000  # JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        try:
            kernel.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
            kernel.AssignProcessToJobObject(job, process)
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
            yield
        finally:
            kernel.CloseHandle(job)

else:
    _APART: dict[str, Any] = {"start_new_session": True}
    # SIGTERM first, which lets ninja end its jobs: each has a process group of its own.
    _GUARD = f'read _; kill -15 "-$0" || exit; sleep {_GRACE_S}; kill -9 "-$0"'

    @contextmanager
    def _ending_descendants(child: "Popen[Any]") -> Iterator[None]:
        """A shell ends the child's process group at a line of input, or at its end if we die."""
        from subprocess import DEVNULL, PIPE, Popen

        with Popen(
            ["/bin/sh", "-c", _GUARD, str(child.pid)],
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        ) as guard:
            try:
                yield
            finally:
                guard.communicate(b"\n")  # a forked copy of us may hold its input open
