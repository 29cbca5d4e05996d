"""What a start-up log says of each plug-in, and which of its lines belong to a failure."""

import re
from collections.abc import Iterator

from torchmend.knowledge.signatures import PluginLine, plugin_lines
from torchmend.model.record import record
from torchmend.observe.text.log import Log
from torchmend.observe.text.tracebacks import Traceback

_FOLDER = re.compile(
    r"((?:.*[\\/])?(?:custom_nodes|extensions(?:-builtin)?|addons|plugins)[\\/]+"
    r"(?:user_default[\\/]+)?[^\\/]+)"
)
_MAX_LINE = 2000
_MESSAGE_LINES = 40  # between an exception's first line and the report that repeats it
_HEADING_LINES = 3  # between a report and the traceback under it


@record
class LoggedPlugin:
    name: str
    path: str
    failed: bool
    lines: range  # the report of the failure, with its traceback


def plugins_in(log: Log) -> list[LoggedPlugin]:
    """Each plug-in once. Of several starts the last counts; of its reports the fullest."""
    found: dict[str, LoggedPlugin] = {}
    for plugin, is_summary in _reports(log):
        earlier = found.get(plugin.name)
        if not (earlier and earlier.failed and plugin.failed and is_summary):
            found[plugin.name] = plugin
    return list(found.values())


def reported_lines(log: Log) -> set[int]:
    """The lines of all the reports, also of those that a later start has made obsolete."""
    return {line for plugin, _ in _reports(log) for line in plugin.lines}


def plugin_folder(path: str) -> str | None:
    found = None if "-packages" in path else _FOLDER.match(path)
    return found[1] if found else None


def name_of(path: str) -> str:
    return re.split(r"[\\/]", path.rstrip("\\/"))[-1]


def _reports(log: Log) -> Iterator[tuple[LoggedPlugin, bool]]:
    forms = [(re.compile(row.pattern), row) for row in plugin_lines() if row.word in log.whole.text]
    free = 0  # the first line that belongs to no earlier report
    too_early = False  # prestartup scripts are listed in the same form, before any node loads
    for index, line in enumerate(log.lines if forms else ()):
        if "times for custom nodes" in line:
            too_early = "Prestartup" in line
        for pattern, row in forms:
            if too_early and not row.failed:
                continue
            if row.word in line and (found := pattern.search(line[:_MAX_LINE])):
                plugin = _plugin(log, row, found["path"], range(index, index + 1), free)
                yield plugin, row.traceback == "summary"
                free = plugin.lines.stop
                break


def _plugin(log: Log, row: PluginLine, path: str, lines: range, free: int) -> LoggedPlugin:
    chain = _tracebacks_of(log, row, lines.start, free)
    if chain:
        lines = range(
            min(lines.start, chain[0].first_line), max(lines.stop, chain[-1].last_line + 1)
        )
    if chain and row.traceback == "above":
        lines = range(lines.start, _end_of_repetition(log, chain[-1], lines.stop))
    # A web UI names only the script; its frames show the folder.
    frames = (frame.path for each in chain for frame in each.frames if frame.path.endswith(path))
    folder = next(filter(None, map(plugin_folder, (path, *frames))), path)
    return LoggedPlugin(name_of(folder), folder, row.failed, lines)


def _tracebacks_of(log: Log, row: PluginLine, line: int, free: int) -> list[Traceback]:
    """The linked tracebacks next to a report."""
    if row.traceback == "below":
        near = [t for t in log.tracebacks if line < t.first_line <= line + _HEADING_LINES][:1]
    elif row.traceback == "above":
        above = [
            t for t in log.tracebacks if max(free, line - _MESSAGE_LINES) <= t.last_line < line
        ]
        # The report repeats the message; another plug-in may have printed a traceback of its own.
        said = log.lines[line].partition(row.word)[2].strip(": ")[:30]
        near = [t for t in above if t.message.startswith(said) or t.last_line >= line - 2]
        near = [t for t in near if t.frames][-1:] or near[-1:]
    else:
        return []
    return [t for t in log.tracebacks if near and t.chain == near[0].chain and t.first_line >= free]


def _end_of_repetition(log: Log, traceback: Traceback, stop: int) -> int:
    """A message of several lines is repeated whole after the report's first words."""
    message = set(log.lines[traceback.last_line : stop])
    while stop < len(log.lines) and log.lines[stop] in message and "File " not in log.lines[stop]:
        stop += 1
    return stop
