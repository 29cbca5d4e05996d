from collections.abc import Iterator

from torchmend.diagnose.gpu import GPU_WORK
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot


def hidden_gpus(snapshot: Snapshot) -> Iterator[Finding]:
    setting = (snapshot.variables or {}).get("CUDA_VISIBLE_DEVICES")
    if snapshot.machine.gpus and setting is not None and setting.strip() in ("", "-1"):
        yield Finding(
            "gpu-hidden",
            "warning",
            "A setting hides the GPU from every program",
            evidence=(f"CUDA_VISIBLE_DEVICES is set to '{setting}'",),
            breaks=GPU_WORK,
            fix=Fix("Show the GPU again", steps=("Remove the variable CUDA_VISIBLE_DEVICES.",)),
        )


RULES = (hidden_gpus,)
