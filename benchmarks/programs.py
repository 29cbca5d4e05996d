"""Time of `check` on ComfyUI with 30 node packs, beside ComfyUI's own start.

Run from the checkout: python -m benchmarks.programs [RUNS]
"""

import resource
import sys
import tempfile
import time

from benchmarks.measure import Measurement, machine, measure, median
from lab.comfyui import ComfyUI, comfyui
from lab.markdown import table

_SETTLING_S = 2.5  # a result that rests on younger files is not cached


def main() -> None:
    app, runs = comfyui(), int(sys.argv[1]) if sys.argv[1:] else 5
    # In turns, so that a machine whose speed drifts slows all three alike.
    rounds = [(_start(app), *_first_and_repeat(app)) for _ in range(runs)]
    found = list(map(median, zip(*rounds, strict=True)))
    labels = ("ComfyUI's start", "`torchmend check`, first", "`torchmend check`, repeat")
    rows = [
        (
            label,
            f"{run.seconds:.2f} s",
            f"{run.cpu_seconds:.2f} s",
            f"{run.seconds / found[0].seconds:.2f}",
        )
        for label, run in zip(labels, found, strict=True)
    ]
    print(table(("30 packs", "Time", "CPU time", "Of the start"), rows))
    print(f"\nMedians of {runs} runs. {machine()}.")


def _start(app: ComfyUI) -> Measurement:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    start = app.start()
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    time.sleep(_SETTLING_S)
    return Measurement(start.seconds, used, 0, len(start.failed), start.log)


def _first_and_repeat(app: ComfyUI) -> tuple[Measurement, Measurement]:
    command = [sys.executable, "-m", "torchmend", "check", app.folder]
    with tempfile.TemporaryDirectory() as cache:
        variables = {"TORCHMEND_CACHE_DIR": cache}
        return measure(command, variables), measure(command, variables)


if __name__ == "__main__":
    main()
