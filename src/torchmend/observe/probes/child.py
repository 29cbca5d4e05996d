"""Runs one step in a child process of the examined Python. A crash or a hang is a result."""

import json
import os
import signal
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path

from torchmend.model.errors import InputError
from torchmend.model.snapshot import Snapshot
from torchmend.model.verification import Status, StepResult
from torchmend.observe.compilers.search import activated_path
from torchmend.observe.probes.steps import Step
from torchmend.system.processes import Completed, run_bounded

_PACKAGE = "_torchmend_probe"
# An embedded Python does not put a script's folder on its path.
_START = f"""\
import os, sys
sys.path.insert(0, os.path.dirname(__file__))
import {_PACKAGE}
{_PACKAGE}.main(sys.argv.pop())
"""
_KEPT_OUTPUT = 100_000
_MAX_DETAIL = 300
_WINDOWS_CRASHES = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC0000135: "a missing DLL",
    0xC0000139: "a DLL's missing entry point",
    0xC0000409: "an abort",
}


class Prober:
    def __init__(self, snapshot: Snapshot, folder: Path, timeout: float) -> None:
        self._folder = folder
        self._timeout = timeout
        self._command = [*_python(snapshot, folder), str(folder / "start.py")]
        path = activated_path(snapshot.interpreter, snapshot.platform, os.environ.get("PATH", ""))
        self._variables = {"PATH": os.pathsep.join(path)}
        if "-B" not in self._command:
            self._variables |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}

    def run(self, step: Step, unset: Sequence[str] = ()) -> StepResult:
        scratch = Path(tempfile.mkdtemp(dir=self._folder))
        answer, request = scratch / "answer.json", scratch / "request.json"
        fields = {"function": step.function, "arguments": step.arguments, "unset": list(unset)}
        request.write_text(json.dumps({**fields, "answer": str(answer), "timeout": self._timeout}))
        started = time.monotonic()
        completed = run_bounded([*self._command, str(request)], self._timeout, self._variables)
        seconds = round(time.monotonic() - started, 2)
        status, detail = _read_answer(answer) or ("failed", self._ending(completed))
        output = completed.output[-_KEPT_OUTPUT:] if status == "failed" else ""
        return StepResult(step.name, step.title, status, detail, seconds, output)

    def _ending(self, completed: Completed) -> str:
        status = completed.status
        if completed.timed_out:
            return f"it did not finish in {self._timeout:g} seconds"
        if status is None:
            return f"Python did not start: {completed.output}"
        if -status in set(signal.Signals):
            return f"Python was killed by {signal.Signals(-status).name}"
        if status in _WINDOWS_CRASHES:
            return f"Python crashed with {_WINDOWS_CRASHES[status]} (0x{status:08X})"
        return f"Python ended early, with status {status}"


@contextmanager
def open_prober(snapshot: Snapshot, timeout: float) -> Iterator[Prober]:
    with tempfile.TemporaryDirectory(prefix="torchmend-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / _PACKAGE).mkdir()
        for source in resources.files("torchmend.injected.probe").iterdir():
            if source.name.endswith(".py"):
                (folder / _PACKAGE / source.name).write_bytes(source.read_bytes())
        (folder / "start.py").write_text(_START)
        yield Prober(snapshot, folder, timeout)


def runnable_python(snapshot: Snapshot) -> str:
    if snapshot.foreign:
        raise InputError("This environment belongs to another system; run torchmend there.")
    if not snapshot.interpreter.executable:
        raise InputError("This environment has no Python program to start.")
    return snapshot.interpreter.executable


def _python(snapshot: Snapshot, folder: Path) -> list[str]:
    """The interpreter, told to leave no bytecode in its environment."""
    command = [runnable_python(snapshot)]
    if snapshot.interpreter.application == "ComfyUI portable":
        command.append("-s")  # as its own start scripts do
    torch = snapshot.installed.get("torch")
    # uv compiles nothing when it installs; without a cache every step would compile torch anew.
    # Only an installer compiles this folder, which ordinary use never imports.
    if torch and not Path(torch.location or "", "torch/utils/benchmark/__pycache__").is_dir():
        return [*command, "-X", f"pycache_prefix={folder}"]
    return [*command, "-B"]


def _read_answer(path: Path) -> tuple[Status, str] | None:
    try:
        answer = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    detail = " ".join(answer["detail"].split())
    return answer["status"], detail if len(detail) <= _MAX_DETAIL else detail[:_MAX_DETAIL] + "..."
