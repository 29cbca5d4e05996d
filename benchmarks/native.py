"""What the loader models cost: `python -m benchmarks.native [SCENARIO...]`.

Each figure is the CPU time of `collect_native` alone, imports included, in a new process.
"""

import statistics
import subprocess
import sys
import tempfile

import lab
from benchmarks.measure import machine
from lab.markdown import table

RUNS = 5
CHILD = """
import os, resource, sys, time
os.environ["TORCHMEND_CACHE_DIR"] = sys.argv[2]
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate
from torchmend.observe.native.collect import collect_native
site = open_site(locate(sys.argv[1]))
start = time.process_time()
report = collect_native(site)
seconds, usage = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF)
print(seconds, usage.ru_maxrss / 1024, report.libraries_read, len(site.distributions))
"""


def once(python, cache):
    output = subprocess.check_output([sys.executable, "-c", CHILD, python, cache], text=True)
    return [float(number) for number in output.split()]


def row(name):
    python, firsts, repeats = lab.environment(name).python, [], []
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as cache:
            firsts.append(once(python, cache))
            repeats.append(once(python, cache))
    first, megabytes, libraries, packages = map(statistics.median, zip(*firsts, strict=True))
    repeat = statistics.median(run[0] for run in repeats)
    figures = (f"{first:.2f} s", f"{repeat * 1000:.0f} ms", f"{megabytes:.0f} MB")
    return [name, f"{packages:.0f}", f"{libraries:.0f}", *figures]


if __name__ == "__main__":
    header = ["Environment", "Packages", "Libraries read", "First run", "Repeat", "Peak memory"]
    print(table(header, [row(name) for name in sys.argv[1:] or ["lin-comfyui", "win-comfyui"]]))
    print(machine())
