from collections.abc import Iterator

from torchmend.diagnose.causes.cuda_library_mismatch import torch_cuda
from torchmend.knowledge.releases import torch_release
from torchmend.knowledge.stack import package_facts
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, satisfies


def cudnn_major(snapshot: Snapshot) -> Iterator[Finding]:
    """For pasted lists; with the files at hand, the loader model decides."""
    torch = snapshot.torch
    release = torch_release(torch.version) if torch and torch_cuda(snapshot) else None
    wheel = snapshot.version_of("nvidia-cudnn-cu12")
    have = numbers(wheel or (release.cudnn if release else None))[:1]
    if not have or snapshot.native:
        return
    facts = package_facts("needs_cudnn")
    for fact in facts:
        version = snapshot.version_of(fact.name)
        if satisfies(version, fact.versions) and (fact.major,) != have:
            fitting = [f.versions for f in facts if f.name == fact.name and (f.major,) == have]
            goals = tuple(Goal("install", fact.name, versions) for versions in fitting)
            yield Finding(
                "cuda-library-missing",
                "warning",
                f"{fact.name} {version} needs cuDNN {fact.major}, and this is cuDNN {have[0]}",
                (fact.name,),
                (f"{'nvidia-cudnn-cu12' if wheel else 'torch'} brings cuDNN {have[0]}",),
                f"{fact.name} on the GPU, unless the system has a cuDNN {fact.major}",
                Fix(f"Install a {fact.name} made for cuDNN {have[0]}", goals),
                "likely",
            )


RULES = (cudnn_major,)
