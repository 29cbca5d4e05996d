"""Plans from the matrix, really installed into empty environments and imported."""

import json

import pytest

import lab
from tests.mend.test_fix_lab import only_the_index  # noqa: F401
from torchmend.commands.check import check
from torchmend.commands.main import main

pytestmark = pytest.mark.lab

# PyPI has CPU builds for Windows and CUDA builds for Linux.
GPUS = {"windows": "none", "linux": "RTX 4090"}
EXPORTED = [
    ("linux", "3.11", "2.5.1", "triton torchaudio setuptools"),
    ("linux", "3.11", "2.6.0", "triton torchvision xformers setuptools"),
    ("linux", "3.11", "2.8.0", "triton torchvision xformers"),
    ("linux", "3.11", "2.16.0", "triton torchvision"),
    ("windows", "3.12", "2.4.1", "triton torchvision setuptools"),
    ("windows", "3.12", "2.6.0", "triton torchvision torchaudio"),
    ("windows", "3.12", "2.8.0", "triton torchvision"),
    ("windows", "3.12", "2.9.1", "triton"),
    ("windows", "3.12", "2.11.0", "triton"),
    ("windows", "3.12", "2.14.1", "triton torchvision"),
]


def needs(platform):
    if tool := lab.missing_tool(platform):
        pytest.skip(f"needs {tool}")


def install(env, *words):
    done = env.torchmend(["install", "--yes", "--json", "--no-verify", *words])
    return json.loads(done.stdout or pytest.fail(done.stderr))


def assert_works(env, torch, others):
    done = env.run(["-c", f"import torch, {', '.join(others.split())}; print(torch.__version__)"])
    assert done.stdout.startswith(torch), done.stderr
    assert check(env.python).errors == ()


@pytest.mark.parametrize(("platform", "python", "torch", "others"), EXPORTED)
def test_an_exported_plan_works_when_uv_installs_it(capsys, platform, python, torch, others):
    needs(platform)
    target = ["--platform", platform, "--python-version", python, "--gpu", GPUS[platform]]
    main(["install", "--export", "requirements", *target, f"torch=={torch}", *others.split()])
    pins = capsys.readouterr().out.splitlines()[1:]
    assert_works(lab.custom(platform, pins, python=python), torch, others)


def test_an_empty_environment_is_filled(tmp_path):
    needs("windows")
    env = lab.custom("windows", []).copy(tmp_path / "patient")
    report = install(env, "--gpu", "none", "torch==2.6.0", "triton", "torchvision")
    assert report["ok"], report
    assert_works(env, "2.6.0", "triton torchvision")


def test_a_full_environment_gets_what_fits_its_torch(tmp_path):
    needs("linux")
    env = lab.fresh("lin-healthy", tmp_path / "patient")
    report = install(env, "torch", "torchaudio", "torchao")
    assert {"torch", "triton"}.isdisjoint(change["name"] for change in report["packages"])
    assert_works(env, "2.6.0", "torchaudio torchao")


def test_a_cuda_torch_that_is_out_of_reach_is_not_replaced_by_a_cpu_one(tmp_path):
    needs("windows")
    env = lab.custom("windows", []).copy(tmp_path / "patient")
    assert install(env, "--gpu", "RTX 4090", "torch")["status"] == "failed"
    assert not (env.site_packages / "torch").exists()
