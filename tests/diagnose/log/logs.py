"""The example logs, and what pasting does to them."""

import re
import textwrap
from pathlib import Path

from torchmend.commands.explain import explain

LINUX = "/home/u/venv/lib/python3.11/site-packages"
WINDOWS = r"C:\app\python_embeded\Lib\site-packages"


def written_out(log):
    return textwrap.dedent(log).replace("{L}", LINUX).replace("{W}", WINDOWS)


def examples():
    text = Path(__file__).with_name("examples.txt").read_text(encoding="utf-8")
    parts = re.split(r"^== (.+)\n", text, flags=re.MULTILINE)[1:]
    return [(name, written_out(log)) for name, log in zip(parts[::2], parts[1::2], strict=True)]


def codes(log, **facts):
    return [finding.code for finding in explain(written_out(log), **facts).findings]


def first(log, **facts):
    return explain(written_out(log), **facts).findings[0]


def _each_line(template):
    return lambda log: "\n".join(template.replace("@", line) for line in log.split("\n"))


def _wrapped(log):
    lines = log.split("\n")
    return "\n".join(
        line if line.lstrip().startswith("File") else textwrap.fill(line, 70, **_WHOLE_WORDS)
        for line in lines
    )


def _as_markdown_shows_it(log):
    log = re.sub(r"\\(?=[_.])", "", log.replace("\\__init__", "_init_")).replace("<module>", "")
    return re.sub(r"(?m)^ +", "", re.sub(r"__(\w+?)__", r"\1", log))


_WHOLE_WORDS = {"break_long_words": False, "break_on_hyphens": False}
PASTINGS = {
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "colours": _each_line("\x1b[1;31m@\x1b[0m"),
    "colours without their escape": _each_line("[31m@[0m"),
    "timestamps": _each_line("2025-03-01T10:11:12.123456 - @"),
    "level": _each_line("[ERROR] @"),
    "rank": _each_line("[rank0]: @"),
    "vllm": _each_line("(EngineCore_0 pid=81) ERROR 03-01 10:11:12 [core.py:700] @"),
    "glog": _each_line("E0301 10:11:12.123000 77 torch/run.py:71] [0/3] @"),
    "docker": _each_line("#12 3.456 @"),
    "quoted": _each_line("> @"),
    "box": _each_line("│ @ │"),
    "fenced": lambda log: f"It fails with\n```\n{log}```\nPlease help",
    "curly quotes": lambda log: re.sub(r"'([^'\n]*)'", "\u2018\\1\u2019", log),
    "entities": lambda log: log.replace("<", "&lt;").replace(">", "&gt;").replace("'", "&#39;"),
    "wrapped": _wrapped,
    "markdown": _as_markdown_shows_it,
}
