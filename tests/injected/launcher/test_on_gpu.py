"""With no compiler on PATH Triton fails, and with our launcher gives what it gives with one."""

import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import torchmend
from torchmend.injected.launcher import bundle

pytestmark = pytest.mark.gpu

KERNELS = [
    "vector_add",
    "softmax",
    "autotuned_matmul",
    "attention",
    "tensor_descriptors",
    "graph_capture",
    "two_threads",
    "large_shared_memory",
    "cooperative_and_dependent_launch",
    "scratch_buffer",
    "argument_kinds",
    "refused_cpu_tensor",
    "launch_hooks",
    "clusters",
]
# Inductor launches most kernels from torch's own C++ unless it is told not to.
JOBS = {
    "kernels": (KERNELS, {}),
    "compile": (["compiled_transformer"], {}),
    "compile-through-triton": (
        ["compiled_transformer"],
        {"TORCHINDUCTOR_USE_STATIC_CUDA_LAUNCHER": "0"},
    ),
}
MODES = ["stock", "stock without a compiler", "child hook", "install"]


def run(folder, job, mode):
    import torch

    workloads, variables = JOBS[job]
    env = {
        **os.environ,
        **variables,
        "TRITON_CACHE_DIR": str(folder / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "2",  # in worker processes
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # for repeatable results
    }
    if mode != "stock":
        env = {name: value for name, value in env.items() if name not in ("CC", "CXX")}
        env["PATH"] = str(folder)
    if mode == "child hook":
        env.update(bundle.child_environment(folder, env))
    if mode == "install":
        workloads = ["--install", *workloads]
        folders = [str(Path(torchmend.__file__).parents[1]), env.get("PYTHONPATH")]
        env["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    script, output = Path(__file__).with_name("gpu_workloads.py"), folder / "outcomes.pt"
    subprocess.run([sys.executable, script, output, *workloads], env=env, check=True, timeout=400)
    return torch.load(output)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    if not all(map(importlib.util.find_spec, ("torch", "triton"))):
        pytest.skip("needs torch and Triton")
    import torch

    if not torch.cuda.is_available() or torch.cuda.get_device_capability() < (9, 0):
        pytest.skip("needs a Hopper or later GPU")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {
            (job, mode): pool.submit(run, tmp_path_factory.mktemp("run"), job, mode)
            for job in JOBS
            for mode in MODES
        }


@pytest.mark.parametrize(("job", "workload"), [(job, w) for job in JOBS for w in JOBS[job][0]])
def test_same_results_without_a_compiler(outcomes, job, workload):
    import torch

    stock, broken, *ours = (outcomes[job, mode].result()[workload] for mode in MODES)
    assert "Failed to find C compiler" in broken
    for results in (stock, *ours):
        if isinstance(results, str):
            pytest.fail(results)
        torch.testing.assert_close(results, stock, atol=0, rtol=0)
