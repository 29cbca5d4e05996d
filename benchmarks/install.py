"""`torchmend install` beside uv: python -m benchmarks.install [PACKAGE [RUNS]]

The environment has torch 2.6.0, and both start with an empty cache.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import lab
from benchmarks.measure import machine, measure, median
from lab import tools
from lab.markdown import table
from lab.recipe import CHECKOUT


def main(package: str = "unsloth", runs: str = "3") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        prefix = lab.fresh("lin-healthy", folder / "patient").prefix
        (folder / "held.txt").write_text("torch==2.6.0")
        uv = [tools.require("uv"), "pip", "install", "--no-cache", "--dry-run", "-p", prefix]
        uv += ["-c", folder / "held.txt", package]
        variables = {"TORCHMEND_CACHE_DIR": str(folder / "cache"), "PYTHONPATH": str(CHECKOUT)}

        def ours(whole: bool):
            shutil.rmtree(folder / "cache/downloads", ignore_errors=True)
            call = f"watched_install({package!r}, {str(prefix)!r}, {whole})"
            code = f"from benchmarks.watched_install import watched_install; {call}"
            return measure([sys.executable, "-c", code], variables)

        turns = [(measure(uv), ours(False)) for _ in range(int(runs))]
        theirs, planned = (median(column) for column in zip(*turns, strict=True))
        whole = ours(True)
    uvs = set(re.findall(r"^ \+ (\S+)==(\S+)", theirs.output, re.MULTILINE))
    plan = set(json.loads(planned.output.splitlines()[0]).items())
    rows = [
        [tool, f"{found.seconds:.1f} s ({found.cpu_seconds:.1f})", str(len(packages))]
        for tool, found, packages in (("uv", theirs, uvs), ("torchmend", planned, plan))
    ]
    print(table(["", "Time to the plan", "Packages"], rows))
    print(f"\nRatio: {planned.seconds / theirs.seconds:.2f}")
    print(f"Only uv: {sorted(uvs - plan)}\nOnly torchmend: {sorted(plan - uvs)}")
    print(f"The whole install took {whole.seconds:.0f} s: {whole.output}")
    print(f"Runs of each, in turns: {runs} (the median); CPU seconds in brackets. {machine()}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
