"""Reading an environment from its files."""

import ast
import os
import subprocess
import sys
import venv

import pytest

import torchmend
from tests.builders import FakeEnv, install, verdicts, write
from torchmend.diagnose.engine import diagnose
from torchmend.model.machine import Machine
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import locate

TRITON = {"triton/__init__.py": "", "triton/compiler.py": "x = 1\n"}


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PYTHONNOUSERSITE", "1")


def take(path):
    return collect(locate(path), machine=Machine())


def codes(path):
    """Without what depends on this machine's compilers and runtimes."""
    return [pair for pair in verdicts(take(path)) if not pair[0].startswith(("c-", "cxx", "vc-"))]


def real_venv(folder):
    venv.create(folder, symlinks=os.name != "nt")
    found = take(folder).interpreter
    return found.executable, type(folder)(found.site_packages)


def test_the_search_path_is_the_one_that_python_computes(tmp_path):
    python, site = real_venv(tmp_path / "模型 env é")
    for name in ("plain", "first", "last"):
        (tmp_path / name).mkdir()
    write(site / "a.pth", f"# comment\n{tmp_path / 'plain'}\nmissing\n")
    write(site / "b.pth", f"import sys; sys.path.insert(0, {str(tmp_path / 'first')!r})\n")
    write(
        site / "c.pth",
        f"import sys, os; sys.path.append(os.path.join({str(tmp_path)!r}, 'last'))\n",
    )
    code = "import sys, os; print(ascii([*filter(os.path.isdir, sys.path)]))"
    real = subprocess.run([python, "-c", code], capture_output=True, text=True, check=True).stdout
    interpreter = take(python).interpreter
    # Python reads a venv's .pth files twice.
    expected = list(dict.fromkeys(map(os.path.realpath, ast.literal_eval(real))))
    expected = [folder for folder in expected if folder != os.path.realpath(interpreter.prefix)]
    assert list(map(os.path.realpath, interpreter.search_path)) == expected
    assert (interpreter.kind, interpreter.version) == ("venv", sys.version.split()[0])


def test_nothing_of_the_environment_is_run_or_written(tmp_path):
    python, site = real_venv(tmp_path / "env")
    trace = tmp_path / "imported"
    install(site, "torch", "2.6.0", {"torch/__init__.py": f"open({str(trace)!r}, 'w').close()"})
    write(site / "eager.pth", "import torch\n")
    before = sorted((tmp_path / "env").rglob("*"))
    diagnosis = torchmend.check(python)
    assert not trace.exists()
    assert sorted((tmp_path / "env").rglob("*")) == before
    assert any("eager.pth" in unchecked.why for unchecked in diagnosis.unchecked)
    subprocess.run([python, "-c", ""], check=True)
    assert trace.exists()


@pytest.mark.parametrize("platform", ["windows", "linux"])
def test_either_system_is_read_from_any_host(tmp_path, platform):
    env = FakeEnv(tmp_path, platform)
    env.add_torch()
    examined = take(env.prefix)
    assert (examined.platform, examined.torch.cuda) == (platform, "12.4")
    assert examined.interpreter.version.startswith("3.12")
    assert codes(env.prefix) == []


@pytest.mark.parametrize(
    ("source", "backend"),
    [
        ("cuda = None\nhip = '6.2'", "rocm"),
        ("cuda = None\nxpu = '20250001'", "xpu"),
        ("cuda = None", "cpu"),
    ],
)
def test_other_builds_of_torch(tmp_path, source, backend):
    env = FakeEnv(tmp_path)
    env.add_torch(files={"torch/version.py": f"__version__ = '2.6.0'\n{source}\n"})
    assert take(env.prefix).torch.backend == backend


def test_a_venv_whose_python_is_gone_is_still_examined(tmp_path):
    home = tmp_path / "gone"
    write(tmp_path / "v/pyvenv.cfg", f"home = {home}\nversion = 3.11.7\n")
    site = tmp_path / (
        "v/Lib/site-packages" if os.name == "nt" else "v/lib/python3.11/site-packages"
    )
    install(site, "torch", "2.6.0")
    install(site, "torchvision", "0.20.1")
    assert [code for code, _ in codes(tmp_path / "v")] == [
        "wrong-python",
        "extension-torch-mismatch",
    ]


def test_a_file_that_only_looks_like_python(tmp_path):
    assert codes(write(tmp_path / "python", "not a program")) == [("wrong-python", "error")]


def test_an_embedded_python_needs_import_site(tmp_path):
    env = FakeEnv(tmp_path, "windows")
    env.add_torch()
    write(env.prefix / "python312._pth", "python312.zip\r\n.\r\n#import site\r\n")
    assert codes(env.prefix) == [("wrong-python", "error")]
    write(env.prefix / "python312._pth", "python312.zip\r\n.\r\nimport site\r\n")
    assert (take(env.prefix).interpreter.kind, codes(env.prefix)) == ("embedded", [])


@pytest.mark.parametrize(
    "damage", [b"", b"\xff\xfe\x00junk\x00" * 50, b"Version: banana\nRequires-Dist: torch ((("]
)
@pytest.mark.parametrize("name", ["METADATA", "RECORD", "WHEEL", "direct_url.json"])
def test_corrupt_metadata_is_survived(tmp_path, monkeypatch, name, damage):
    monkeypatch.setenv("TORCHMEND_DEBUG", "1")
    env = FakeEnv(tmp_path)
    env.add_torch()
    write(env.add("torchvision", "0.21.0") / name, damage)
    (env.add("xformers", "0.0.29.post3") / name).unlink(missing_ok=True)
    (env.site_packages / "xformers-0.0.29.post3.dist-info" / name).mkdir()
    assert {"torch", "torchvision", "xformers"} == take(env.prefix).installed.keys()
    assert codes(env.prefix) == []


@pytest.mark.skipif(os.name == "nt", reason="needs links and pipes")
def test_files_that_cannot_be_read_are_survived(tmp_path):
    env = FakeEnv(tmp_path)
    env.add_torch()
    os.mkfifo(env.site_packages / "pipe.pth")
    (env.site_packages / "loop-1.0.dist-info").symlink_to("loop-1.0.dist-info")
    (env.site_packages / "torch/version.py").chmod(0)
    assert take(env.prefix).torch.version == "2.6.0+cu124"


def test_a_missing_file_is_found_but_not_a_trimmed_one(tmp_path):
    env = FakeEnv(tmp_path)
    files = ("torch/optim.py", "torch/include/a.h", "torch/test/b.py")
    env.add_torch(files=dict.fromkeys(files, ""))
    for name in files[1:]:
        (env.site_packages / name).unlink()
    assert codes(env.prefix) == []
    (env.site_packages / files[0]).unlink()
    finding = diagnose(take(env.prefix)).findings[0]
    assert (finding.code, finding.fix.install) == ("broken-install", ("torch==2.6.0",))
    assert files[0] in finding.evidence[0]


@pytest.mark.parametrize(
    ("last", "expected"), [("cu11", [("cuda-library-mismatch", "error")]), ("cu12", [])]
)
def test_a_library_overwritten_by_another_cuda(tmp_path, last, expected):
    env = FakeEnv(tmp_path)
    env.add_torch(requires=["nvidia-nccl-cu12==2.21.5"])
    for flavour, content in sorted(
        {"cu11": "old", "cu12": "newer"}.items(), key=lambda item: item[0] == last
    ):
        env.add(f"nvidia-nccl-{flavour}", "2.21.5", {"nvidia/nccl/lib/libnccl.so.2": content})
    assert codes(env.prefix) == expected


def test_two_records_of_one_package(tmp_path):
    env = FakeEnv(tmp_path)
    os.utime(env.add_torch("2.8.0") / "RECORD", (1, 1))
    env.add_torch("2.6.0")
    assert take(env.prefix).version_of("torch") == "2.6.0"
    assert codes(env.prefix) == [("broken-install", "warning")]


def test_a_shadowing_module_but_not_a_bare_folder(tmp_path):
    env = FakeEnv(tmp_path)
    env.add_torch()
    env.add("triton", "3.2.0", TRITON)
    write(
        env.site_packages / "x.pth", f"import sys; sys.path.insert(0, {str(tmp_path / 'mine')!r})"
    )
    write(tmp_path / "mine/triton/notes.txt")
    assert codes(env.prefix) == []
    write(tmp_path / "mine/triton.py")
    assert codes(env.prefix) == [("module-shadowed", "error")]


def test_a_copy_on_pythonpath_hides_the_environments_own(tmp_path, monkeypatch):
    _, site = real_venv(tmp_path / "env")
    install(site, "torch", "2.6.0")
    install(tmp_path / "other", "torch", "2.5.1")
    assert codes(tmp_path / "env") == []
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "other"))
    assert codes(tmp_path / "env") == [("module-shadowed", "warning")]


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("include/Python.h", None),
        ("libs/python312.lib", None),
        ("include/patchlevel.h", '#define PY_VERSION "3.10.11"'),
    ],
)
def test_headers_matter_once_triton_is_there(tmp_path, path, content):
    env = FakeEnv(tmp_path, "windows")
    env.add_torch()
    (env.prefix / path).unlink()
    if content:
        write(env.prefix / path, content)
    assert codes(env.prefix) == []
    env.add("triton-windows", "3.2.0.post21", TRITON)
    assert codes(env.prefix) == [("python-headers-missing", "error")]
