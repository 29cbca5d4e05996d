"""`run`, `run --print` and `activate`."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.builders import install, write
from tests.toolchain.machines import posix_only, real_venv
from torchmend.commands.main import main
from torchmend.commands.run import settings_lines
from torchmend.injected.activation import sitecustomize
from torchmend.model.errors import TorchmendError
from torchmend.toolchain.activation import activation
from torchmend.toolchain.variables import Variables

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
LOAD = "import ctypes; print(ctypes.CDLL('libcudart.so.99').answer())"


@pytest.fixture
def venv(tmp_path):
    return real_venv(tmp_path / "a venv")


def run(python, *words):
    return [sys.executable, "-m", "torchmend", "run", "--python", str(python), *words]


def output(command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def add_library(site_packages):
    source = write(site_packages / "nvidia/cuda_runtime/lib/a.c", "int answer() { return 42; }")
    name = "libcudart.so.99"
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", source.with_name(name)]
    subprocess.run([*command, source], check=True)


@posix_only
@needs_gcc
def test_a_library_from_pip_loads_only_under_run_or_its_printed_settings(venv):
    python, site_packages = venv
    add_library(site_packages)
    assert "cannot open shared object" in output([python, "-c", LOAD]).stderr
    assert output(run(python, "--", "python", "-c", LOAD)).stdout == "42\n"
    printed = output(run(python, "--print", "bash")).stdout
    assert output(["sh", "-c", f'{printed}python -c "{LOAD}"']).stdout == "42\n"


@posix_only
@needs_gcc
def test_activate_serves_the_program_and_its_children(tmp_path):
    add_library(tmp_path)
    child = f"subprocess.run([sys.executable, '-c', {LOAD!r}])"
    code = f"import subprocess, sys, torchmend; torchmend.activate(); {LOAD}; {child}"
    assert output([sys.executable, "-c", code], cwd=tmp_path).stdout == "42\n42\n"


def test_arguments_and_the_exit_status_pass_through(venv):
    words = ["--python", "a b", 'say "hi"', "--", "%PATH%", "$HOME"]
    code = "import json, sys; print(json.dumps([sys.prefix, *sys.argv[1:]])); sys.exit(7)"
    done = output(run(venv[0], "--", "python", "-c", code, *words))
    prefix, *seen = json.loads(done.stdout)
    assert (done.returncode, Path(prefix).name, seen) == (7, "a venv", words)


@posix_only
def test_ctrl_c_reaches_the_program(venv):
    code = (
        "import signal, sys, time; signal.signal(2, lambda *_: sys.exit(5)); "
        "print(flush=True); time.sleep(60)"
    )
    with subprocess.Popen(run(venv[0], "python", "-c", code), stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
    assert child.returncode == 5


def test_no_compiler_installs_the_hook_in_the_child(venv):
    code = "import sys; print(any(hasattr(f, 'is_torchmend_hook') for f in sys.meta_path))"
    assert output(run(venv[0], "--no-compiler", "python", "-c", code)).stdout == "True\n"
    install(venv[1], "triton", "2.0.0")
    assert "cannot run triton 2.0.0" in output(run(venv[0], "--no-compiler", "python")).stderr


@pytest.mark.parametrize("words", [[], ["--", "no-such-program"], ["--print", "cmd", "python"]])
def test_bad_usage(venv, capsys, words):
    assert main(["run", "--python", str(venv[0]), *words]) == 2
    assert capsys.readouterr().err.startswith("torchmend: ")


@pytest.mark.skipif(not shutil.which("sh") or os.pathsep != ":", reason="needs a POSIX shell")
@settings(max_examples=25)
@given(st.text("a '\"$`\\;&|%!\n(é", min_size=1))
def test_printed_values_stay_text(text):
    script = "\n".join(settings_lines(Variables({"A": text}, {"B": [text]}), "bash"))
    shown = output(["sh", "-c", f'B=old\n{script}\nprintf %s "$A|$B"'], encoding="utf-8").stdout
    assert shown == f"{text}|{text}:old"


def test_lines_for_windows_shells():
    chosen = Variables({"A.B": "100% & it's $x", "CC": None})
    assert settings_lines(chosen, "cmd") == ['set "A.B=100%% & it\'s $x"', 'set "CC="']
    expected = ["${env:A.B} = '100% & it''s $x'", "${env:CC} = $null"]
    assert settings_lines(chosen, "powershell") == expected


def test_the_start_up_module_runs_the_one_that_it_hides(venv, tmp_path):
    folder = write(tmp_path / "hook/sitecustomize.py", sitecustomize(["it's 测试"])).parent
    command, environ = [venv[0], "-c", "print('main')"], {**os.environ, "PYTHONPATH": str(folder)}
    alone = output(command, env=environ)
    assert (alone.stdout, alone.stderr) == ("main\n", "")
    other = write(tmp_path / "other/sitecustomize.py", "print('own')").parent
    environ["PYTHONPATH"] += f"{os.pathsep}{other}"
    assert output(command, env=environ).stdout == "own\nmain\n"


def add_pip_cuda(computer, import_library=True):
    runtime = {"nvidia/cuda_runtime/include/cuda.h": "h", "nvidia/cuda_runtime/bin/cudart.dll": ""}
    runtime |= {"nvidia/cuda_runtime/lib/libcudart.so.12": ""}
    runtime |= {"nvidia/cuda_runtime/lib/x64/cuda.lib": "own"} if import_library else {}
    computer.env.add("nvidia-cuda-runtime-cu12", "12.4.127", runtime)
    ptxas = {f"nvidia/cuda_nvcc/bin/ptxas{computer.exe}": ""}
    computer.env.add("nvidia-cuda-nvcc-cu12", "12.4.131", ptxas)


def cuda_path(computer, forced=False):
    found = activation(computer.site(), computer.environ, forced).values.get("CUDA_PATH")
    return found and Path(found)


def test_cuda_path_names_a_complete_tree_and_nothing_is_moved(windows):
    add_pip_cuda(windows)
    before = sorted(windows.env.prefix.rglob("*"))
    tree = cuda_path(windows)
    assert all(
        (tree / p).is_file() for p in ("bin/ptxas.exe", "include/cuda.h", "lib/x64/cuda.lib")
    )
    assert sorted(windows.env.prefix.rglob("*")) == before


def test_triton_keeps_its_own_cuda_unless_asked(windows):
    add_pip_cuda(windows, import_library=False)
    windows.add_triton()
    assert cuda_path(windows) is None
    assert (cuda_path(windows, forced=True) / "lib/x64/cuda.lib").read_text() == "bundled"
    assert cuda_path(windows) is None


@posix_only
def test_a_tree_without_nvcc_does_not_hide_a_toolkit(linux):
    add_pip_cuda(linux)
    assert (cuda_path(linux) / "lib64/libcudart.so").is_file()
    linux.add_toolkit("12.4")
    assert cuda_path(linux) is None


def test_import_libraries_come_from_nvidias_archive(windows, monkeypatch):
    add_pip_cuda(windows, import_library=False)
    assert cuda_path(windows) is None
    mirror = write(windows.root / "mirror/redistrib_12.4.1.json", "[]").parent
    monkeypatch.setenv("TORCHMEND_CUDA_ARCHIVES", mirror.as_uri())
    with pytest.raises(TorchmendError, match="does not lead to"):
        cuda_path(windows, forced=True)
    with zipfile.ZipFile(mirror / "cudart.zip", "w") as archive:
        archive.writestr("cuda_cudart-archive/lib/x64/cuda.lib", "fetched")
    digest = hashlib.sha256((mirror / "cudart.zip").read_bytes()).hexdigest()
    entry = {"windows-x86_64": {"relative_path": "cudart.zip", "sha256": digest}}
    write(mirror / "redistrib_12.4.1.json", json.dumps({"cuda_cudart": entry}))
    assert (cuda_path(windows, forced=True) / "lib/x64/cuda.lib").read_text() == "fetched"


def test_forcing_an_incomplete_cuda_is_refused(windows):
    with pytest.raises(TorchmendError, match="install cuda"):
        cuda_path(windows, forced=True)


def test_msvc_is_added_and_a_broken_cc_left_out(windows):
    windows.add_triton()
    toolset = windows.add_msvc()
    windows.add_sdk()
    windows.environ["CC"] = "gone"
    chosen = activation(windows.site(), windows.environ)
    assert chosen.notes == ["CC is not on PATH, so it is left out."]
    windows.environ = chosen.applied_to(windows.environ)
    toolchain = windows.snapshot().toolchain
    assert (toolchain.triton_c.kind, toolchain.inductor_cxx.version) == ("tcc", toolset.name)
    assert windows.findings() == []
