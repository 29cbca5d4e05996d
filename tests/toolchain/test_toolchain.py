"""What `check` says of compilers, toolkits and their folders."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.builders import snapshot, write
from tests.toolchain.machines import posix_only
from torchmend.commands.output.stack import toolchain_rows
from torchmend.diagnose.unchecked import unknown_toolchain
from torchmend.model.serialize import from_data, to_data
from torchmend.model.toolchain import Toolchain
from torchmend.observe.compilers import collect_toolchain


def test_tinycc_alone_is_healthy(windows):
    windows.add_triton()
    assert [(f.code, f.severity) for f in windows.findings()] == [("cxx-compiler-missing", "note")]
    assert dict(toolchain_rows(windows.snapshot()))["Triton C"] == "TinyCC, from Triton's own files"


def test_only_a_developer_prompt_displaces_tinycc(windows):
    windows.add_triton()
    toolset = windows.add_msvc()
    windows.add_sdk()
    windows.add_program("cl")
    assert windows.snapshot().toolchain.triton_c.kind == "tcc"
    windows.open_prompt(toolset)
    assert windows.snapshot().toolchain.triton_c.name == "MSVC 14.38.33130"
    assert windows.faults() == []


def test_an_early_triton_ignores_the_developer_prompt(windows):
    windows.add_triton(reads_prompt=False)
    windows.open_prompt(windows.add_msvc())
    assert windows.snapshot().toolchain.triton_c.kind == "tcc"


def test_a_half_set_prompt_is_an_error(windows):
    windows.add_triton()
    windows.environ["VCINSTALLDIR"] = str(windows.root)
    assert windows.faults() == [("cc-misconfigured", "error")]


def test_a_half_installed_sdk_matters_only_to_msvc(windows):
    windows.add_triton()
    toolset = windows.add_msvc()
    windows.add_sdk(whole=False)
    assert windows.faults() == []
    windows.open_prompt(toolset)
    assert windows.faults() == [("windows-sdk-missing", "error")]
    assert "ucrt.lib" in windows.findings()[0].evidence[0]
    windows.add_sdk("10.0.19041.0")
    assert windows.faults() == []


@pytest.mark.parametrize(
    ("value", "problem", "is_mended"),
    [
        ("{folder}", "is a folder", True),
        ("{cl};", "semicolon", True),
        ('"{cl}"', "quotes", True),
        ("{folder}/gone.exe", "does not exist", False),
        ("clang", "is not on PATH", False),
    ],
)
def test_a_wrong_cc(windows, value, problem, is_mended):
    windows.add_triton()
    cl = windows.add_msvc() / "bin/Hostx64/x64/cl.exe"
    windows.add_sdk()
    windows.environ["CC"] = value.format(cl=cl, folder=cl.parent)
    finding = windows.findings()[0]
    assert (finding.code, finding.severity) == ("cc-misconfigured", "error")
    assert problem in finding.evidence[0]
    assert (f"Set CC to {cl}" in finding.fix.steps[0]) == is_mended
    windows.environ["CC"] = str(cl.with_suffix(""))
    assert windows.faults() == []


@posix_only
def test_no_c_compiler_matters_only_to_a_triton_that_calls_one(linux):
    assert linux.faults() == []
    linux.add_triton()
    assert linux.faults() == [("c-compiler-missing", "error")]
    assert [goal.target for goal in linux.findings()[0].fix.goals] == ["no-compiler"]
    assert linux.faults(no_compiler_hook=True) == []
    linux.add_program("clang")
    assert linux.faults() == []


@posix_only
def test_triton_cannot_start_a_cc_with_arguments(linux):
    linux.add_triton()
    linux.add_gcc(12)
    linux.add_program("ccache")
    linux.environ["CC"] = "ccache gcc"
    assert linux.faults() == [("cc-misconfigured", "error")]


@posix_only
@pytest.mark.parametrize(
    ("cuda", "gcc", "codes"),
    [
        ("12.4", 13, []),
        ("12.8", 13, []),
        ("13.0", 13, ["cuda-toolkit-mismatch"]),
        ("12.4", 14, ["compiler-cuda-mismatch"]),
    ],
)
def test_toolkit_faults_are_notes(linux, cuda, gcc, codes):
    linux.add_gcc(gcc)
    linux.add_toolkit(cuda)
    assert [(f.code, f.severity) for f in linux.findings()] == [(code, "note") for code in codes]


@posix_only
def test_a_stale_cuda_home_is_noted_and_no_toolkit_is_not(linux):
    linux.add_gcc(12)
    assert linux.findings() == []
    linux.environ["CUDA_HOME"] = str(linux.root / "gone")
    assert [finding.code for finding in linux.findings()] == ["cuda-toolkit-missing"]


def test_cuda_home_comes_before_cuda_path(windows):
    windows.add_toolkit("12.4", "CUDA_PATH")
    windows.add_toolkit("11.8", "CUDA_HOME")
    finding = windows.findings()[-1]
    assert finding.title.startswith("The CUDA toolkit is 11.8")
    assert "cuda-12.4" in finding.fix.steps[0]


def test_a_cache_under_a_file_is_an_error(windows):
    windows.add_triton()
    windows.environ["TRITON_CACHE_DIR"] = str(windows.root / "new" / "cache")
    assert windows.faults() == []
    assert not (windows.root / "new").exists()
    write(windows.root / "new")
    assert windows.faults() == [("cache-unwritable", "error")]


@pytest.mark.parametrize(
    ("length", "source", "long_paths", "expected"),
    [
        (55, "uuid4()", False, []),
        (100, "uuid4()", False, ["warning"]),
        (130, "uuid4()", False, ["error"]),
        (130, "uuid4()", True, []),
        (120, "str(uuid.uuid4())[:8]", False, []),
        (130, "normalize_path", False, []),
    ],
)
def test_long_cache_paths(windows, monkeypatch, length, source, long_paths, expected):
    monkeypatch.setattr("torchmend.system.registry.long_paths_enabled", lambda: long_paths)
    windows.add_triton(cache_source=source)
    windows.environ["TRITON_CACHE_DIR"] = windows.root.anchor.ljust(length, "c")
    assert [level for code, level in windows.faults() if code == "path-too-long"] == expected


def test_torchs_deepest_file_past_the_limit(windows, monkeypatch):
    monkeypatch.setattr("torchmend.system.registry.long_paths_enabled", lambda: False)
    monkeypatch.setattr("torchmend.observe.compilers.windows._DEEPEST_TORCH_FILE", 260)
    assert windows.faults() == []
    record = next(windows.env.site_packages.glob("torch-*/RECORD"))
    record.write_text(f"{record.read_text()}torch/{'d' * 250}.h,,\n")
    assert windows.faults() == [("path-too-long", "warning")]


@pytest.mark.parametrize(
    ("name", "code_page", "fails"),
    [("José", "cp1252", False), ("测试", "cp1252", True), ("测试", "cp936", False)],
)
def test_only_letters_outside_the_code_page_matter(windows, monkeypatch, name, code_page, fails):
    monkeypatch.setattr("torchmend.system.registry.ansi_code_page", lambda: code_page)
    windows.add_triton()
    windows.environ["TMPDIR"] = str(write(windows.root / name / "file").parent)
    assert windows.faults() == [("path-non-ascii", "warning")] * fails


def test_another_system_and_a_pasted_list_are_unknown(windows):
    unknown = collect_toolchain(replace(windows.site(), foreign=True))
    assert [u.what for u in unknown_toolchain(snapshot(toolchain=unknown))] == ["compilers"]
    assert len(list(unknown_toolchain(snapshot("triton-windows==3.2.0")))) == 1
    assert toolchain_rows(snapshot("torch==2.6.0", toolchain=unknown)) == []


def test_a_toolchain_survives_json(windows):
    windows.add_msvc()
    windows.add_toolkit("12.4")
    found = windows.snapshot().toolchain
    assert from_data(Toolchain, to_data(found)) == found


@posix_only
@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_the_version_read_from_files_is_the_one_that_gcc_states(linux):
    linux.environ["CC"] = shutil.which("gcc")
    stated = subprocess.check_output(["gcc", "-dumpversion"], text=True).strip()
    read = linux.snapshot().toolchain.triton_c.version
    assert read is None or read.split(".")[0] == stated.split(".")[0]
