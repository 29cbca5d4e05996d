"""Time and peak memory of `check` beside `import torch` and `collect_env`, and how it scales.

Run from the checkout: python -m benchmarks.check
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import lab
from benchmarks.measure import Measurement, machine, measure, median, megabytes_together
from lab import store
from lab.markdown import table

SCENARIOS = ("lin-healthy", "lin-comfyui")
RUNS = 21
SCALING_RUNS = 3
SCALE = 10


def main() -> None:
    with tempfile.TemporaryDirectory(dir=store.root()) as scratch:
        cache = Path(scratch, "cache")
        for name in SCENARIOS:
            print(_comparison(lab.environment(name), cache), end="\n\n", flush=True)
        print(_scaling(lab.fresh(SCENARIOS[-1], Path(scratch, "large")), cache), end="\n\n")
    print(f"Medians of {RUNS} runs; of {SCALING_RUNS} in the last table. {machine()}.")


def _comparison(env: lab.Environment, cache: Path) -> str:
    env.run(["-m", "torch.utils.collect_env"])  # writes bytecode and fills the page cache
    peers = ([env.python, "-c", "import torch"], [env.python, "-m", "torch.utils.collect_env"])
    # In turns, so that a machine whose speed drifts slows all four alike.
    rounds = [(*_first_and_repeat(env, cache), *map(measure, peers)) for _ in range(RUNS)]
    first, repeat, torch, collect = map(median, zip(*rounds, strict=True))
    first = replace(first, megabytes=_memory_of_a_first_run(env, cache))
    commands = {
        "`torchmend check`, first": first,
        "`torchmend check`, repeat": repeat,
        "`import torch`": torch,
        "`collect_env`": collect,
    }
    rows = [
        (
            label,
            f"{run.seconds:.2f} s",
            f"{run.megabytes:.0f} MB",
            f"{run.seconds / torch.seconds:.2f}",
            f"{run.seconds / collect.seconds:.3f}",
        )
        for label, run in commands.items()
    ]
    title = f"{env.scenario.name}, {len(_distributions(env))} packages"
    return table((title, "Time", "Peak memory", "Of `import torch`", "Of `collect_env`"), rows)


def _scaling(env: lab.Environment, cache: Path) -> str:
    rows = [_scaling_row(env, cache)]
    _multiply(env)
    rows.append(_scaling_row(env, cache))
    return table(("Packages", "First", "Repeat", "Peak memory"), rows)


def _scaling_row(env: lab.Environment, cache: Path) -> tuple[object, ...]:
    rounds = [_first_and_repeat(env, cache) for _ in range(SCALING_RUNS)]
    first, repeat = map(median, zip(*rounds, strict=True))
    times = (f"{run.seconds:.2f} s" for run in (first, repeat))
    return (len(_distributions(env)), *times, f"{_memory_of_a_first_run(env, cache):.0f} MB")


def _first_and_repeat(env: lab.Environment, cache: Path) -> tuple[Measurement, Measurement]:
    command, variables = _first_check(env, cache)
    first = measure(command, variables)
    if "Traceback" in first.output:
        raise SystemExit(first.output)
    return first, measure(command, variables)


def _memory_of_a_first_run(env: lab.Environment, cache: Path) -> float:
    return megabytes_together(*_first_check(env, cache))


def _first_check(env: lab.Environment, cache: Path) -> tuple[list[str | Path], dict[str, str]]:
    """Empties the cache, and gives the command with its variables."""
    shutil.rmtree(cache, ignore_errors=True)
    command = [Path(sys.executable).with_name("torchmend"), "check", "--python", env.python]
    return command, {"TORCHMEND_CACHE_DIR": str(cache)}


def _multiply(env: lab.Environment) -> None:
    """Add renamed twins of each distribution, with its requirements and links to its files."""
    for info in _distributions(env):
        metadata = (info / "METADATA").read_text(encoding="utf-8")
        record = (info / "RECORD").read_text(encoding="utf-8").splitlines()
        rows = [row for row in record if not row.startswith(("..", '"'))]
        tops = {row.partition(",")[0].partition("/")[0] for row in rows} - {info.name}
        for number in range(1, SCALE):
            prefix = f"twin{number}_"
            twin = info.with_name(prefix + info.name)
            store.link_tree(info, twin)
            renamed = metadata.replace("\nName: ", f"\nName: {prefix}", 1)
            store.replace_text(twin / "METADATA", renamed)
            store.replace_text(twin / "RECORD", "".join(f"{prefix}{row}\n" for row in rows))
            for top in tops:
                link = info.with_name(prefix + top)
                if not link.is_symlink():
                    link.symlink_to(top)


def _distributions(env: lab.Environment) -> list[Path]:
    return list(env.site_packages.glob("*.dist-info"))


if __name__ == "__main__":
    main()
