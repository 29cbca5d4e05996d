"""Download progress on standard error: one line that is redrawn, or a few plain ones in a log."""

import sys
import time

from torchmend.commands.output.history import size_text
from torchmend.model.text import printable

_NAME_WIDTH = 48


class DownloadMeter:
    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._name, self._shown_at, self._line_is_open = "", 0.0, False

    def __call__(self, name: str, done: int, total: int | None) -> None:
        now, finished = time.monotonic(), done == total
        pause = 0.2 if self._redraws else 10.0
        if name != self._name:
            self.end_line()
            self._name, self._shown_at = name, now
        if not finished and now - self._shown_at < pause:
            return
        self._shown_at = now
        amount = size_text(done) + (f" of {size_text(total)}" if total and not finished else "")
        line = f"  {printable(name)[:_NAME_WIDTH]:<{_NAME_WIDTH}}  {amount:<22}"
        sys.stderr.write(f"\r{line}" if self._redraws else line.rstrip())
        self._line_is_open = True
        if finished or not self._redraws:
            self.end_line()
        sys.stderr.flush()

    def end_line(self) -> None:
        if self._line_is_open:
            sys.stderr.write("\n")
        self._line_is_open = False
