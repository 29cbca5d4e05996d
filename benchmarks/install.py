"""`torchmend install` beside uv: python -m benchmarks.install [PACKAGE [RUNS]]

The environment has torch 2.6.0, and both start with an empty cache.
"""

import json
import os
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


def watched_install(package: str, prefix: str, whole: bool) -> None:
    """Runs in a child. Prints the first exact plan; if `whole`, goes on and counts the bytes."""
    import torchmend
    from torchmend.index import http
    from torchmend.index.packages import PackageIndex

    chunks, obtain_all, received, sizes = http.chunks, PackageIndex.obtain_all, [], {}

    def counted(response):
        yield from chunks(response)
        received.append(response.raw.tell())

    def noted(index, releases):
        if not whole:
            print(json.dumps({release.name: release.version for release in releases}), flush=True)
            os._exit(0)
        paths = obtain_all(index, releases)
        sizes.update(
            {(r.name, r.version): p.stat().st_size for r, p in zip(releases, paths, strict=True)}
        )
        return paths

    http.chunks, PackageIndex.obtain_all = counted, noted
    outcome = torchmend.install([package], prefix, verify=False)
    installed = sum(sizes.get((change.name, change.new), 0) for change in outcome.packages)
    print(
        json.dumps({"received": sum(received), "installed": installed, "problem": outcome.problem})
    )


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
            code = f"from benchmarks.install import watched_install; {call}"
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
    print(f"\nOnly uv: {sorted(uvs - plan)}\nOnly torchmend: {sorted(plan - uvs)}")
    print(f"The whole install took {whole.seconds:.0f} s: {whole.output}")
    print(f"Runs of each, in turns: {runs} (the median); CPU seconds in brackets. {machine()}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
