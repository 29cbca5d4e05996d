"""Work that Ctrl+C must not cut in half."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress


@contextmanager
def uninterrupted(done: str) -> Iterator[None]:
    """Ctrl+C and SIGTERM wait until the block has ended. `done` tells the user what it did."""
    waiting: list[int] = []
    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(ValueError):  # this is not the main thread, which alone gets signals
                usual = signal.signal(number, lambda number, _: waiting.append(number))
                handlers.callback(signal.signal, number, usual or signal.SIG_DFL)
        yield
    try:
        for arrived in waiting[:1]:
            signal.raise_signal(arrived)
    except KeyboardInterrupt:
        raise KeyboardInterrupt(done) from None
