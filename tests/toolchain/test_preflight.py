"""The checks before a build."""

import os
import shutil

import pytest

from tests.builders import write
from tests.toolchain.machines import Computer, posix_only
from torchmend.toolchain.preflight import preflight
from torchmend.toolchain.sources import SourceTree

GIB = 1 << 30


@pytest.fixture(autouse=True)
def _a_desktop(monkeypatch):
    monkeypatch.setattr("torchmend.toolchain.targets.free_memory", lambda: 24 * GIB)
    monkeypatch.setattr("torchmend.toolchain.targets.usable_cores", lambda: 16)


def check(computer, gpu="RTX 4090", jobs=None, **source):
    found = SourceTree("kernels", **source)
    return preflight(found, computer.site(), computer.snapshot(gpu), computer.environ, jobs)


def codes(build):
    return {finding.code: finding.severity for finding in build.findings}


def equip(computer):
    computer.env.add("setuptools", "80.0")
    computer.add_program("ninja")
    computer.add_toolkit("12.4")
    if computer.platform == "windows":
        computer.add_msvc()
        computer.add_sdk()
    return computer


def test_every_fault_of_a_typical_failed_build_is_reported_at_once(windows):
    windows.env.add("setuptools", "70.2.0")
    windows.add_toolkit("13.0", "CUDA_PATH")
    windows.environ |= {"MAX_JOBS": "32", "EXT_PARALLEL": "4", "TORCH_CUDA_ARCH_LIST": "12.0"}
    build = check(windows)
    assert codes(build) == {
        "cuda-toolkit-mismatch": "error",
        "cxx-compiler-missing": "error",
        "gpu-unsupported-by-package": "error",
        "build-out-of-memory": "warning",
        "build-advice": "warning",
    }
    assert build.findings[-1].fix.install == ("ninja",)
    assert build.variables.values["MAX_JOBS"] == "1"
    assert build.choices["Isolation"].startswith("off")


def test_msvc_that_is_not_on_path_is_set_up(windows):
    build = check(equip(windows))
    environ = build.variables.applied_to(windows.environ)
    assert build.findings == []
    assert any(os.path.isfile(f"{folder}/cl.exe") for folder in environ["PATH"].split(os.pathsep))
    assert "ucrt" in environ["INCLUDE"]
    assert (environ["DISTUTILS_USE_SDK"], environ["TORCH_CUDA_ARCH_LIST"]) == ("1", "8.9")
    assert environ["MAX_JOBS"] == "6"


def test_the_newest_msvc_that_nvcc_accepts_is_taken(windows):
    equip(windows).add_msvc("14.50.35717")
    assert "14.38.33130" in check(windows).choices["Compiler"]
    shutil.rmtree(windows.add_msvc())
    assert codes(check(windows)) == {"compiler-cuda-mismatch": "error"}


def test_the_toolkit_of_torchs_release_is_taken(windows):
    equip(windows).add_toolkit("13.0")
    windows.add_toolkit("12.8", "CUDA_PATH")
    fitting = windows.add_toolkit("12.4", "CUDA_PATH_V12_4")
    assert check(windows).variables.values["CUDA_HOME"] == str(fitting)


@posix_only
def test_an_older_gcc_stands_in_for_one_that_nvcc_rejects(linux):
    equip(linux).add_gcc(14)
    assert codes(check(linux)) == {"compiler-cuda-mismatch": "error"}
    linux.add_gcc(12, default=False)
    build = check(linux)
    assert build.findings == []
    assert build.variables.values["CXX"].endswith("g++-12")


@pytest.mark.parametrize(
    ("gpu", "listed", "expected"),
    [
        ("RTX 4090", "8.0", []),
        ("RTX 4090", "7.5+PTX", []),
        ("RTX 4090", "Ada", []),
        ("RTX 4090", "7.5 9.0", ["gpu-unsupported-by-package"]),
        ("RTX 5090", "", ["cuda-toolkit-mismatch"]),
        (None, "8.6", []),
        (None, "", ["driver-missing"]),
    ],
)
def test_architectures(windows, gpu, listed, expected):
    equip(windows).environ["TORCH_CUDA_ARCH_LIST"] = listed
    assert list(codes(check(windows, gpu))) == expected


def test_a_modest_max_jobs_and_an_explicit_number_are_kept(windows):
    equip(windows).environ["MAX_JOBS"] = "2"
    assert check(windows).variables.values["MAX_JOBS"] == "2"
    assert check(windows, jobs=40).variables.values["MAX_JOBS"] == "40"


def test_what_the_build_requires_must_be_installed(windows):
    requires = ("setuptools<75", "wheel", "psutil>=5", "gone; sys_platform == 'darwin'")
    build = check(equip(windows), requires=requires)
    assert codes(build) == {"build-isolation": "error", "build-advice": "warning"}
    assert build.findings[0].fix.install == ("psutil>=5",)


def test_missing_headers_and_sdk(windows):
    equip(windows)
    (windows.env.prefix / "include/Python.h").unlink()
    shutil.rmtree(windows.root / "Program Files/Windows Kits/10/Lib")
    assert set(codes(check(windows))) == {"python-headers-missing", "windows-sdk-missing"}


def test_a_cpu_torch_builds_only_what_has_no_cuda(windows):
    computer = equip(Computer(write(windows.root / "cpu/x").parent, "windows", cuda=None))
    assert codes(check(computer)) == {"torch-cpu-build": "error"}
    assert codes(check(computer, gpu=None, has_cuda=False)) == {}
