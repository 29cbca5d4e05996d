"""A log after cleaning and parsing."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Collection
from functools import cached_property

from torchmend.knowledge.signatures import markers
from torchmend.model.secrets import without_secrets
from torchmend.observe.text.cleaning import clean_lines
from torchmend.observe.text.phrases import SearchText, phrase
from torchmend.observe.text.tracebacks import Traceback, parse_tracebacks

_WARNING = re.compile(r"(?:Warning\b|\bWARN(?:ING)?\b|\bwarning\b|\bwarn\()(?<!NCCL WARN)")
_FAILURE = re.compile(r"error|fatal|fail|killed|exception|cannot|no such|denied", re.IGNORECASE)
# Triton and others print all of os.environ when a child process fails.
_VARIABLE = re.compile(r"""(['"][A-Z][A-Z0-9_]{2,60}['"]: ?['"])[^'"]{1,2000}""")
_STARTS_ANEW = ("File ", "Traceback ", "!!! ", "*** ")
_MESSAGE_LINES = 8  # how far below its first line the message of an exception may reach
_WRAPPED_LINES = 2
_NEAR_LINES = 12
_MAX_REACH = 600  # characters; it bounds the work where a whole log is on one line
_MAX_NEAR = 12_000
_QUOTE_BEFORE, _QUOTE_LENGTH = 140, 320


class Log:
    def __init__(self, text: str) -> None:
        self.lines = clean_lines(text)
        self.whole = _without_boilerplate("\n".join(self.lines))
        self.tracebacks = list(parse_tracebacks(self.lines))
        self._starts = [0, *itertools.accumulate(len(line) + 1 for line in self.lines)]
        self._first_lines = [traceback.first_line for traceback in self.tracebacks]

    def without(self, lines: Collection[int]) -> "Log":
        kept = ("" if index in lines else line for index, line in enumerate(self.lines))
        return Log("\n".join(kept)) if lines else self

    @property
    def has_started(self) -> bool:
        return bool(self._positions("started"))

    @property
    def ends_in_a_failure(self) -> bool:
        """Whether an exception or a crash comes after the last sign that the program is up."""
        return self._last_failure > max(self._positions("started"), default=-1)

    def line_at(self, position: int) -> int:
        return bisect_right(self._starts, position) - 1

    def line_of(self, position: int) -> str:
        return self.lines[self.line_at(position)]

    def position_of(self, line: int) -> int:
        return self._starts[max(0, min(line, len(self.lines)))]

    def traceback_at(self, position: int) -> Traceback | None:
        """The traceback whose frames or message hold this position."""
        line = self.line_at(position)
        index = bisect_right(self._first_lines, line) - 1
        if index < 0 or line > self.tracebacks[index].last_line + _MESSAGE_LINES:
            return None
        found = self.tracebacks[index]
        # A wrapper, such as BackendCompilerFailed, prints the real exception below itself.
        wrapper = self.tracebacks[index - 1] if index and not found.frames else None
        return wrapper if wrapper and found.last_line - wrapper.last_line <= 2 else found

    def message_at(self, start: int, end: int) -> tuple[int, int]:
        """The span of the whole lines that hold these positions."""
        first, after = self._starts[self.line_at(start)], self._starts[self.line_at(end) + 1]
        return max(first, start - _MAX_REACH), min(after - 1, end + _MAX_REACH)

    def unwrapped_at(self, start: int, end: int) -> tuple[int, int]:
        """Like `message_at`, with the other lines of an exception that was wrapped."""
        first, last = self.line_at(start), self.line_at(end)
        traceback = self.traceback_at(start)
        if traceback and traceback.type and 0 <= first - traceback.last_line <= _WRAPPED_LINES:
            first = traceback.last_line
        elif first and self.lines[first][:1].islower() and self._continues(first):
            first -= 1
        last += self._continues(last + 1)
        low, high = self._starts[first], self._starts[last + 1] - 1
        return max(low, start - _MAX_REACH), min(high, end + _MAX_REACH)

    def near(self, start: int, end: int) -> SearchText:
        traceback = self.traceback_at(start)
        first = self.line_at(start) - _NEAR_LINES
        if traceback and traceback.frames:
            first = min(traceback.first_line - 2, first)
        after = self.position_of(self.line_at(end) + _NEAR_LINES)
        low, high = max(self.position_of(first), start - _MAX_NEAR), min(after, end + _MAX_NEAR)
        return SearchText(self.whole.text[low:high])

    def quote(self, start: int, end: int) -> str:
        """The message as one line of evidence."""
        first, last = self.message_at(start, end)
        text = _hidden(self.whole.text[first:last])
        low = max(0, len(_hidden(self.whole.text[first:start])) - _QUOTE_BEFORE)
        high = low + _QUOTE_LENGTH
        shown = " ".join(text[low:high].split()).replace("**", "").replace("```", "")
        return ("..." if low else "") + shown + ("..." if high < len(text) else "")

    def is_warning(self, position: int) -> bool:
        first, _ = self.message_at(position, position)
        return bool(_WARNING.search(self.whole.text, first, position + len("warning")))

    def is_a_remark(self, position: int) -> bool:
        """Whether a line belongs to no exception, and does not call itself a failure."""
        first, last = self.message_at(position, position)
        failure = _FAILURE.search(self.whole.text, first, last)
        return not failure and not self.traceback_at(position)

    def announces_a_fallback(self, start: int, end: int) -> bool:
        traceback = self.traceback_at(start)
        if traceback and traceback.type and traceback.last_line == self.line_at(start):
            return False
        first, last = self.unwrapped_at(start, end)
        return SearchText(self.whole.text[first:last]).contains_any(markers("fallback"))

    def was_survived(self, position: int) -> bool:
        """Whether the program went on from here, to come up or to fail over something else."""
        return position < self._last_fresh_start

    @cached_property
    def _last_failure(self) -> int:
        failures = [self.position_of(traceback.last_line) for traceback in self.tracebacks]
        return max([-1, *failures, *self._positions("failure")])

    @cached_property
    def _last_fresh_start(self) -> int:
        progress = (at for at in self._positions("progress") if at < self._last_failure)
        return max([0, *progress, *self._positions("started")])

    def _continues(self, line: int) -> bool:
        """Whether a line looks like the rest of the one before, not like a message of its own."""
        text = self.lines[line][:_MAX_REACH] if line < len(self.lines) else ""
        return bool(text) and ": " not in text and not text.startswith(_STARTS_ANEW)

    def _positions(self, kind: str) -> list[int]:
        return [hit.start for text in markers(kind) for hit in phrase(text).find(self.whole)]


def _hidden(text: str) -> str:
    return without_secrets(_VARIABLE.sub(r"\1<hidden>", text), "<hidden>")


def _without_boilerplate(text: str) -> SearchText:
    """Blanks the advice that programs print after any failure, keeping every position."""
    searched = SearchText(text)
    hits = [hit for noise in markers("noise") for hit in phrase(noise).find(searched)]
    if not hits:
        return searched
    letters = list(text)
    for hit in hits:
        letters[hit.start : hit.end] = re.sub(r".", " ", text[hit.start : hit.end])
    return SearchText("".join(letters))
