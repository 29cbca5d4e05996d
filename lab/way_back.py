"""The draws of `lab.drift`, with a `check` before the drift and harmless changes mixed into it.

python -m lab.way_back SEED STACK PLATFORM COUNT
python -m lab.way_back SEED                        # the score of the draws made so far
"""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from packaging.version import Version

from lab import drift, store, tools
from lab.environment import Environment
from lab.markdown import table

_MAX_HARMLESS = 10
_LARGE = ("torch", "nvidia", "triton", "pip")


def harmless_moves(
    base: Environment, imports: Sequence[str], taken: set[str], seed: str, folder: Path
) -> dict:
    """Steps to a neighbouring release, with all of which the real imports still work."""
    rng, installed = random.Random(seed), drift.versions(base)
    names = sorted(name for name in installed.keys() - taken if not name.startswith(_LARGE))
    moves = {}
    for name in rng.sample(names, rng.randint(1, _MAX_HARMLESS)):
        listed = sorted({*drift.releases(name, base), installed[name]}, key=Version)
        place = listed.index(installed[name])
        if near := listed[max(place - 1, 0) : place] + listed[place + 1 : place + 2]:
            moves[name] = rng.choice(near)
    while moves:
        env = base.copy(folder / f"harmless-{len(moves)}")
        drift.move(env, moves)
        if drift.failure(env, imports) is None:
            break
        moves = dict(rng.sample(sorted(moves.items()), len(moves) // 2))
    return moves


def score(base: Environment, imports: Sequence[str], draw: dict, seed: str, folder: Path) -> dict:
    harmless = harmless_moves(base, imports, set(draw["moves"]), seed + draw["name"], folder)
    env = base.copy(folder / "env")
    own = {f"TORCHMEND_{name}_DIR": env.path(folder / name) for name in ("CACHE", "DATA")}

    def torchmend(*words: str) -> dict:
        done = env.torchmend([*words, "--json"], drift.VARIABLES | own, timeout=7200)
        return json.loads(done.stdout or "{}") | {"exit": done.returncode, "stderr": done.stderr}

    def blamed(findings: list[dict]) -> list[str]:
        return sorted({change["name"] for finding in findings for change in finding["changes"]})

    torchmend("check")
    good = freeze(env)
    drift.move(env, draw["moves"] | harmless)
    checked = torchmend("check")
    shutil.copytree(folder / "DATA", folder / "before-fix")
    fixed = torchmend("fix", "--yes")
    left = drift.failure(env, imports)
    torchmend("undo", "--yes")
    # Else the mended state would be the last good one.
    shutil.rmtree(folder / "DATA")
    (folder / "before-fix").rename(folder / "DATA")
    restored = torchmend("restore", "--yes", "--no-verify")
    return draw | {
        "harmless": harmless,
        "named_by_check": blamed(checked["findings"]),
        "named_by_fix": blamed(fixed.get("mended", []) + fixed.get("remaining", [])),
        "left": left,
        "moved": {package["name"]: package["new"] for package in fixed.get("packages", ())},
        "same_freeze": freeze(env) == good,
        "fix": {key: fixed.get(key) for key in ("exit", "problem", "notes", "stderr")},
        "restore": {key: restored.get(key) for key in ("exit", "problem", "stderr")},
    }


def freeze(env: Environment) -> str:
    return tools.call(sys.executable, "-m", "pip", "freeze", "--all", "--path", env.site_packages)


def _counts(results: list[dict]) -> tuple[int, ...]:
    def is_named(result: dict, by: str) -> bool:
        """It is guilty if it was drifted, and the imports work once it has been moved again."""
        guilty = result["moves"].keys() & result["moved"].keys()
        return bool(guilty) and not result["left"] and guilty <= set(result[by])

    return (
        len(results),
        sum(is_named(result, "named_by_check") for result in results),
        sum(is_named(r, "named_by_check") or is_named(r, "named_by_fix") for r in results),
        sum(not result["left"] for result in results),
        sum(result["harmless"].keys().isdisjoint(result["moved"]) for result in results),
        sum(result["same_freeze"] for result in results),
    )


def main(seed: str, stack: str = "", platform: str = "", wanted: str = "0") -> None:
    kept = store.root() / "way-back" / seed
    for path in islice(drift.broken_draws(seed, stack, platform), int(wanted)):
        if not (kept / path.name).exists():
            draw = {key: json.loads(path.read_text())[key] for key in ("name", "moves", "error")}
            with tempfile.TemporaryDirectory(dir=store.root(), prefix="drift-") as folder:
                base, imports = drift.healthy(stack, platform), drift.STACKS[stack]["imports"]
                result = score(base, imports, draw, seed, Path(folder))
            store.replace_text(kept / path.name, json.dumps(result, indent=1))
            print(
                *(result[key] for key in ("name", "moves", "moved", "left", "same_freeze")),
                flush=True,
            )
    header = ("Broken draws", "Named by `check`", "Named by `check` or `fix`", "Mended")
    counts = _counts([json.loads(path.read_text()) for path in kept.glob("*.json")])
    print(table((*header, "Harmless ones left alone", "Same freeze after `restore`"), [counts]))


if __name__ == "__main__":
    main(*sys.argv[1:])
