"""Which package, or which part of the system, a load fault is put down to."""

from torchmend.diagnose.advice import other_build, refit, vc_runtime_fix
from torchmend.diagnose.blame.cuda import cuda_cause
from torchmend.diagnose.blame.verdict import Verdict, reinstall_fix
from torchmend.diagnose.causes.known_bug import applying_bugs, bug_fix
from torchmend.diagnose.faults.native_evidence import named, newest
from torchmend.model.fault import LoadFault
from torchmend.model.finding import Fix, Goal
from torchmend.model.requirements import requirements_of
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, public

_ALSO_BUILT_FOR_CPU = ("torchvision", "torchaudio")
_LAST_NUMPY_1 = "1.26.4"


def blame_load(snapshot: Snapshot, fault: LoadFault) -> Verdict:
    owners = fault.picked.owners if fault.picked else ()
    if fault.kind in ("deleted", "damaged") and owners:
        title = f"A library of {named(snapshot, owners[0])} is {fault.kind}"
        packages = tuple(dict.fromkeys((owners[0], fault.package)))
        return Verdict("broken-install", title, packages, reinstall_fix(snapshot, owners[0]))
    if fault.kind == "variant":
        return _variant(snapshot, fault)
    causes = {
        "torch": _torch,
        "cuda": cuda_cause,
        "numpy": _numpy,
        "vc-runtime": _vc_runtime,
        "python": _python,
    }
    is_stray = fault.kind == "damaged" and fault.family != "vc-runtime"
    return (_other if is_stray else causes.get(fault.family, _other))(snapshot, fault)


def lacks_cuda_in_torch(snapshot: Snapshot, fault: LoadFault) -> bool:
    is_cuda_part = fault.family == "torch" and "cuda" in fault.library
    return is_cuda_part and fault.kind == "missing" and not (snapshot.torch and snapshot.torch.cuda)


def _torch(snapshot: Snapshot, fault: LoadFault) -> Verdict:
    package, torch = named(snapshot, fault.package), named(snapshot, "torch")
    packages = (fault.package, "torch")
    if fault.package == "torch":
        return _stray_in_torch(snapshot, fault)
    if not lacks_cuda_in_torch(snapshot, fault):
        title = f"{package} was built for another torch than {snapshot.version_of('torch')}"
        return Verdict("extension-torch-mismatch", title, packages, refit(snapshot, fault.package))
    # With an NVIDIA GPU in the machine, it is the CPU build of torch that is out of place.
    is_cpu_build = snapshot.torch is not None and snapshot.torch.backend == "cpu"
    if is_cpu_build and snapshot.machine.gpus and (fix := other_build(snapshot)):
        title = f"{torch} is built without CUDA, which {fault.package} needs"
        return Verdict("torch-cpu-build", title, ("torch", fault.package), fix)
    title = f"{package} was built for CUDA, and {torch} without it"
    if fault.package in _ALSO_BUILT_FOR_CPU:
        return Verdict("extension-cuda-mismatch", title, packages, refit(snapshot, fault.package))
    steps = (
        "With an NVIDIA GPU: install the torch that `torchmend check --gpu NAME` names.",
        f"Without one: uninstall {fault.package}, or install a build of it for the CPU.",
    )
    fix = Fix(f"Give {fault.package} a torch with CUDA, or do without it", steps=steps)
    return Verdict("extension-cuda-mismatch", title, packages, fix)


def _stray_in_torch(snapshot: Snapshot, fault: LoadFault) -> Verdict:
    """Torch's own libraries fit together, so one of the two files is not torch's."""
    if fault.picked is None or (fault.picked.owners and fault.needed_by == fault.module):
        title = f"The libraries of {named(snapshot, 'torch')} are incomplete"
        return Verdict("broken-install", title, ("torch",), reinstall_fix(snapshot, "torch"))
    stray = fault.needed_by if fault.picked.owners == ("torch",) else fault.picked.path
    title = "A library of another torch is loaded with this one"
    return Verdict("broken-install", title, ("torch",), _put_aside(fault, stray))


def _put_aside(fault: LoadFault, path: str) -> Fix:
    route = fault.picked.found_by if fault.picked else ""
    step = f"Take the folder of {path} out of {route}." if route.startswith("LD_") else None
    return Fix("Keep that file from being loaded", steps=(step or f"Move {path} elsewhere.",))


def _variant(snapshot: Snapshot, fault: LoadFault) -> Verdict:
    package = named(snapshot, fault.package)
    if fault.detail:
        title = f"{fault.detail} names a CUDA release that {package} has no library for"
        fix = Fix(f"Unset {fault.detail}", steps=(f"Remove the variable {fault.detail}.",))
    else:
        title = f"{package} has no library for CUDA {snapshot.torch and snapshot.torch.cuda}"
        fix = _another_version(fault.package, "that has a library for torch's CUDA")
    return Verdict("extension-cuda-mismatch", title, (fault.package, "torch"), fix)


def _numpy(snapshot: Snapshot, fault: LoadFault) -> Verdict:
    title = f"{named(snapshot, fault.package)} was built for NumPy 1, not NumPy 2"
    if covered := _covered_flavour(snapshot, fault.package):
        title += f", and has overwritten {named(snapshot, covered)}"
        version = public(snapshot.version_of(covered) or "")
        summary = f"Install {fault.package} {version}, the version of {covered}"
        fix = Fix(summary, (Goal("install", fault.package, f"=={version}"),))
        return Verdict("numpy-abi-mismatch", title, (fault.package, covered), fix)
    if fault.package != "torch" and _needs_numpy_2(snapshot):
        fix = _another_version(fault.package, "that is built for NumPy 2")
        return Verdict("numpy-abi-mismatch", title, (fault.package, "numpy"), fix)
    fix = Fix("Install NumPy 1", (Goal("install", "numpy", "<2"),))
    return Verdict("numpy-abi-mismatch", title, ("numpy", fault.package), fix)


def _covered_flavour(snapshot: Snapshot, package: str) -> str | None:
    """A newer distribution of the same files, which this one has written over."""
    version = numbers(snapshot.version_of(package))
    covered = (each.distribution for each in snapshot.file_faults if each.other == package)
    return next((name for name in covered if numbers(snapshot.version_of(name)) > version), None)


def _needs_numpy_2(snapshot: Snapshot) -> bool:
    return any(
        _LAST_NUMPY_1 not in requirement.specifier
        for distribution in snapshot.installed.values()
        for requirement in requirements_of(distribution, snapshot, "numpy".__eq__)
    )


def _vc_runtime(snapshot: Snapshot, fault: LoadFault) -> Verdict:
    fix = vc_runtime_fix(snapshot, fault.picked.path if fault.picked else None)
    if fault.kind in ("symbols", "mutex"):
        title = f"The Visual C++ runtime is too old for {fault.package}"
        return Verdict("vc-runtime-old", title, (fault.package,), fix)
    title = f"The Visual C++ runtime is {fault.kind}"
    return Verdict("vc-runtime-missing", title, (fault.package,), fix)


def _python(snapshot: Snapshot, fault: LoadFault) -> Verdict:
    title = f"{named(snapshot, fault.package)} was built for another version of Python"
    return Verdict("wheel-tag-mismatch", title, (fault.package,), refit(snapshot, fault.package))


def _other(snapshot: Snapshot, fault: LoadFault) -> Verdict:
    package, packages = named(snapshot, fault.package), (fault.package,)
    if fault.picked is None:
        title = f"{package} needs {fault.library}, which this system lacks"
        return Verdict("system-library-missing", title, packages, _supply(snapshot, fault))
    if fault.kind == "versions":
        title = f"{fault.library} is too old for {package}"
        return Verdict("system-library-old", title, packages, _newer_library(snapshot, fault))
    if fault.kind == "damaged":
        title = f"{package} loads a library that is damaged"
        return Verdict("broken-install", title, packages, _put_aside(fault, fault.picked.path))
    title = f"{package} gets another {fault.library} than it was built with"
    if fault.package == "torch" or not fault.picked.owners:
        stray = fault.needed_by if fault.picked.owners == ("torch",) else fault.picked.path
        return Verdict("library-conflict", title, packages, _put_aside(fault, stray))
    fix = refit(snapshot, fault.package)
    return Verdict("library-conflict", title, (fault.package, *fault.picked.owners), fix)


def _supply(snapshot: Snapshot, fault: LoadFault) -> Fix:
    for bug in applying_bugs(snapshot):
        if (bug.package, bug.library) == (fault.package, fault.library):
            return bug_fix(bug, snapshot)
    step = f"Install the software that {fault.library} is part of; never download the file alone."
    return Fix(f"Install what provides {fault.library}", steps=(step,))


def _newer_library(snapshot: Snapshot, fault: LoadFault) -> Fix:
    version, path = newest(fault.lacking), fault.picked.path if fault.picked else ""
    if fault.picked and fault.picked.found_by.startswith("LD_"):
        return _put_aside(fault, path)
    prefix = snapshot.interpreter.base_prefix
    if "stdc++" in fault.library and prefix and path.startswith(prefix + "/lib/libstdc++"):
        step = f'Run: conda install --prefix "{prefix}" -c conda-forge libstdcxx-ng'
        return Fix("Update conda's C++ library", steps=(step,))
    steps = (
        f"Install a build of {fault.package} that is made for older systems, or build it here.",
        f"Or move to a system or container that has {version}. Never replace {path} by hand.",
    )
    return Fix(f"Use a build that does not need {version}", steps=steps)


def _another_version(package: str, which: str) -> Fix:
    return Fix(f"Install a version of {package} {which}", (Goal("refit", package),))
