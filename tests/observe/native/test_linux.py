"""Each verdict of the model is compared with what the real loader does."""

import os
import subprocess
import sys

import pytest

from tests.observe.binaries.samples import elf, needs_elf_compiler
from tests.observe.native.patients import Patient

pytestmark = needs_elf_compiler
TORCH_SYMBOL, NEWER_SYMBOL = "_ZN2at4_ops3add4callEv", "_ZN2at4_ops5newer4callEv"
NVJITLINK = "nvidia/nvjitlink/lib/libnvJitLink.so.12"
# Loads its libraries in the way of torch: the global ones, again after preloading, then the rest.
TORCH = """
import ctypes, glob, os
here = os.path.dirname(__file__)
global_deps_lib_path = here + "/lib/libtorch_global_deps.so"
try:
    ctypes.CDLL(global_deps_lib_path, mode=ctypes.RTLD_GLOBAL)
except OSError:
    cuda_libs = [
        "{}.so.*[0-9]",
        "{}.so.*[0-9]",
    ]
    for pattern in cuda_libs:
        ctypes.CDLL(glob.glob(here + "/../nvidia/*/lib/" + pattern)[0])
    ctypes.CDLL(global_deps_lib_path, mode=ctypes.RTLD_GLOBAL)
ctypes.CDLL(glob.glob(here + "/_C.*.so")[0])
"""


class LinuxPatient(Patient):
    def __init__(self, root):
        super().__init__(root, "linux")
        self.root = root

    def build(self, relative, *symbols, **options):
        return elf(self.site_packages / relative, *symbols, **options)

    def record(self, name, version, *paths, files=(), **details):
        built = {
            path.relative_to(self.site_packages).as_posix(): path.read_bytes() for path in paths
        }
        self.add(name, version, built | dict(files), **details)

    def add_nvjitlink(self, version):
        self.nvjitlink = nvjitlink(self.site_packages / NVJITLINK, version)
        self.record("nvidia-nvjitlink-cu12", version, self.nvjitlink)

    def add_cuda_torch(self, order=("libcusparse", "libnvJitLink"), tag="runpath"):
        self.add_nvjitlink("12.4")
        sparse = self.build(
            "nvidia/cusparse/lib/libcusparse.so.12",
            ["cusparseCreate"],
            ["__nvJitLinkComplete_12_4"],
            links=[self.nvjitlink],
            **{tag: "$ORIGIN/../../nvjitlink/lib"},
        )
        self.record("nvidia-cusparse-cu12", "12.3", sparse)
        rpath = "$ORIGIN/../../nvidia/cusparse/lib"
        first = self.build("torch/lib/libtorch_global_deps.so", links=[sparse], rpath=rpath)
        self.cpu = self.build("torch/lib/libtorch_cpu.so", [TORCH_SYMBOL])
        name = "torch/_C.cpython-312-x86_64-linux-gnu.so"
        module = self.build(name, links=[self.cpu], rpath="${ORIGIN}/lib")
        files = {
            "torch/__init__.py": TORCH.format(*order),
            "torch/version.py": "__version__ = '2.5.1'\ncuda = '12.4'",
        }
        requires = ["nvidia-nvjitlink-cu12==12.4", "nvidia-cusparse-cu12==12.3"]
        self.record("torch", "2.5.1", first, self.cpu, module, files=files, requires=requires)

    def add_module(self, *imports, links=(), **options):
        module = self.build("ext/_C.so", (), imports, links=[self.cpu, *links], **options)
        source = "import torch\nfrom . import _C"
        self.record("ext", "1.0", module, files={"ext/__init__.py": source})

    def checked(self, module="torch"):
        """The findings, once the real import has agreed with them."""
        variables = {k: v for k, v in os.environ.items() if not k.startswith("LD_")}
        real = subprocess.run(
            [sys.executable, "-S", "-B", "-c", f"import {module}"],
            cwd=self.site_packages,
            env=variables | self.variables,
            capture_output=True,
            text=True,
        )
        findings = self.findings()
        # Our modules have no entry point, which Python notices only once they are loaded.
        failed = real.returncode != 0 and "module export function" not in real.stderr
        assert failed == any(f.severity == "error" for f in findings), real.stderr
        return findings


def nvjitlink(path, version):
    return elf(path, [f"__nvJitLinkComplete_{version.replace('.', '_')}"], version=path.name)


@pytest.fixture
def env(tmp_path):
    return LinuxPatient(tmp_path)


def test_a_healthy_stack(env):
    env.add_cuda_torch()
    env.add_module(TORCH_SYMBOL, weak=[NEWER_SYMBOL])
    assert env.checked("ext") == []


def test_a_symbol_of_another_torch(env):
    env.add_cuda_torch()
    env.add_module(TORCH_SYMBOL, NEWER_SYMBOL)
    (finding,) = env.checked("ext")
    assert finding.code == "extension-torch-mismatch"
    assert "at::_ops::newer::call, not in torch/lib/libtorch_cpu.so" in finding.evidence[0]


def test_an_old_cuda_wheel_is_put_back_to_torchs_pin(env):
    env.add_cuda_torch()
    (env.site_packages / "nvidia_nvjitlink_cu12-12.4.dist-info").rename(env.root / "gone")
    env.add_nvjitlink("12.1")
    (finding,) = env.checked()
    assert finding.code == "cuda-library-mismatch"
    assert finding.fix.install == ("nvidia-nvjitlink-cu12==12.4",)


def test_every_absent_cuda_wheel_is_asked_for(env):
    env.add_cuda_torch()
    for path in list(env.site_packages.glob("nvidia*")):
        path.rename(env.root / path.name)
    (finding,) = env.checked()
    assert finding.code == "cuda-library-missing"
    assert finding.fix.install == ("nvidia-nvjitlink-cu12==12.4", "nvidia-cusparse-cu12==12.3")
    env.foreign = True
    assert env.findings() == []


@pytest.mark.parametrize(
    ("options", "broken"),
    [({}, True), ({"tag": "rpath"}, False), ({"order": ("libnvJitLink", "libcusparse")}, False)],
)
def test_ld_library_path_beats_runpath_but_not_rpath_or_a_preload(env, options, broken):
    env.add_cuda_torch(**options)
    system = nvjitlink(env.root / "cuda" / "libnvJitLink.so.12", "12.1")
    env.variables = {"LD_LIBRARY_PATH": f"/nowhere:{system.parent}"}
    findings = env.checked()
    assert [finding.code for finding in findings] == ["cuda-library-mismatch"] * broken
    assert all(str(system) in f.evidence[0] and NVJITLINK in f.evidence[1] for f in findings)


def test_an_extension_for_another_cuda(env):
    env.add_cuda_torch()
    env.add_module(links=[elf(env.root / "libcudart.so.19")])
    (finding,) = env.checked("ext")
    assert finding.title == "ext 1.0 was built for CUDA 19, and torch for CUDA 12.4"


def test_a_symbol_version_that_the_system_lacks(env):
    env.add_cuda_torch()
    future = elf(env.root / "libm.so.6", ["cos"], version="GLIBC_9.1")
    env.add_module("cos", links=[future])
    (finding,) = env.checked("ext")
    assert finding.code == "system-library-old"
    assert "needs GLIBC_9.1" in finding.evidence[0]


def test_a_cut_library(env):
    env.add_cuda_torch()
    env.nvjitlink.write_bytes(env.nvjitlink.read_bytes()[:1000])
    (finding,) = env.checked()
    assert (finding.code, finding.packages[0]) == ("broken-install", "nvidia-nvjitlink-cu12")


def test_the_parts_of_cudnn_from_two_places_are_a_warning(env):
    env.add_cuda_torch()
    main = env.build("nvidia/cudnn/lib/libcudnn.so.9", runpath="$ORIGIN")
    env.record("nvidia-cudnn-cu12", "9.1", main, env.build("nvidia/cudnn/lib/libcudnn_ops.so.9"))
    env.build("torch/lib/libtorch_cpu.so", links=[main], rpath="$ORIGIN/../../nvidia/cudnn/lib")
    assert env.checked() == []
    other = elf(env.root / "cuda" / "libcudnn_ops.so.9", strings=["another release" * 999])
    env.variables = {"LD_LIBRARY_PATH": str(other.parent)}
    assert [(f.code, f.severity) for f in env.checked()] == [("cuda-library-mismatch", "warning")]


def test_the_other_cxx_abi_is_named(env):
    env.add_cuda_torch()
    c10 = env.build("torch/lib/libc10.so", ["_ZN3c104warnERKSs"], rpath="$ORIGIN")
    env.build("torch/lib/libtorch_cpu.so", links=[c10], rpath="$ORIGIN")
    env.add_module("_ZN3c104warnERKNSt7__cxx1112basic_stringIcEE")
    assert "this torch needs a cxx11abiFALSE build" in env.checked("ext")[0].evidence[2]


def test_the_symbols_of_an_absent_library_are_not_asked_of_its_namesake(env):
    env.add_cuda_torch()
    absent = elf(env.root / "libcusparseLt.so.77", ["cusparseLtInit"])
    sparse = env.site_packages / "nvidia/cusparse/lib/libcusparse.so.12"
    env.build("torch/lib/libtorch_cpu.so", (), ["cusparseLtInit"], links=[sparse, absent])
    assert [finding.code for finding in env.checked()] == ["cuda-library-missing"]


def test_a_library_that_torch_opens_at_first_use_is_a_warning(env):
    env.add_cuda_torch()
    env.build("torch/lib/libtorch_cuda_linalg.so", links=[elf(env.root / "libcusolver.so.77")])
    (finding,) = env.checked()
    assert (finding.code, finding.breaks) == ("cuda-library-missing", "torch.linalg on the GPU")


@pytest.mark.parametrize(("folder", "found"), [("cusparselt", True), ("nvidia/cusparselt", False)])
def test_a_wheel_that_torch_preloads_only_after_a_failure_must_be_on_its_rpath(
    tmp_path, folder, found
):
    patient = LinuxPatient(tmp_path)
    patient.add_cuda_torch(order=("libcusparse", "libcusparseLt"))
    library = patient.build(f"{folder}/lib/libcusparseLt.so.0", ["cusparseLtInit"])
    patient.record("nvidia-cusparselt-cu12", "0.7.1", library)
    module = patient.build(
        "torch/_C.cpython-312-x86_64-linux-gnu.so",
        links=[patient.cpu, library],
        rpath="${ORIGIN}/lib:${ORIGIN}/../cusparselt/lib",
    )
    first = patient.site_packages / "torch/lib/libtorch_global_deps.so"
    files = {"torch/__init__.py": TORCH.format("libcusparse", "libcusparseLt")}
    patient.record("torch", "2.5.1", first, patient.cpu, module, files=files)
    assert bool(patient.checked()) != found
