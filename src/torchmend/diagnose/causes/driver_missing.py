from collections.abc import Iterator

from torchmend.diagnose.advice import driver_steps
from torchmend.diagnose.gpu import GPU_WORK, wants_nvidia
from torchmend.model.finding import Finding, Fix, Severity
from torchmend.model.snapshot import Snapshot

_OTHER_MAKERS = {"amd": "an AMD GPU; torch's ROCm build", "intel": "Intel graphics; its XPU build"}


def no_driver(snapshot: Snapshot) -> Iterator[Finding]:
    machine, driver = snapshot.machine, snapshot.machine.driver
    if not wants_nvidia(snapshot) or driver.state not in ("absent", "failing"):
        return
    vendors = machine.gpu_vendors or ()
    if "nvidia" in vendors or driver.state == "failing" or driver.detail:
        # A container sees the host's hardware even when it is meant to do without.
        certain = machine.place != "container" and snapshot.torch and snapshot.torch.cuda
        seen = ("the machine has an NVIDIA GPU",) if "nvidia" in vendors else ()
        severity: Severity = (
            "error" if certain and (seen or snapshot.origin == "text") else "warning"
        )
        yield Finding(
            "driver-missing",
            severity,
            "No NVIDIA driver answers",
            evidence=(*seen, driver.detail or "neither NVML nor nvidia-smi is installed"),
            breaks=GPU_WORK,
            fix=Fix("Get the NVIDIA driver working", steps=driver_steps(snapshot)),
        )
    elif snapshot.torch:
        yield _no_nvidia_gpu(snapshot)


def _no_nvidia_gpu(snapshot: Snapshot) -> Finding:
    machine = snapshot.machine
    evidence = [
        f"it has {text} may be able to use that"
        for vendor, text in _OTHER_MAKERS.items()
        if vendor in (machine.gpu_vendors or ())
    ]
    fix = None
    if machine.gpu_vendors is None or (machine.place == "container" and not evidence):
        fix = Fix("None is needed, unless it does have one:", steps=driver_steps(snapshot))
    title = "This machine shows no NVIDIA GPU, so torch runs on the CPU"
    return Finding("driver-missing", "note", title, evidence=tuple(evidence), fix=fix)


RULES = (no_driver,)
