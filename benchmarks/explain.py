"""Time and memory of `torchmend explain` on large and awkward logs: python -m benchmarks.explain"""

import itertools
import json
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.measure import machine, measure
from lab.markdown import table
from tests.diagnose.log.logs import examples

NEEDLE = "\nAssertionError: Torch not compiled with CUDA enabled\n"
# The first needs the largest history; the second asks every package with a class of that name.
NAMES = {
    "A missing name": "ImportError: cannot import name 'AdamW' from 'transformers'",
    "A refused keyword": "TypeError: Image.__init__() got an unexpected keyword argument 'tool'",
}


def training() -> Iterator[str]:
    numbers = random.Random(0)
    for step in itertools.count():
        yield (
            f"2025-03-01 10:{step % 60:02}:07,{step % 1000:03} [rank{step % 8}] INFO step {step} "
            f"loss {numbers.random():.5f} |\u2588\u2588  | /data/{numbers.getrandbits(40):x}.tar\n"
        )


def known_errors() -> Iterator[str]:
    return itertools.cycle(text for _, text in examples())


def one_line(piece: str) -> Callable[[], Iterator[str]]:
    return lambda: itertools.repeat(piece * 100)


LOGS = (
    ("Training output", training, (0.01, 25, 50, 100)),
    ("Nothing but known errors", known_errors, (25, 100)),
    ("One line of letters", one_line("a"), (10,)),
    ("One line of near misses", one_line("requires fp8 cuda" + "_" * 70 + " error "), (10,)),
    ("One line of half messages", one_line("cannot import name x from C:\\a\\(lib "), (10,)),
)


def write(path: Path, pieces: Iterator[str], megabytes: float) -> None:
    """The one real error stands in the middle."""
    with path.open("wb") as stream:
        for share, then in ((0.5, NEEDLE), (1, "")):
            while stream.tell() < megabytes * 1e6 * share:
                stream.write(next(pieces).encode())
            stream.write(then.encode())


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.txt")
        for name, pieces, sizes in LOGS:
            for megabytes in sizes:
                write(path, pieces(), megabytes)
                run = measure([sys.executable, "-m", "torchmend", "explain", path, "--json"])
                findings = json.loads(run.output)["findings"]
                found = any(finding["code"] == "torch-cpu-build" for finding in findings)
                figures = (f"{run.cpu_seconds:.1f} s", f"{run.megabytes:.0f} MB")
                rows.append((name, f"{megabytes:g} MB", *figures, "yes" if found else "no"))
        for name, message in NAMES.items():
            path.write_text("".join(itertools.islice(training(), 100)) + message, encoding="utf-8")
            run = measure([sys.executable, "-m", "torchmend", "explain", path, "--json"], runs=5)
            found = json.loads(run.output)["recognised"]
            figures = (f"{run.cpu_seconds:.2f} s", f"{run.megabytes:.0f} MB")
            rows.append((name, "0.01 MB", *figures, "yes" if found else "no"))
    print(table(("Log", "Size", "CPU time", "Peak memory", "Error found"), rows))
    print(machine())


if __name__ == "__main__":
    main()
