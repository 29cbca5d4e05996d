"""`torchmend menu`: the main commands by number, for people who started us with a double click."""

import argparse
import glob
import os
from collections.abc import Callable

from torchmend.commands import options
from torchmend.commands.main import main, reporting_errors
from torchmend.commands.output.console import show, wrap
from torchmend.commands.report import report
from torchmend.knowledge.applications import log_patterns
from torchmend.model.errors import TorchmendError
from torchmend.observe.environment.locate import locate

_REPORT_NAME = "torchmend-report.md"
_FAREWELL = (
    "After a change, close ComfyUI's black window and start ComfyUI again.",
    "To switch SageAttention on, open the file that you start ComfyUI with (such as "
    "run_nvidia_gpu.bat) in Notepad, and add --use-sage-attention to the end of the line that has "
    "main.py in it. ComfyUI then prints 'Using sage attention' as it starts.",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add(parser, "--python")


def run(arguments: argparse.Namespace) -> int:
    python = locate(arguments.python).executable

    def command(*words: str) -> int:
        return main([*words, "--python", python])

    choices: list[tuple[str, Callable[[], int]]] = [
        ("Mend what is wrong", lambda: command("fix")),
        ("Install Triton and SageAttention", lambda: command("install", "triton", "sageattention")),
        ("Explain ComfyUI's last log", lambda: command("explain", _last_log(python))),
        ("Save a report to show to others", lambda: _save_report(python)),
        ("Undo the last change", lambda: command("undo")),
        ("Check again", lambda: command("check")),
    ]
    status = command("check")
    while (number := _choose([label for label, _ in choices])) is not None:
        status = reporting_errors(choices[number][1])
    for paragraph in _FAREWELL:
        show(["", *wrap(paragraph)])
    return status


def _choose(labels: list[str]) -> int | None:
    numbers = [str(number) for number in range(1, len(labels) + 1)]
    show(["", "What now? Close ComfyUI before you change anything."])
    show(f"  {number}  {label}" for number, label in zip(numbers, labels, strict=True))
    while True:
        try:
            answer = input("Type a number and press Enter, or just Enter to leave: ").strip()
        except EOFError:
            return None
        if answer.lower() in ("", "q"):
            return None
        if answer in numbers:
            show([""])
            return numbers.index(answer)


def _last_log(python: str) -> str:
    folder = glob.escape(os.path.dirname(python))
    logs = [
        os.path.normpath(path)
        for pattern in log_patterns()
        for path in glob.glob(os.path.join(folder, pattern))
    ]
    if not logs:
        raise TorchmendError(
            "ComfyUI has written no log here (ComfyUI-Manager makes it write one). Copy the error "
            "from ComfyUI's window into a text file, and drag that file onto torchmend.bat."
        )
    return max(logs, key=os.path.getmtime)


def _save_report(python: str) -> int:
    text = report(python)
    with open(_REPORT_NAME, "w", encoding="utf-8") as stream:
        stream.write(text)
    show(
        [f"Saved: {os.path.abspath(_REPORT_NAME)}", "User names and passwords are left out of it."]
    )
    return 0
