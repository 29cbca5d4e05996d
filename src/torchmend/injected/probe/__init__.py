"""Runs one step of `verify` inside the examined Python.

The package is copied to a temporary folder and started from there: it uses relative imports only,
and runs on Python 3.9. The answer goes to a file, because libraries print what they like.
"""

from __future__ import annotations

import faulthandler
import importlib
import io
import json
import os
import subprocess
import sys
import traceback


class Skip(Exception):
    """The step cannot run here, which says nothing against the environment."""


def main(request_path: str) -> None:
    with open(request_path, encoding="utf-8") as stream:
        request = json.load(stream)
    _prepare(request["timeout"])
    for name in request["unset"]:
        os.environ.pop(name, None)
    module, _, function = request["function"].rpartition(".")
    step = getattr(importlib.import_module(f"{__name__}.{module}"), function)
    try:
        status, detail = "passed", step(*request["arguments"])
    except Skip as reason:
        status, detail = "skipped", str(reason)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        status, detail = "failed", _describe(error)
    with open(request["answer"], "w", encoding="utf-8") as stream:
        json.dump({"status": status, "detail": detail}, stream)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # an imported module's threads must not keep the step open


def _describe(error: BaseException) -> str:
    if isinstance(error, subprocess.CalledProcessError) and not isinstance(error.cmd, str):
        return f"{error.cmd[0]} ended with status {error.returncode}"
    return f"{type(error).__name__}: {error}"


def _prepare(timeout: float) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    faulthandler.enable()
    faulthandler.dump_traceback_later(timeout * 0.9)  # shows where a step hangs
    if sys.platform == "win32":
        import ctypes

        no_dialogs = 0x8003  # a crash or a missing DLL would wait for a click
        ctypes.windll.kernel32.SetErrorMode(no_dialogs)
