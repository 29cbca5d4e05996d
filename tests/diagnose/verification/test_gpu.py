"""`verify` on a real GPU: whole, and broken in three ways."""

import os
import subprocess
import sys

import pytest

from tests.diagnose.verification.verdicts import verdict

pytestmark = pytest.mark.gpu

GPU_STEPS = {"gpu", "cublas", "cudnn", "triton-run", "torch-compile"}


@pytest.fixture
def verify_here(tmp_path):
    probe = "import sys, torch, triton; sys.exit(not torch.cuda.is_available())"
    if subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode:
        pytest.skip("needs an NVIDIA GPU, torch and Triton")

    def verify(**variables):
        command = [
            sys.executable,
            "-m",
            "torchmend",
            "verify",
            "--python",
            sys.executable,
            "--json",
        ]
        environ = {**os.environ, "TRITON_CACHE_DIR": str(tmp_path / "cache"), **variables}
        return verdict(subprocess.run(command, env=environ, capture_output=True, text=True))

    return verify


def test_every_gpu_step_passes(verify_here):
    steps, _ = verify_here()
    assert not steps["failed"]
    assert steps["passed"] >= GPU_STEPS


def test_a_hidden_gpu(verify_here):
    steps, codes = verify_here(CUDA_VISIBLE_DEVICES="")
    assert (steps["failed"], codes) == ({"gpu"}, ["gpu-hidden"])


@pytest.mark.skipif(sys.platform != "linux", reason="triton-windows brings its own compiler")
def test_no_compiler(verify_here, tmp_path):
    steps, codes = verify_here(PATH=str(tmp_path))
    assert (steps["failed"], codes[0]) == ({"triton-helper"}, "c-compiler-missing")


@pytest.mark.skipif(sys.platform != "linux", reason="the bad ptxas is a shell script")
def test_a_bad_ptxas(verify_here, tmp_path):
    ptxas = tmp_path / "ptxas"
    ptxas.write_text('#!/bin/sh\necho "release 12.8"\n[ "$1" = --version ]\n')
    ptxas.chmod(0o755)
    steps, codes = verify_here(TRITON_PTXAS_PATH=str(ptxas))
    assert (steps["failed"], codes) == ({"triton-compile"}, ["cuda-toolkit-mismatch"])
