from collections.abc import Iterator

from torchmend.diagnose.advice import refit
from torchmend.diagnose.causes.extension_torch_mismatch import unless_sound
from torchmend.knowledge.labels import read_label
from torchmend.model.environment import Distribution, TorchBuild
from torchmend.model.finding import Finding, Severity
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers


def built_for_another_cuda(snapshot: Snapshot) -> Iterator[Finding]:
    torch = snapshot.torch
    if torch is None or torch.cuda is None:
        return
    for found in snapshot.installed.values():
        local = found.version.partition("+")[2]
        cuda = found.built_for_cuda or ("cpu" if local == "cpu" else read_label(found.version).cuda)
        if found.name == "torch" or not cuda or not (severity := _cuda_clash(found, cuda, torch)):
            continue
        if found.name not in ("torchvision", "torchaudio"):
            severity = unless_sound(found, snapshot)
        built = "the CPU only" if cuda == "cpu" else f"CUDA {cuda}"
        yield Finding(
            "extension-cuda-mismatch",
            severity,
            f"{found.name} was built for {built}, and torch for CUDA {torch.cuda}",
            (found.name, "torch"),
            (f"{found.name} {found.version} is a build for {built}; torch is {torch.version}",),
            f"the GPU operators of {found.name}" if cuda == "cpu" else f"import {found.name}",
            refit(snapshot, found.name),
            "likely",
        )


def _cuda_clash(found: Distribution, cuda: str, torch: TorchBuild) -> Severity | None:
    if cuda == "cpu":
        by_name: dict[str, Severity] = {"torchvision": "error", "torchaudio": "warning"}
        return by_name.get(found.name)
    # Until 2.11.1 torchaudio refuses to import over the minor number too.
    digits = 2 if found.name == "torchaudio" and numbers(found.version) < (2, 11, 1) else 1
    return "error" if numbers(cuda)[:digits] != numbers(torch.cuda)[:digits] else None


RULES = (built_for_another_cuda,)
