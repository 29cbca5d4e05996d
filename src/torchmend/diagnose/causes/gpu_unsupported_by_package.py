from collections.abc import Iterator

from torchmend.diagnose.faults.native_evidence import named
from torchmend.diagnose.gpu import known_gpus
from torchmend.knowledge.stack import is_stack, package_facts
from torchmend.model.architectures import capability, runs_on
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.machine import Gpu
from torchmend.model.native import GpuCode
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, satisfies


def unsupported_by_package(snapshot: Snapshot) -> Iterator[Finding]:
    gpus = known_gpus(snapshot)
    for fact in package_facts("gpu_floor"):
        version = snapshot.version_of(fact.name)
        if gpus and max(gpus) < fact.sm and satisfies(version, fact.versions):
            step = f"Switch it off in your program; `torchmend why {fact.name}` shows what uses it."
            yield Finding(
                "gpu-unsupported-by-package",
                "error",
                f"{fact.name} does not support the GPU",
                (fact.name,),
                (gpus[max(gpus)], f"{fact.name} {version} needs {capability(fact.sm)} or later"),
                f"the kernels of {fact.name}",
                Fix(f"Work without {fact.name}", steps=(step,)),
                "likely",
            )


def packages_fit_the_gpu(snapshot: Snapshot) -> Iterator[Finding]:
    native = snapshot.native
    if native is None:
        return
    # Where torch itself has no code for a GPU, that is the cause, and its fix moves the rest.
    torch = native.torch_architectures
    gpus = {
        gpu.sm: gpu
        for gpu in snapshot.machine.gpus or ()
        if gpu.sm and (not torch or runs_on(torch, gpu.sm))
    }
    for code in native.gpu_code:
        unserved = [sm for sm in gpus if not runs_on(code.targets, sm)]
        if unserved:
            sm = unserved[0]
            yield _finding(snapshot, code, gpus[sm], sm, on_every_gpu=len(unserved) == len(gpus))


def _finding(snapshot: Snapshot, code: GpuCode, gpu: Gpu, sm: int, on_every_gpu: bool) -> Finding:
    package = code.package
    too_old = all((sm,) < numbers(target.partition("_")[2]) for target in code.targets)
    # Packages often have a slower path for old GPUs, but cannot foresee new ones.
    certain = code.essential or (is_stack(package) and not too_old)
    if too_old:
        step = f"Turn off the features that use {package}, or uninstall it."
        fix = Fix(f"Do without {package} on this GPU", steps=(step,))
    else:
        fix = Fix(f"Install a build of {package} for sm_{sm}", (Goal("refit", package),))
    return Finding(
        code="gpu-unsupported-by-package",
        severity="error" if certain and on_every_gpu else "warning",
        title=f"{named(snapshot, package)} has no code for the {gpu.name}",
        packages=(package,),
        evidence=(
            f"the GPU code in {', '.join(code.files[:3])} is for {', '.join(code.targets)}",
            f"the {gpu.name} has compute capability {capability(sm)}, and runs none of these",
        ),
        breaks=f"the GPU kernels of {package}",
        fix=fix,
        confidence="proven" if certain else "likely",
    )


RULES = (unsupported_by_package, packages_fit_the_gpu)
