"""Loads torch on paper, then every other package that has native modules."""

import os
import re
from collections.abc import Iterator

from torchmend.knowledge.libraries import family_of
from torchmend.model.fault import LoadFault, Need
from torchmend.model.finding import Unchecked
from torchmend.model.native import NativeReport
from torchmend.observe.native.by_name import late_library_faults, variant_faults
from torchmend.observe.native.faults import deleted_copy, describe
from torchmend.observe.native.gpu_code import package_code, torch_architectures
from torchmend.observe.native.inventory import Inventory
from torchmend.observe.native.linux import LinuxProcess
from torchmend.observe.native.numpy_abi import (
    built_for_numpy_1,
    has_numpy_2,
    numpy_faults,
    numpy_problem,
)
from torchmend.observe.native.package import Package
from torchmend.observe.native.process import AnyProcess
from torchmend.observe.native.windows import WindowsProcess
from torchmend.observe.site import Site

_TORCH_MODULE = re.compile(r"_C\.[\w-]+\.(so|pyd)")
_MAX_FAULTS_A_PACKAGE = 12


def start_process(site: Site) -> AnyProcess:
    process = WindowsProcess if site.platform == "windows" else LinuxProcess
    return process(site, Inventory(site))


def survey(site: Site) -> NativeReport:
    bare = start_process(site)
    with_torch = bare.fork()
    unknown: set[str] = set()
    faults = list(dict.fromkeys(torch_faults(with_torch, unknown)))[:_MAX_FAULTS_A_PACKAGE]
    # What torch itself lacks is not reported again for each package that builds on it.
    settled = {fault.library for fault in faults if fault.kind in ("missing", "deleted", "damaged")}
    sound, gpu_code = [], []
    for name, binaries in bare.inventory.binaries.items():
        if not binaries or name == "torch" or name.startswith("nvidia-"):
            continue
        package = Package(site.installed[name], bare, with_torch)
        own = (fault for fault in _package_faults(package) if fault.library not in settled)
        faults += list(dict.fromkeys(own))[:_MAX_FAULTS_A_PACKAGE]
        if package.extensions and not package.problems and not package.unknown_libraries:
            sound.append(name)
        if code := package_code(package):
            gpu_code.append(code)
        unknown |= package.unknown_libraries
    return NativeReport(
        faults=tuple(faults),
        sound=tuple(sound) if _torch_folder(site) else (),
        torch_architectures=torch_architectures(with_torch),
        gpu_code=tuple(gpu_code),
        unchecked=(_unchecked(site, unknown),) if unknown else (),
        libraries_read=len(bare.opened),
    )


def torch_faults(process: AnyProcess, unknown: set[str]) -> Iterator[LoadFault]:
    """Imports torch into the process. What only another machine could tell goes to `unknown`."""
    site, folder = process.site, _torch_folder(process.site)
    if folder is None:
        return
    names = filter(_TORCH_MODULE.fullmatch, site.view.entries(folder))
    suffix = ".pyd" if site.platform == "windows" else ".so"
    paths = [os.path.join(folder, name) for name in names if name.endswith(suffix)]
    # Of several, the one that RECORD lists; the others are left over from another Python.
    module = max(paths, key=process.inventory.owners, default=None)
    for problem in process.import_torch(folder, module):
        name = problem.library
        if problem.kind == "missing" and not process.knows_system:
            is_own = family_of(name) in ("torch", "python") or deleted_copy(process, name, "torch")
            if not is_own:
                unknown.update([name] if family_of(name) in ("cuda", "vc-runtime") else ())
                continue
        need: Need = "gpu" if problem.kind == "mixed" else "import"
        yield describe(process, problem, "torch", module or problem.needed_by.path, need)
    yield from _later_faults(process, folder)


def _later_faults(process: AnyProcess, folder: str) -> Iterator[LoadFault]:
    """What fails only once torch is in use."""
    site = process.site
    linalg = site.view.find(folder, "lib", "libtorch_cuda_linalg.so")
    if linalg and process.knows_system:
        for problem in process.fork().load(linalg, process.inventory.copy_of):
            if family_of(problem.library) == "cuda":
                yield describe(process, problem, "torch", linalg, "gpu")
    bridge = process.loaded.get("torch_python.dll") or process.loaded.get("libtorch_python.so")
    if bridge and has_numpy_2(site) and built_for_numpy_1(bridge.library):
        yield describe(process, numpy_problem(bridge.library), "torch", bridge.library.path, "main")


def _package_faults(package: Package) -> Iterator[LoadFault]:
    yield from package.faults()
    yield from variant_faults(package)
    yield from late_library_faults(package)
    if package.name != "numpy" and has_numpy_2(package.process.site):
        yield from numpy_faults(package)


def _torch_folder(site: Site) -> str | None:
    torch = site.installed.get("torch")
    if torch is None:
        return None
    editable = dict(site.interpreter.editable_modules).get("torch")
    return editable or site.view.find(torch.location or "", "torch")


def _unchecked(site: Site, libraries: set[str]) -> Unchecked:
    names = sorted(libraries)
    listed = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")
    reason = "it belongs to another system" if site.foreign else "this system's loader is not known"
    return Unchecked(
        "system libraries", f"{listed} must come from outside the environment: {reason}"
    )
