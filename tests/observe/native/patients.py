"""Tiny environments with real binaries in them, and what the native rules say about them."""

from dataclasses import replace
from unittest import mock

from tests.builders import FakeEnv, write
from tests.observe.binaries.samples import pe
from torchmend.diagnose.causes.gpu_unsupported_by_package import packages_fit_the_gpu
from torchmend.diagnose.faults.native import native_modules_load
from torchmend.model.finding import Finding
from torchmend.model.machine import Machine
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate
from torchmend.observe.environment.machine import with_stated_facts
from torchmend.observe.native import windows
from torchmend.observe.native.collect import collect_native

MUTEX = ["_Mtx_lock", "_Mtx_init_in_situ"]
TORCH_SYMBOL = "?call@add@_ops@at@@SAXXZ"
NEWER_TORCH_SYMBOL = "?call@newer@_ops@at@@SAXXZ"


def runtime(version="14.44.35208.0", exports=MUTEX):
    return pe(exports=exports, version=version)


class Patient(FakeEnv):
    """`foreign`, `variables` and `interpreter` set how it is looked at, on any host."""

    def __init__(self, root, platform):
        super().__init__(root, platform)
        self.system = root / "System32"
        self.foreign, self.variables, self.interpreter = False, {}, {}
        if platform == "windows":
            write(self.python, pe())
            write(self.prefix / "python312.dll", pe())
            write(self.system / "msvcp140.dll", runtime())

    def site(self, view=None):
        site = open_site(locate(str(self.python)), view)
        interpreter = replace(site.interpreter, **self.interpreter)
        return replace(
            site, foreign=self.foreign, variables=self.variables, interpreter=interpreter
        )

    def snapshot(self, gpu=None, view=None):
        site = self.site(view)
        with mock.patch.object(windows, "system32", return_value=str(self.system)):
            report = collect_native(site)
        return Snapshot(
            platform=site.platform,
            interpreter=site.interpreter,
            distributions=site.distributions,
            torch=site.torch,
            machine=with_stated_facts(Machine(), gpu, None),
            native=report,
        )

    def findings(self, **options):
        snapshot = self.snapshot(**options)
        results = (*native_modules_load(snapshot), *packages_fit_the_gpu(snapshot))
        return [found for found in results if isinstance(found, Finding)]

    def verdicts(self, **options):
        return [(f.code, f.severity, f.packages[0]) for f in self.findings(**options)]

    def add_windows_torch(self, cuda=None, files=(), gpu_code=b"", strings=()):
        libraries = {
            "c10": pe({"msvcp140.dll": MUTEX}, ["c10"]),
            "torch_cpu": pe({"c10.dll": ["c10"]}, [TORCH_SYMBOL]),
            "torch_python": pe({"torch_cpu.dll": [TORCH_SYMBOL]}, ["init"], strings=strings),
        }
        if cuda:
            cudart = f"cudart64_{cuda[:2]}"
            libraries[cudart] = pe(exports=["cudaMalloc"])
            needs = {f"{cudart}.dll": ["cudaMalloc"]}
            libraries["torch_cuda"] = pe(needs, ["launch"], gpu_code=gpu_code)
        own = {f"torch/lib/{name}.dll": data for name, data in libraries.items()}
        own["torch/__init__.py"] = 'dlls = glob.glob(os.path.join(th_dll_path, "*.dll"))'
        own["torch/_C.cp312-win_amd64.pyd"] = pe({"torch_python.dll": ["init"]})
        label = f"cu{cuda.replace('.', '')}" if cuda else "cpu"
        self.add_torch(f"2.6.0+{label}", cuda, own | dict(files))

    def add_extension(self, module, source="from . import _C", name="ext", files=(), **details):
        own = {f"{name}/__init__.py": source, f"{name}/_C.pyd": module}
        self.add(name, "1.0", own | dict(files), **details)
