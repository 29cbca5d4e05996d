"""Triton's own launcher beside torchmend's, in pairs of fresh processes with empty caches.

python benchmarks/launcher.py [--rounds N]   needs a GPU, torch, Triton and a C compiler
python benchmarks/launcher.py --start-up     what the start-up hook costs; needs nothing
"""

import argparse
import collections
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LAUNCHES, BATCHES = 300, 60


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def serve():
    """Report the cold start of this process, then time a batch for each kernel named on stdin."""
    import torch

    cold = {"import triton, ms": 1e3 * seconds(lambda: __import__("triton"))}
    kernels = launches(*(torch.ones(64, 64, device="cuda") for _ in range(3)))
    torch.cuda.synchronize()
    first, second, *_ = (seconds(launch) for launch in kernels.values())
    cold.update({"first kernel, ms": 1e3 * first, "next new signature, ms": 1e3 * second})
    setup = (
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, "
        f"Triton {sys.modules['triton'].__version__}, Python {sys.version.split()[0]}"
    )
    print(json.dumps({"setup": setup, "cold": cold, "kernels": list(kernels)}), flush=True)
    if hasattr(os, "sched_setaffinity"):  # both of a pair on one core, as cores differ in speed
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for line in sys.stdin:
        launch = kernels[line.strip()]
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            launch()
        elapsed = time.perf_counter() - start
        torch.cuda.synchronize()  # a full queue would time the GPU
        print(1e6 * elapsed / LAUNCHES, flush=True)


def launches(x, y, out):
    global tl  # Triton looks a kernel's names up among the globals
    import triton
    import triton.language as tl
    from triton.tools.tensor_descriptor import TensorDescriptor

    @triton.jit
    def add(x, y, out, count, BLOCK: tl.constexpr):
        at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)

    @triton.jit
    def wide(p0, p1, p2, p3, p4, p5, p6, p7, n0, n1, n2, n3, n4, n5, n6, n7, n8, n9, f0, f1):
        tl.store(p0, f0)

    @triton.jit
    def copy_tile(source, target):
        target.store([0, 0], source.load([0, 0]))

    @triton.jit
    def describe_tile(x):
        tile = tl.make_tensor_descriptor(x, [64, 64], [64, 1], [32, 32])
        tile.store([0, 0], tile.load([32, 0]))

    triton.set_allocator(lambda size, alignment, stream: y)
    tiles = [TensorDescriptor.from_tensor(each, [32, 32]) for each in (x, out)]
    many = [*[out] * 8, *range(2, 12), 0.5, 1.5]
    return {
        "3 pointers, 1 scalar": lambda: add[(4,)](x, y, out, 4096, BLOCK=1024),
        "8 pointers, 12 scalars": lambda: wide[(1,)](*many),
        "2 tensor descriptors": lambda: copy_tile[(1,)](*tiles),
        "a scratch buffer": lambda: describe_tile[(1,)](out),
    }


def ask(process, question=None):
    if question:
        print(question, file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


def one_pair(environments, figures):
    """Add (stock, ours) pairs to `figures`. Batches alternate, so that noise strikes both."""
    command, pipe = [sys.executable, __file__, "--serve"], subprocess.PIPE
    with contextlib.ExitStack() as stack:
        processes, reports = [], []
        for env in environments:
            env = {**env, "TRITON_CACHE_DIR": stack.enter_context(tempfile.TemporaryDirectory())}
            process = subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True)
            processes.append(stack.enter_context(process))
            reports.append(ask(process))
        for name in reports[0]["cold"]:
            figures[name].append([report["cold"][name] for report in reports])
        for name in reports[0]["kernels"]:
            for _ in range(BATCHES):
                figures[f"launch with {name}, us"].append([ask(each, name) for each in processes])
    return reports[0]["setup"]


def compare(rounds, folder):
    from torchmend.injected.launcher import bundle

    # With no compiler to fall back on, our figures cannot be Triton's by mistake.
    hooked = {**os.environ, **bundle.child_environment(folder, os.environ), "CC": "absent"}
    figures = collections.defaultdict(list)
    for _ in range(rounds):
        setup = one_pair([os.environ, hooked], figures)
    print(f"{setup}; medians over {rounds} pairs of processes")
    print(f"{'':40}{'stock':>10}{'ours':>10}  ours/stock (quartiles)")
    for name, pairs in figures.items():
        stock, ours = (statistics.median(pair[side] for pair in pairs) for side in (0, 1))
        print(f"{name:40}{stock:10.1f}{ours:10.1f}  {spread([b / a for a, b in pairs])}")


def spread(values):
    low, median, high = statistics.quantiles(values, method="inclusive")
    return f"{median:.2f} ({low:.2f}-{high:.2f})"


def start_up(folder):
    from torchmend.injected.launcher import bundle

    for name, content in bundle.startup_files().items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    code = (
        "import site, sys, time; start = time.perf_counter(); site.addsitedir(sys.argv[1]); "
        "print(time.perf_counter() - start)"
    )
    for label, options in (("from source", ["-B"]), ("from cached bytecode", [])):
        command = [sys.executable, "-I", "-S", *options, "-c", code, folder]
        times = [1e3 * float(subprocess.check_output(command)) for _ in range(21)]
        print(f"start-up hook {label}, ms: {spread(times[1:])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5, help="at least 2")
    parser.add_argument("--start-up", action="store_true")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve()
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.start_up:
            start_up(Path(folder))
        else:
            compare(options.rounds, Path(folder))


if __name__ == "__main__":
    main()
