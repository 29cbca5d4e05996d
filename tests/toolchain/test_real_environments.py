"""`run` and `build` with NVIDIA's real libraries and compiler, on Linux and on Windows."""

import json
import subprocess
from pathlib import Path

import packaging
import pytest

import lab
import torchmend
from lab import store, tools
from tests.builders import write
from tests.toolchain.extension import write_extension

pytestmark = pytest.mark.lab

IMPORT_PATH = [Path(module.__file__).parents[1] for module in (torchmend, packaging)]
RUNTIME = ["nvidia-cuda-runtime-cu12==12.4.127", "nvidia-cuda-nvcc-cu12==12.4.131"]
LIBRARIES = [
    "nvidia-cublas-cu12==12.4.5.8",
    "nvidia-cudnn-cu12==9.1.0.70",
    "nvidia-cufft-cu12==11.2.1.3",
    "nvidia-curand-cu12==10.3.5.147",
    "nvidia-cuda-nvrtc-cu12==12.4.127",
]
ONNX_SESSION = """
import onnxruntime, onnxruntime.datasets
model = onnxruntime.datasets.get_example("sigmoid.onnx")
onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"])
"""


def environment(platform, packages, **options):
    if tool := lab.missing_tool(platform):
        pytest.skip(f"needs {tool}")
    return lab.custom(platform, packages, **options)


@pytest.mark.parametrize("platform", ["linux", "windows"])
def test_onnxruntime_finds_its_cuda_libraries_only_under_run(platform):
    env = environment(platform, ["onnxruntime-gpu==1.23.2"], forced=RUNTIME + LIBRARIES)
    alone = env.run(["-c", ONNX_SESSION])
    assert "cublasLt" in alone.stderr.replace("\0", "")
    helped = env.torchmend(["run", "--", "python", "-c", ONNX_SESSION])
    said = (helped.stdout + helped.stderr).replace("\0", "")
    assert "Failed to create CUDAExecutionProvider" not in said
    assert helped.returncode == 0, said  # with no driver it gets as far as asking for one


def test_windows_children_load_a_dll_by_name(tmp_path):
    env = environment("windows", RUNTIME)
    load = (
        "import ctypes; ctypes.CDLL('cudart64_12.dll'); ctypes.CDLL('cudart64_12.dll', winmode=0)"
    )
    script = write(tmp_path / "load.py", f"{load}; raise SystemExit(7)")
    assert "Could not find module" in env.run([script]).stderr
    assert env.torchmend(["run", "--", "python", script]).returncode == 7
    printed = env.torchmend(["run", "--print", "cmd"]).stdout
    batch = write(tmp_path / "start.bat", f"{printed}python {env.path(script)}\n")
    assert env.execute(["cmd", "/c", batch]).returncode == 7
    crash = "import os; os._exit(-1073741819)"
    watcher = "import subprocess, sys; print(hex(subprocess.call(sys.argv[1:])))"
    doctor = [lab.doctor.windows_python(), "-c", lab.doctor.bootstrap(env.path)]
    run = ["run", "--python", env.python, "--", "python", "-c", crash]
    assert env.run(["-c", watcher, *doctor, *run]).stdout.strip() == "0xc0000005"


def test_activate_on_windows():
    env = environment("windows", RUNTIME)
    load = "import ctypes; ctypes.CDLL('cudart64_12.dll')"
    child = f"subprocess.check_call([sys.executable, '-c', {load!r}])"
    folders = [env.path(folder) for folder in IMPORT_PATH]
    code = (
        f"import subprocess, sys; sys.path += {folders!r}; import torchmend; torchmend.activate()"
    )
    done = env.run(["-c", f"{code}; {load}; {child}"])
    assert done.returncode == 0, done.stderr


def test_triton_on_windows_takes_pips_cuda_only_when_asked():
    env = environment("windows", ["triton-windows==3.2.0.post21", "setuptools", *RUNTIME])
    code = "from triton.backends.nvidia import compiler, driver as d; print(d.libcuda_dirs()[0])"
    code += "; print(compiler._path_to_binary('ptxas')[0])"
    own = env.torchmend(["run", "--", "python", "-c", code]).stdout.splitlines()
    pips = env.torchmend(["run", "--pip-cuda", "--", "python", "-c", code]).stdout.splitlines()
    assert ["backends" in line for line in own + pips] == [True, True, False, False]


def install_nvcc(prefix):
    packages = ["cuda-version=12.4", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cccl"]
    micromamba = [tools.require("micromamba"), "create", "-y", "-q", "-c", "conda-forge"]
    subprocess.run([*micromamba, "-p", prefix, *packages], check=True)


def test_a_real_extension_is_built_installed_and_undone(tmp_path):
    if tool := lab.missing_tool("linux"):
        pytest.skip(f"needs {tool}")
    env = lab.fresh("lin-healthy", tmp_path / "env")
    source = write_extension(tmp_path / "doubler")
    variables = {"CUDA_HOME": str(store.cached("nvcc-12.4", "1", install_nvcc))}
    done = env.torchmend(["build", source, "--gpu", "sm86", "--yes", "--json"], variables)
    assert done.returncode == 0, done.stdout + done.stderr
    steps = json.loads(done.stdout)["install"]["steps"]
    assert ("import:doubler", "passed") in [(step["name"], step["status"]) for step in steps]
    assert not (source / "build").exists()
    assert env.run(["-c", "import torch, doubler"]).returncode == 0
    assert env.torchmend(["undo", "--yes"]).returncode == 0
    assert not list(env.site_packages.glob("doubler*"))
