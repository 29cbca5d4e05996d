import pytest

from tests.builders import write
from tests.observe.binaries.samples import pe
from tests.observe.native.patients import NEWER_TORCH_SYMBOL, TORCH_SYMBOL, runtime
from torchmend.system.files import OverlayView

FITS = pe({"torch_cpu.dll": [TORCH_SYMBOL], "python312.dll": []})
MISFIT = pe({"TORCH_CPU.dll": [TORCH_SYMBOL, NEWER_TORCH_SYMBOL]})
NEW_COMPILER = pe({"msvcp140.dll": ["_Mtx_lock"]}, linker=(14, 44))


def add_triton(env):
    files = {
        "triton/__init__.py": "from ._C import libtriton",
        "triton/_C/libtriton.pyd": NEW_COMPILER,
    }
    env.add("triton-windows", "3.4.0", files)


def test_a_fitting_extension_is_sound(env):
    env.add_windows_torch()
    env.add_extension(FITS)
    assert env.findings() == []
    assert env.snapshot().native.sound == ("ext",)


def test_an_absent_export_names_file_symbol_and_owner(env):
    env.add_windows_torch()
    env.add_extension(MISFIT)
    (finding,) = env.findings()
    assert (finding.code, finding.severity) == ("extension-torch-mismatch", "error")
    assert finding.evidence[0] == (
        "ext/_C.pyd needs at::_ops::newer::call, which torch/lib/torch_cpu.dll (torch 2.6.0+cpu) "
        "does not export"
    )
    assert finding.breaks == "import ext"
    assert env.snapshot().native.sound == ()


@pytest.mark.parametrize(("ordinal", "faults"), [(1, 0), (2, 1)])
def test_imports_by_ordinal(env, ordinal, faults):
    env.add_windows_torch()
    env.add_extension(pe({"torch_cpu.dll": [ordinal]}))
    assert len(env.findings()) == faults


def test_a_staged_wheel_is_judged_before_it_is_installed(env, tmp_path):
    env.add_windows_torch()
    env.add_extension(MISFIT)
    staged = {str(env.site_packages / "ext" / "_C.pyd"): str(write(tmp_path / "new.pyd", FITS))}
    assert env.findings(view=OverlayView(staged, ())) == []


def test_a_delay_loaded_library_and_the_driver_are_not_missed(env):
    env.add_windows_torch()
    needs = {"torch_cpu.dll": [TORCH_SYMBOL], "nvcuda.dll": ["cuInit"], "api-ms-win-x.dll": ["f"]}
    env.add_extension(pe(needs, delayed=["cudnn64_9.dll"]))
    assert env.findings() == []


@pytest.mark.parametrize(
    ("version", "expected"),
    [("14.34.31931.0", [("vc-runtime-old", "error", "triton-windows")]), ("14.38.33135.0", [])],
)
def test_the_runtime_beside_python_beats_a_current_system32(env, version, expected):
    add_triton(env)
    path = write(env.prefix / "MSVCP140.dll", runtime(version))
    assert env.verdicts() == expected
    assert all(str(path) in finding.evidence[0] for finding in env.findings())


def test_an_old_runtime_serves_modules_that_initialise_their_mutexes(env):
    write(env.prefix / "msvcp140.dll", runtime("14.29.30139.0"))
    env.add_windows_torch(files={"torch/lib/new.dll": pe(linker=(14, 44))})
    assert env.findings() == []


def test_the_mutex_of_an_unknown_package_is_a_warning(env):
    write(env.prefix / "msvcp140.dll", runtime("14.29.30139.0"))
    env.add_extension(NEW_COMPILER)
    assert env.verdicts() == [("vc-runtime-old", "warning", "ext")]


def test_a_runtime_that_lacks_an_export_is_old(env):
    write(env.system / "msvcp140.dll", runtime("14.0.24215.1", ["_Mtx_lock"]))
    env.add_windows_torch()
    assert env.verdicts() == [("vc-runtime-old", "error", "torch")]


def test_a_packages_own_runtime_serves_it_unless_torch_loaded_another_first(env):
    write(env.prefix / "msvcp140.dll", runtime("14.29.30139.0"))
    env.add_windows_torch()
    own = {"ext/.libs/msvcp140.dll": runtime(exports=["new"])}
    env.add_extension(pe({"msvcp140.dll": ["new"]}), files=own)
    assert env.findings() == []
    env.add_extension(pe({"msvcp140.dll": ["new"], "torch_cpu.dll": [TORCH_SYMBOL]}), files=own)
    assert env.verdicts() == [("vc-runtime-old", "error", "ext")]


def test_blenders_runtime_wins_inside_blender_only(env, tmp_path):
    add_triton(env)
    write(env.prefix / "msvcp140.dll", runtime())
    write(tmp_path / "blender.crt" / "msvcp140.dll", runtime("14.29.30139.0"))
    assert env.findings() == []
    env.interpreter = {"host_program": str(write(tmp_path / "blender.exe", pe()))}
    (finding,) = env.findings()
    assert finding.code == "vc-runtime-old"
    assert "a test with python.exe does not show" in finding.evidence[1]
    assert "Blender" in finding.fix.summary


def test_an_absent_runtime_is_one_finding_but_unknown_on_another_system(env):
    (env.system / "msvcp140.dll").unlink()
    env.add_windows_torch()
    add_triton(env)
    env.add("other", "1", {"other/.libs/msvcp140.dll": runtime()})
    assert env.verdicts() == [("vc-runtime-missing", "error", "torch")]
    env.foreign = True
    assert env.findings() == []
    assert "msvcp140.dll" in env.snapshot().native.unchecked[0].why


def test_a_library_for_another_processor_is_passed_over(env):
    env.add_windows_torch()
    write(env.prefix / "msvcp140.dll", pe(machine=0xAA64))
    assert env.findings() == []
    (env.system / "msvcp140.dll").unlink()
    assert "built for aarch64" in env.findings()[0].evidence[0]


@pytest.mark.parametrize("harm", ["cut", "delete"])
def test_a_harmed_torch_library_is_not_blamed_on_extensions(env, harm):
    env.add_windows_torch()
    env.add_extension(FITS)
    path = env.site_packages / "torch/lib/torch_cpu.dll"
    path.unlink() if harm == "delete" else path.write_bytes(path.read_bytes()[:5000])
    (finding,) = env.findings()
    assert (finding.code, finding.packages[0]) == ("broken-install", "torch")
    assert finding.fix.goals[0].action == "reinstall"


def test_a_stray_library_breaks_a_torch_that_loads_its_whole_folder(env):
    env.add_windows_torch()
    write(env.site_packages / "torch/lib/leftover.dll", MISFIT)
    (finding,) = env.findings()
    assert finding.fix.steps == ("Move torch/lib/leftover.dll elsewhere.",)
    write(env.site_packages / "torch/__init__.py", "")
    assert env.findings() == []


def test_torch_searches_path_but_extensions_do_not(env, tmp_path):
    needs = {"torch_cpu.dll": [TORCH_SYMBOL], "cudart64_11.dll": ["f"]}
    write(tmp_path / "cuda" / "cudart64_11.dll", pe(exports=["f"]))
    env.add_windows_torch("12.4")
    env.add_extension(pe(needs))
    env.variables = {"PATH": f"relative;{tmp_path / 'cuda'}"}
    assert env.verdicts() == [("extension-cuda-mismatch", "error", "ext")]
    env.add_extension(pe(needs), "os.add_dll_directory(toolkit)\nfrom . import _C")
    assert env.findings() == []
    env.add_windows_torch("12.4", {"torch/lib/extra.dll": pe(needs)})
    assert env.findings() == []
    env.variables = {}
    assert env.verdicts() == [("cuda-library-missing", "error", "torch")]


def test_a_cuda_extension_beside_a_cpu_torch_blames_torch_where_there_is_a_gpu(env):
    env.add_windows_torch()
    env.add_extension(pe({"torch_cuda.dll": ["launch"], "cudart64_12.dll": ["cudaMalloc"]}))
    assert env.verdicts() == [("extension-cuda-mismatch", "error", "ext")]
    assert env.verdicts(gpu="sm86") == [("torch-cpu-build", "error", "torch")]


def test_a_module_linked_to_another_python(env):
    env.add_extension(pe({"python39.dll": ["Py_Initialize"]}))
    assert env.verdicts() == [("wheel-tag-mismatch", "error", "ext")]


def test_a_module_that_this_python_ignores_is_ignored(env):
    env.add_windows_torch()
    env.add_extension(FITS, files={"ext/_C.cp39-win_amd64.pyd": MISFIT})
    assert env.findings() == []


def test_torchs_copy_of_a_library_hides_an_extensions_own(env):
    env.add_windows_torch(files={"torch/lib/uv.dll": pe(exports=["old"])})
    module = pe({"torch_cpu.dll": [TORCH_SYMBOL], "uv.dll": ["new"]})
    env.add_extension(module, files={"ext/uv.dll": pe(exports=["new"])})
    assert env.verdicts() == [("library-conflict", "error", "ext")]


def test_a_package_without_a_record_is_found_by_its_folder(env):
    env.add_windows_torch()
    env.add_extension(MISFIT)
    (env.site_packages / "ext-1.0.dist-info" / "RECORD").unlink()
    assert env.verdicts() == [("extension-torch-mismatch", "error", "ext")]


@pytest.mark.parametrize(("target", "faults"), [("c10.c10", 0), ("c10.gone", 1)])
def test_a_forwarded_export_is_followed(env, target, faults):
    env.add_windows_torch()
    env.add("shim", "1", {"shim/shim.dll": pe(forwarders={"f": target})})
    env.add_extension(pe({"c10.dll": ["c10"], "shim.dll": ["f"]}))
    assert len(env.findings()) == faults


def test_nothing_is_missed_where_pythons_own_folder_cannot_be_seen(env):
    env.add_windows_torch()
    env.add_extension(FITS)
    (env.prefix / "python312.dll").unlink()
    (env.system / "msvcp140.dll").unlink()
    assert env.findings() == []


def test_the_system32_that_a_32_bit_program_sees_is_not_compared(env):
    env.add_windows_torch()
    write(env.system / "msvcp140.dll", pe(exports=["other"], machine=0x14C))
    assert env.findings() == []


def test_wines_stand_in_serves_unless_it_is_switched_off(env):
    env.add_windows_torch()
    stand_in = pe()
    write(env.system / "msvcp140.dll", stand_in[:64] + b"Wine builtin DLL" + stand_in[80:])
    assert env.findings() == []
    env.variables = {"WINEDLLOVERRIDES": "mshtml=d;msvcp140,vcomp140=n"}
    assert env.verdicts() == [("vc-runtime-missing", "error", "torch")]


def test_a_library_that_one_release_forgot_is_cured_by_the_next(env):
    files = {"torch/lib/fbgemm.dll": pe({"libomp140.x86_64.dll": ["f"]})}
    env.add_torch("2.4.0", None, files | {"torch/__init__.py": "glob('*.dll')"})
    (finding,) = env.findings()
    assert (finding.code, finding.fix.install) == ("system-library-missing", ("torch==2.4.1",))
