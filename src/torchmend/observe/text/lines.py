"""Strips what mail, Markdown and loggers wrap around the lines of a report."""

import re

from torchmend.model.text import printable

_WRAPPING = re.compile(
    r"(?:\s*(?:>|```\w*(?=\s|$)|`+|</?\w+>|[-*+](?= )|\[INFO\]"
    r"|\[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?Z?\]?(?: -)?)){1,8}"
)
_LOOK_ALIKES = str.maketrans(
    {"\u00a0": " ", "\u3000": " ", "\uff1a": ":", "\ufeff": "", "\u200b": ""}
)


def clean_lines(text: str) -> list[str]:
    lines = printable(re.sub(r"\r+\n?", "\n", text)).translate(_LOOK_ALIKES).split("\n")
    return [_unwrapped(line) for line in lines]


def _unwrapped(line: str) -> str:
    line = line.strip()
    wrapping = _WRAPPING.match(line)
    return line[wrapping.end() if wrapping else 0 :].strip().rstrip("`")
