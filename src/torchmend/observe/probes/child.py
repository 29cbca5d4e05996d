"""A child process of the examined Python that runs steps. A crash or a hang is a result."""

import json
import os
import queue
import signal
import subprocess
import tempfile
import threading
import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import resources
from pathlib import Path

from torchmend.knowledge.probes import offline_variables
from torchmend.model.errors import InputError
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import Status, StepResult
from torchmend.observe.compilers.search import activated_path
from torchmend.observe.probes.programs import plugin_result
from torchmend.observe.probes.steps import Step
from torchmend.system.processes import process_tree

_PACKAGE = "_torchmend_probe"
# An embedded Python does not put a script's folder on its path.
_START = f"""\
import os, sys
sys.path.insert(0, os.path.dirname(__file__))
import {_PACKAGE}
{_PACKAGE}.main(*sys.argv[1:])
"""
_KEPT_LINES, _KEPT_OUTPUT, _MAX_LINE = 20_000, 100_000, 20_000
_MAX_DETAIL = 300
_MAX_TIMEOUT_S = 86_400
_POLL_S, _EXIT_S = 0.1, 3
_WINDOWS_CRASHES = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC0000135: "a missing DLL",
    0xC0000139: "a DLL's missing entry point",
    0xC0000409: "an abort",
}


class Prober:
    """Runs steps in one process, so that torch is imported once, until it is stopped or dies."""

    def __init__(self, snapshot: Snapshot, folder: Path, timeout: float) -> None:
        self.timeout = timeout
        self.is_fresh = True  # no step has run in this process
        self.timed_out = False  # of the last step
        self._mark = os.urandom(8).hex()
        python = snapshot.interpreter
        isolated = (
            ["-s"] if python.application == "ComfyUI portable" or python.kind == "blender" else []
        )
        start = [str(folder / "start.py"), self._mark, str(timeout)]
        # Only Blender itself would put the user's folders on the path.
        start += snapshot.interpreter.search_path if snapshot.interpreter.kind == "blender" else ()
        self._python = [runnable_python(snapshot), *isolated, "-B", *start]
        path = activated_path(snapshot.interpreter, snapshot.platform, os.environ.get("PATH", ""))
        self._variables = {**os.environ, "PATH": os.pathsep.join(path)}
        self._variables["PYTHONDONTWRITEBYTECODE"] = "1"
        self._home = os.path.dirname(self._python[0])
        self._start_log = ""
        self._running = ExitStack()
        self._process: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        """Windows does not let a loaded file be replaced, so no process may outlast a run."""
        if self._process and self._process.stdin and not self.timed_out:
            with suppress(OSError, subprocess.TimeoutExpired):
                self._process.stdin.close()
                self._process.wait(_EXIT_S)
        self._running.close()
        self._process, self.is_fresh = None, True

    def run(self, step: Step, unset: Collection[str] = ()) -> StepResult | None:
        """None if the installed release has no such feature. `unset` needs a fresh process."""
        started = time.monotonic()
        output: deque[str] = deque(maxlen=_KEPT_LINES)
        self.timed_out = False
        if step.program and not step.function:
            return plugin_result(step, self._start_log)
        try:
            status, detail = self._answer(step, unset, output)
        except OSError as error:
            status, detail = "failed", f"Python did not start: {error}"
        if step.program:
            self._start_log = "".join(output)
            self.stop()
        if status is None:
            return None
        detail = " ".join(detail.split())
        detail = detail if len(detail) <= _MAX_DETAIL else detail[:_MAX_DETAIL] + "..."
        printed = "".join(output)[-_KEPT_OUTPUT:] if status == "failed" else ""
        seconds = round(time.monotonic() - started, 2)
        return StepResult(step.name, step.title, status, detail, seconds, printed)

    def _answer(
        self, step: Step, unset: Collection[str], output: deque[str]
    ) -> tuple[Status | None, str]:
        if step.runs_alone:
            self.stop()
        process = self._process or self._start(step.command, unset)
        self.is_fresh = False
        with suppress(OSError):  # it has died, which shows below
            assert process.stdin
            if step.command:
                process.stdin.close()
            else:
                process.stdin.write(json.dumps([step.function, step.arguments]).encode() + b"\n")
                process.stdin.flush()
        for line in self._lines(process):
            if line.startswith(self._mark):
                status, detail = json.loads(line[len(self._mark) :])
                return None if status == "absent" else status, detail
            output.append(line)
        code = process.poll()
        self.timed_out = code is None
        self.stop()
        if code is None:
            return "failed", f"it did not finish in {self.timeout:g} seconds"
        if step.command:
            last = next((line for line in reversed(output) if line.strip()), "")
            return ("failed", f"it ended with status {code}: {last}") if code else ("passed", "")
        return "failed", _ending(code)

    def _start(self, command: str, unset: Collection[str]) -> subprocess.Popen[bytes]:
        variables = {name: value for name, value in self._variables.items() if name not in unset}
        if command:
            variables["PATH"] = self._home + os.pathsep + variables["PATH"]
        else:
            variables |= offline_variables()
        self._process = self._running.enter_context(
            process_tree(
                command or self._python,
                shell=bool(command),
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        )
        self._printed: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        assert self._process.stdout
        arguments = os.dup(self._process.stdout.fileno()), self._printed
        threading.Thread(target=_forward, args=arguments, daemon=True).start()
        return self._process

    def _lines(self, process: subprocess.Popen[bytes]) -> Iterator[str]:
        """Until it ends or its time is up. A child of its own may keep the pipe open."""
        deadline = time.monotonic() + self.timeout
        while time.monotonic() < deadline:
            ended = process.poll() is not None
            try:
                yield self._printed.get(timeout=_POLL_S).decode("utf-8", "replace")
            except queue.Empty:
                if ended:
                    return


def _forward(pipe: int, lines: queue.SimpleQueue[bytes]) -> None:
    with suppress(OSError), open(pipe, "rb") as stream:
        while line := stream.readline(_MAX_LINE):
            lines.put(line)


def _ending(status: int) -> str:
    if -status in set(signal.Signals):
        return f"Python was killed by {signal.Signals(-status).name}"
    if status in _WINDOWS_CRASHES:
        return f"Python crashed with {_WINDOWS_CRASHES[status]} (0x{status:08X})"
    return f"Python ended early, with status {status}"


@contextmanager
def open_prober(snapshot: Snapshot, timeout: float) -> Iterator[Prober]:
    if not 0 < timeout <= _MAX_TIMEOUT_S:
        raise InputError(f"The time limit must be above 0 and at most {_MAX_TIMEOUT_S} seconds.")
    with tempfile.TemporaryDirectory(prefix="torchmend-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / _PACKAGE).mkdir()
        for source in resources.files("torchmend.injected.probe").iterdir():
            if source.name.endswith(".py"):
                (folder / _PACKAGE / source.name).write_bytes(source.read_bytes())
        (folder / "start.py").write_text(_START)
        prober = Prober(snapshot, folder, timeout)
        try:
            yield prober
        finally:
            prober.stop()


def runnable_python(snapshot: Snapshot) -> str:
    if snapshot.foreign:
        raise InputError("This environment belongs to another system; run torchmend there.")
    if not snapshot.interpreter.executable:
        raise InputError("This environment has no Python program to start.")
    return snapshot.interpreter.executable
