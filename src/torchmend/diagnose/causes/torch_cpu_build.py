from collections.abc import Iterator
from dataclasses import replace

from torchmend.diagnose.advice import other_build
from torchmend.diagnose.gpu import fitting_torch
from torchmend.model.finding import Finding
from torchmend.model.snapshot import Snapshot


def cpu_torch(snapshot: Snapshot) -> Iterator[Finding]:
    torch, machine = snapshot.torch, snapshot.machine
    if torch is None or torch.backend != "cpu":
        return
    visible = machine.place != "container" and "nvidia" in (machine.gpu_vendors or ())
    if machine.gpus or visible:
        gpu = machine.gpus[0].name if machine.gpus else "an NVIDIA GPU"
        yield Finding(
            "torch-cpu-build",
            "error",
            "This torch cannot use the GPU: it is the CPU-only build",
            ("torch",),
            (f"torch {torch.version} was built without CUDA; the machine has {gpu}",),
            "everything on the GPU, with 'Torch not compiled with CUDA enabled'",
            fitting_torch(snapshot),
        )
    elif machine.gpus is None and machine.driver.state != "absent":
        fix = other_build(snapshot)
        yield Finding(
            "torch-cpu-build",
            "note",
            "This torch is the CPU-only build; it cannot use an NVIDIA GPU",
            ("torch",),
            (f"torch {torch.version} was built without CUDA",),
            fix=fix and replace(fix, summary=f"If the machine has one: {fix.summary}"),
        )


RULES = (cpu_torch,)
