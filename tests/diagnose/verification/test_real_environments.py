"""`verify` on real stacks."""

import pytest

import lab
from tests.diagnose.verification.verdicts import verdict

pytestmark = pytest.mark.lab


def verify_scenario(name):
    if tool := lab.missing_tool("windows" if name.startswith("win") else "linux"):
        pytest.skip(f"needs {tool}")
    return verdict(lab.environment(name).torchmend(["verify", "--json"]))


@pytest.mark.parametrize("name", ["lin-healthy", "win-healthy"])
def test_a_healthy_stack_passes_up_to_the_gpu(name):
    steps, _ = verify_scenario(name)
    assert not steps["failed"]
    assert {"torch", "triton-helper", "triton-compile", "inductor"} <= steps["passed"]


@pytest.mark.parametrize(
    ("name", "step", "code"),
    [
        ("win-no-headers", "triton-helper", "python-headers-missing"),
        ("lin-triton-new", "inductor", "triton-torch-mismatch"),
        ("lin-nvjitlink-old", "torch", "cuda-library-mismatch"),
    ],
)
def test_a_broken_stack_fails_at_its_step(name, step, code):
    steps, codes = verify_scenario(name)
    assert (steps["failed"], codes[0]) == ({step}, code)


@pytest.mark.parametrize("version", ["3.1.0.post17", "3.5.1.post22", "3.8.0.post29"])
def test_tritons_steps_across_its_releases(version):
    if tool := lab.missing_tool("windows"):
        pytest.skip(f"needs {tool}")
    env = lab.custom("windows", [f"triton-windows=={version}", "setuptools"])
    steps, _ = verdict(env.torchmend(["verify", "--json"]))
    assert steps["passed"] == {"triton", "triton-helper", "triton-compile"}
