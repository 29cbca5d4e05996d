"""Undoes what terminals, loggers and web pages do to a message."""

import html
import re

from torchmend.model.text import printable

# Colour codes that lost their escape character on the way, or had it spelled out.
_BARE_COLOUR = re.compile(
    r"(?:\\x1b|\\033|\\u001b|\^\[|[\u2190\u241b\ufffd])?\[\d{1,3}(?:;\d{1,3}){0,5}m"
)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u00ab\u00bb", '"')
    | dict.fromkeys("\u00a0\u3000\t\u2502\u2503", " ")
    | dict.fromkeys("\u200b\ufeff", "")
    | {"\uff1a": ":", "\u2013": "-", "\u2026": "..."}
)
# onnxruntime logs in UTF-16, whose zero bytes a console shows as spaces.
_SPACED_OUT = re.compile(r"(?<!\S)(?:[A-Za-z] ){4}(?:[^\n] ){20,}")
_ENTITY = re.compile(r"&(?:#\d{2,3}|#x[\da-f]{2}|quot|apos|lt|gt|amp|nbsp);")
_TIME = r"\d\d:\d\d:\d\d(?:[.,:-]\d{1,9})?"
_PREFIXES = (
    r"[>|]",  # a quoted reply, an exception group, a table
    r"```\w*(?=\s|$)|</?(?:pre|code|details|summary|p|b|li)>|\[INFO\]",  # Markdown; logging
    rf"\[?\d{{4}}[-/]\d\d[-/]\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d)?\]?(?: -|:)?",
    rf"[IWEF]\d{{4}} {_TIME} \d+ [^\]\n]{{1,200}}\](?: \[\d+/[\d_]+\])?",  # glog, as in torch
    rf"(?:INFO|WARNING|ERROR|DEBUG) \d\d-\d\d {_TIME} \[?[\w./]+:\d+\]",  # vLLM
    rf"\[?{_TIME}\]?",
    r"\[(?:rank ?\d+|default\d+|\d+,\d+|stderr|stdout|\d+)\]:?(?:<std\w+>:)?",
    r"\([\w.]{1,40}(?: [\w=]{1,20})? pid=\d+[^)\n]{0,40}\)",  # Ray, vLLM
    r"#\d+ \d+\.\d+",  # docker build
    rf"(?:[A-Z][a-z]{{2}} [ \d]?\d {_TIME} )?[\w.-]{{1,64}} [\w.@-]{{1,64}}\[\d+\]:",  # journald
    r"(?<=[Z\d] )std(?:out|err) [FP](?= )",  # Kubernetes
    r"[\w.-]{1,60}[-_]\d+ +\||^[a-z][\w.-]{1,60} +\|(?= [^|\d][^|]*$| ?$)",  # docker compose
    r"\d{1,4}:(?= )",  # srun
    r"(?:\[ERROR\]|ERROR:)(?= +(?:Traceback|File \"|\w{1,40}Error:))",  # logging
    r"E(?=  )",  # pytest
)
_PREFIX = re.compile(rf"(?: *(?:{'|'.join(_PREFIXES)})){{1,6}}")
_WARNING_PREFIX = re.compile(r"\bW\d{4} |WARNING ")
_ARROW = re.compile(r"(?:-+>|\u2771) ?(\d{1,6})\b")
_NUMBERED = re.compile(r"\d{1,6}(?= |$)")
_MAX_SOURCE_CONTEXT = 12
_WRITTEN_BREAK = re.compile(r"\\r\\n|\\n(?=  |\\n|Traceback|[A-Z]\w{2,40}(?:Error|Exception))")
# Markdown takes the backslash before an underscore for an escape.
_EATEN_INIT = re.compile(r"(?<=[a-z\d])_init_\.py")
_EATEN_BACKSLASH = re.compile(
    r"(\\(?:torch(?:vision|audio)?|triton|xformers|numpy|pip))(?=_(?:inductor|dynamo|ops|C|core"
    r"|library|extension|cpp_lib|meta_registrations|tensor|utils|functorch|vendor|internal)\b)"
)
_RUN_ON = re.compile(r"(?<=\S) +(?=File \"[^\"\n]{1,400}\", line \d|Traceback \(most recent)")


def clean_lines(text: str) -> list[str]:
    text = _SPACED_OUT.sub(lambda run: run[0][::2], re.sub(r"\r+\n?", "\n", text))
    text = _BARE_COLOUR.sub("", printable(text)).translate(_TYPOGRAPHY)
    text = _ENTITY.sub(lambda entity: printable(html.unescape(entity[0])), text)
    text = _EATEN_BACKSLASH.sub(r"\1\\", _EATEN_INIT.sub(r"\\__init__.py", text))
    text = text.replace("<br>", "\n")
    lines = []
    for line in _WRITTEN_BREAK.sub("\n", text).split("\n"):
        lines.extend(_RUN_ON.sub("\n", " ".join(without_prefix(line).split())).split("\n"))
    _blank_unexecuted_source(lines)
    return lines


def without_prefix(line: str) -> str:
    prefix = _PREFIX.match(line)
    rest = line[prefix.end() if prefix else 0 :].strip()
    warns = prefix and rest and _WARNING_PREFIX.search(prefix[0])
    return f"WARNING {rest}" if warns else rest


def _blank_unexecuted_source(lines: list[str]) -> None:
    """IPython and rich print the code around a frame, with messages that were never raised."""
    for index, line in enumerate(lines):
        if arrow := _ARROW.match(line):
            for other in range(max(0, index - _MAX_SOURCE_CONTEXT), index + _MAX_SOURCE_CONTEXT):
                numbered = _NUMBERED.match(lines[other]) if other < len(lines) else None
                distance = (int(numbered[0]) - int(arrow[1])) if numbered else 0
                if distance * (other - index) > 0 and abs(distance) <= 2 * _MAX_SOURCE_CONTEXT:
                    lines[other] = ""
