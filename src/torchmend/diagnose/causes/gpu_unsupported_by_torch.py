from collections.abc import Iterator

from torchmend.diagnose.gpu import fitting_torch, known_gpus, wants_nvidia
from torchmend.knowledge.builds import variant_architectures
from torchmend.knowledge.releases import torch_release
from torchmend.model.architectures import runs_on
from torchmend.model.environment import TorchBuild
from torchmend.model.finding import Finding, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, variant_of_cuda


def unsupported_by_torch(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    torch, gpus = snapshot.torch, known_gpus(snapshot)
    if torch is None or not gpus or not wants_nvidia(snapshot):
        return
    targets, floor_confirmed = _torch_targets(torch, snapshot)
    if not targets:
        yield Unchecked("the GPU against torch", "nothing shows what this torch was built for")
        return
    unserved = [sm for sm in gpus if not runs_on(targets, sm)]
    if not unserved:
        return
    certain = floor_confirmed or min(unserved) > max(numbers(t.split("_")[1])[0] for t in targets)
    fatal = certain and len(unserved) == len(gpus)
    yield Finding(
        "gpu-unsupported-by-torch",
        "error" if fatal else "warning",
        "This build of torch has no code for the GPU",
        ("torch",),
        (*(gpus[sm] for sm in unserved), f"torch {torch.version} has {' '.join(targets)}"),
        "everything on that GPU, with 'no kernel image is available'",
        fitting_torch(snapshot),
        "proven" if certain else "likely",
    )


def _torch_targets(torch: TorchBuild, snapshot: Snapshot) -> tuple[tuple[str, ...], bool]:
    if own := (snapshot.native and snapshot.native.torch_architectures) or torch.architectures:
        return own, True
    release = torch_release(torch.version)
    # The tables describe PyTorch's own x86-64 wheels, not conda's or anyone else's.
    by_conda = any(d.name == "torch" and d.installer == "conda" for d in snapshot.distributions)
    if release is None or by_conda or snapshot.interpreter.architecture == "aarch64":
        return (), False
    if torch.cuda is None:
        return (release.architectures, True) if snapshot.platform == "linux" else ((), False)
    known = variant_architectures(release.version, variant_of_cuda(torch.cuda), snapshot.platform)
    return (known.targets, known.floor_confirmed) if known else ((), False)


RULES = (unsupported_by_torch,)
