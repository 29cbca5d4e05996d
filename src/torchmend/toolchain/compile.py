"""Runs the project's own build, without isolation, and keeps its log."""

import re
import shutil
import subprocess
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from pyproject_hooks import BuildBackendHookCaller

from torchmend.diagnose.log.engine import explain_text
from torchmend.model.finding import Finding
from torchmend.model.record import record
from torchmend.model.text import decode
from torchmend.system.memo import cache_folder
from torchmend.system.processes import process_tree
from torchmend.toolchain.build_setup import BuildSetup

Listener = Callable[[str], None]
_MILESTONES = (
    (re.compile(r"^\[(\d+)/(\d+)\] "), "compiled {} of {} files"),
    (re.compile(r"^building '([\w.]+)' extension"), "building {}"),
    (re.compile(r"^creating '.*?([^/\\]+\.whl)'"), "packing {}"),
)
_SHOWN_LINES = 15
_MAX_SHOWN_WIDTH = 300


@record
class Built:
    log: Path
    wheel: Path | None = None  # None if the build failed
    findings: tuple[Finding, ...] = ()
    last_lines: tuple[str, ...] = ()  # of a failed build; its errors, if it names any


def build_wheel(build: BuildSetup, scratch: Path, on_progress: Listener) -> Built:
    source = build.source
    folder = Path(cache_folder(), "builds", f"{source.name}-{time.strftime('%Y%m%d-%H%M%S')}")
    folder.mkdir(parents=True, exist_ok=True)
    log = folder.absolute() / "build.log"
    on_progress(f"the log is {log}")
    environ = _environment(build, scratch)
    with open(log, "wb") as stream, warnings.catch_warnings():
        # The build's warnings come back as Python warnings here; they belong in the log.
        warnings.showwarning = lambda message, *_, **__: _note(stream, f"warning: {message}")

        def runner(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            _run_logged(cmd, cwd, {**environ, **(extra_environ or {})}, stream, on_progress)

        python = build.snapshot.interpreter.executable
        try:
            hooks = BuildBackendHookCaller(
                str(source.folder), source.backend, source.backend_path, runner, python
            )
            name = hooks.build_wheel(str(scratch))
            return Built(log, Path(shutil.move(scratch / name, log.with_name(name))))
        except subprocess.CalledProcessError:
            pass
        except Exception as error:  # the backend is missing, or answered nonsense
            _note(stream, f"{getattr(error, 'traceback', '')}\nerror: {error!r}")
    return _failure(log, build)


def _note(log: BinaryIO, text: str) -> None:
    log.write(f"{text}\n".encode(errors="replace"))


def _environment(build: BuildSetup, scratch: Path) -> dict[str, str]:
    # Objects left in the project's `build` folder may be of another torch, and would be reused.
    config = scratch / "setuptools.cfg"
    base = str(scratch / "b").replace("%", "%%")
    config.write_text(f"[build]\nbuild_base = {base}\n", encoding="utf-8")
    own = {
        "DIST_EXTRA_CONFIG": str(config),
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    return {**own, **build.variables.applied_to(build.environ)}


def _run_logged(
    command: Sequence[str],
    cwd: str | None,
    environ: Mapping[str, str],
    log: BinaryIO,
    on_progress: Listener,
) -> None:
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with process_tree(command, cwd=cwd, env=environ, **streams) as child:
        for line in child.stdout or ():
            log.write(line)
            log.flush()
            for pattern, message in _MILESTONES:
                if match := pattern.match(line.decode("utf-8", "replace")):
                    on_progress(message.format(*match.groups()))
        if child.wait():
            raise subprocess.CalledProcessError(child.returncode, command)


def _failure(log: Path, build: BuildSetup) -> Built:
    text = decode(log.read_bytes()) or ""
    lines = [line[:_MAX_SHOWN_WIDTH] for line in text.splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"\b(error|fatal)\b ?(C\d+|LNK\d+)?\s*:", line)]
    findings = explain_text(text, build.snapshot).findings
    return Built(log, None, findings, tuple(errors[:_SHOWN_LINES] or lines[-_SHOWN_LINES:]))
