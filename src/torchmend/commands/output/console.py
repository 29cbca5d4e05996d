"""The terminal: plain text that is legible in 80 columns, in any code page, and when piped."""

import io
import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from torchmend.model.text import printable

_MAX_WIDTH = 100


def prepare_streams() -> None:
    """A letter that the code page lacks must not end the program."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def show(lines: Iterable[str]) -> None:
    shown = [printable(line) for line in lines]
    _switch_to_utf_8_for("".join(shown))
    for line in shown:
        print(line)
    sys.stdout.flush()


def _switch_to_utf_8_for(text: str) -> None:
    """A path in a command must not turn into escapes, which would name another folder."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        try:
            text.encode(sys.stdout.encoding)
        except UnicodeEncodeError:
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


def show_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def show_result(as_json: bool, data: dict[str, Any], lines: Iterable[str]) -> None:
    show_json({"schema": 1, **data}) if as_json else show(lines)


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str) -> bool:
    """Ask for a yes. Without a terminal the answer is no."""
    if not can_ask():
        return False
    try:
        return input(f"{printable(question)} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Fill prose to the window. Paths and URLs are never broken, so that they can be copied."""
    # One short of the window: the legacy Windows console wraps a full line twice.
    width = max(40, min(shutil.get_terminal_size((80, 24)).columns, _MAX_WIDTH) - 1)
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def listed(heading: str, items: Sequence[str]) -> list[str]:
    lines = [line for item in items for line in wrap(item, "  - ")]
    return ["", heading, *lines] if lines else []


def columns(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]
