"""Time and peak memory of a command, for the benchmarks. Linux only."""

import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lab import tools
from lab.environment import inherited_variables


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory of the largest process
    status: int
    output: str  # stdout, then stderr


def measure(
    command: Sequence[str | Path],
    env: Mapping[str, str] | None = None,
    *,
    runs: int = 1,
    before: Callable[[], object] | None = None,
) -> Measurement:
    """The run with the median time. `env` adds variables; `before` prepares each run, untimed."""
    found = []
    for _ in range(runs):
        if before:
            before()
        found.append(_run_once(command, {**inherited_variables(), **(env or {})}))
    return median(found)


def median(runs: Sequence[Measurement]) -> Measurement:
    return sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]


def megabytes_together(command: Sequence[str | Path], env: Mapping[str, str]) -> float:
    """The peaks of a command and its children, added up. The watching would disturb a timing."""
    peaks: dict[str, int] = {}
    variables = {**inherited_variables(), **env}
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL) as started:
        while started.poll() is None:
            peaks.update(_peak_kilobytes(str(started.pid)))
            time.sleep(0.002)
    return sum(peaks.values()) / 1024


def _peak_kilobytes(process: str) -> Iterator[tuple[str, int]]:
    with suppress(OSError):  # it has just ended
        if peak := re.search(r"VmHWM:\s*(\d+)", Path("/proc", process, "status").read_text()):
            yield process, int(peak[1])
        for children in Path("/proc", process, "task").glob("*/children"):
            for child in children.read_text().split():
                yield from _peak_kilobytes(child)


def machine() -> str:
    """The hardware, as it is stated under a table."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    processor = next(names, platform.machine())
    return f"{processor}, {os.cpu_count()} cores, Linux, Python {platform.python_version()}"


def _run_once(command: Sequence[str | Path], env: Mapping[str, str]) -> Measurement:
    # A child of ours would start with our own peak memory as its peak; one of GNU time does not.
    with tempfile.TemporaryDirectory() as folder:
        usage = Path(folder, "usage")
        timed = [tools.require("time"), "-q", "-o", usage, "-f", "%U %S %M", *command]
        start = time.perf_counter()
        done = subprocess.run(timed, env=env, cwd=folder, input=b"", capture_output=True)
        seconds = time.perf_counter() - start
        user, system, kilobytes = map(float, usage.read_text().split())
    text = (done.stdout + done.stderr).decode(errors="replace")
    return Measurement(seconds, user + system, kilobytes / 1024, done.returncode, text)
