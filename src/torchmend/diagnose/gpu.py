"""What the causes about the GPU and its driver share."""

from torchmend.diagnose.advice import driver_steps, move_torch, other_build
from torchmend.knowledge.builds import best_variant
from torchmend.knowledge.releases import torch_releases
from torchmend.model.architectures import capability
from torchmend.model.finding import Fix
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, series

GPU_WORK = "everything on the GPU"


def wants_nvidia(snapshot: Snapshot) -> bool:
    """Whether the stack is one for NVIDIA GPUs, or could be."""
    backend = snapshot.torch.backend if snapshot.torch else None
    return backend in ("cuda", None) and snapshot.platform != "macos"


def known_gpus(snapshot: Snapshot) -> dict[int, str]:
    """Each architecture in the machine, with words for it."""
    return {
        gpu.sm: f"the {gpu.name} has compute capability {capability(gpu.sm)}"
        for gpu in snapshot.machine.gpus or ()
        if gpu.sm
    }


def fitting_torch(snapshot: Snapshot) -> Fix:
    """Another build of this release, else the nearest release with a build that suits."""
    if fix := other_build(snapshot):
        return fix
    installed = numbers(snapshot.torch.version if snapshot.torch else None)
    python = series(snapshot.interpreter.version)
    newest_patches = {series(release.version): release for release in torch_releases()}.values()
    for release in sorted(
        newest_patches, key=lambda r: abs(numbers(r.version)[1] - (*installed, 0, 0)[1])
    ):
        variant = best_variant(release.version, snapshot)
        if variant and python in (None, *release.pythons_on(snapshot.platform)):
            goals = move_torch(snapshot, release.version, variant)
            return Fix(f"Install the {variant} build of torch {release.version}", goals)
    summary = "torchmend knows no torch that suits this GPU, driver and Python together"
    return Fix(summary, steps=("A newer driver may allow one:", *driver_steps(snapshot)))
