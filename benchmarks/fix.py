"""A verified `torchmend fix` beside doing it by hand: python -m benchmarks.fix [RUNS]

By hand means `pip install` of the right wheel, then one process that imports what `fix` imports.
Both read the wheel from a local folder, so that the network is not what is measured.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import lab
from benchmarks.measure import Measurement, machine, measure, median
from lab import drift, tools
from lab.markdown import table
from torchmend.diagnose.verification import all_steps
from torchmend.observe.snapshots import take_snapshot

# The wheel that mends it, and for a drift of the fine-tuning stack the one that breaks it.
REMEDIES = {
    "lin-vision-old": ("torchvision==0.21.0", None),
    "lin-nvjitlink-old": ("nvidia-nvjitlink-cu12==12.4.127", None),
    "lin-triton-new": ("triton==3.2.0", None),
    "finetune, trl 1.20.0": ("trl==0.17.0", {"trl": "1.20.0"}),
}
_CACHES = (
    "TORCHMEND_CACHE_DIR",
    "TORCHMEND_DATA_DIR",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
)


def same_imports(python: Path) -> str:
    steps = (step for step in all_steps(take_snapshot(python)) if step.module)
    named = {"inductor": "import torch._inductor.compile_fx"}
    return "\n".join(named.get(step.name, step.title) for step in steps if not step.cannot_run)


def row(name: str, folder: Path, runs: int) -> list[str]:
    (requirement, moves), wheels, prefix = REMEDIES[name], folder / "wheels", folder / "patient"
    fetched = [requirement, *(f"{n}=={v}" for n, v in (moves or {}).items())]
    for each in fetched:
        tools.call(sys.executable, "-m", "pip", "download", "--no-deps", "-d", wheels, each)
    base = drift.healthy("finetune", "linux") if moves else lab.environment(name)
    python, source = prefix / "bin/python", ["--no-index", "--find-links", wheels]
    variables = drift.VARIABLES | {cache: str(folder / "cache" / cache) for cache in _CACHES}
    pip = [python, "-m", "pip", "install", "--no-deps", *source]

    # As in an environment that has been used, everything has its bytecode.
    used = base.copy(folder / "used")
    used.run([*pip[1:], requirement])
    imports = same_imports(used.python)
    used.run(["-c", imports])
    used.run(["-m", "pip", "install", "--no-deps", *(fetched[1:] or base.recipe.forced)])

    def timed(*commands: list) -> list[Measurement]:
        for stale in (prefix, folder / "cache"):
            shutil.rmtree(stale, ignore_errors=True)
        used.copy(prefix)
        found = [measure(command, variables) for command in commands]
        if failed := next((each for each in found if each.status), None):
            raise SystemExit(failed.output)
        return found

    fix = [sys.executable, "-m", "torchmend", "fix", "--yes", "--python", python, *source]
    rounds = [
        [*timed([*pip, requirement], [python, "-c", imports]), *timed(fix)] for _ in range(runs)
    ]
    install, run, mend = (median(column) for column in zip(*rounds, strict=True))
    shutil.rmtree(used.prefix)
    times = (f"{each.seconds:.1f} s" for each in (install, run, mend))
    return [name, *times, f"{mend.seconds / (install.seconds + run.seconds):.2f}"]


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else 3
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(name, Path(folder), runs) for name in REMEDIES]
    print(table(["Fault", "`pip install`", "The imports", "`fix`", "Ratio"], rows))
    print(f"\nMedians of {runs} runs, in turns. {machine()}.")


if __name__ == "__main__":
    main()
