"""Hands the terminal over to another program."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence

from torchmend.model.errors import InputError
from torchmend.model.quoting import command_line
from torchmend.system import log


def hand_over(command: Sequence[str], environ: Mapping[str, str]) -> int:
    """Run it as if it had been started directly: its exit status and Ctrl-C are its own."""
    program = shutil.which(command[0], path=environ.get("PATH"))
    if program is None and os.path.isfile(command[0] + ".exe"):
        program = command[0] + ".exe"
    if program is None:
        fault = "is not a program" if os.path.exists(command[0]) else "was not found"
        raise InputError(f"{command[0]} {fault}.")
    log.debug("running %s", [program, *command[1:]])
    sys.stdout.flush()
    if sys.platform == "win32":
        return _wait_for([program, *command[1:]], environ)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    return os.execve(program, [program, *command[1:]], environ)


def _wait_for(command: list[str], environ: Mapping[str, str]) -> int:
    line: str | list[str] = command
    if command[0].lower().endswith((".bat", ".cmd")):  # cmd reads these arguments, by its own rules
        line = f'cmd /d /s /c "{command_line(command, "cmd")}"'
    # The console sends Ctrl-C to the child as well, which decides what it means.
    for name in ("SIGINT", "SIGBREAK"):
        signal.signal(getattr(signal, name), lambda *_: None)
    status = subprocess.call(line, env=environ)
    return status - (1 << 32) if status >= 1 << 31 else status  # `sys.exit` takes a signed number
