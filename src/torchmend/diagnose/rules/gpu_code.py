"""Whether each extension holds code that the GPU can run."""

from collections.abc import Iterator

from torchmend.diagnose.rules.native_evidence import named
from torchmend.knowledge.stack import is_stack
from torchmend.model.architectures import capability, runs_on
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.machine import Gpu
from torchmend.model.native import GpuCode
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers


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
