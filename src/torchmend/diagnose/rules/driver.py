"""The NVIDIA driver, against the CUDA that torch and Triton were built with."""

from collections.abc import Iterator
from dataclasses import replace

from torchmend.diagnose.advice import driver_steps, other_build
from torchmend.knowledge.cuda import driver_runs, oldest_driver
from torchmend.knowledge.triton import triton_series
from torchmend.model.finding import Finding, Fix, Severity, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers

_GPU_WORK = "everything on the GPU"
_OTHER_MAKERS = {"amd": "an AMD GPU; torch's ROCm build", "intel": "Intel graphics; its XPU build"}


def wants_nvidia(snapshot: Snapshot) -> bool:
    """Whether the stack is one for NVIDIA GPUs, or could be."""
    backend = snapshot.torch.backend if snapshot.torch else None
    return backend in ("cuda", None) and snapshot.platform != "macos"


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
            breaks=_GPU_WORK,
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


def half_updated(snapshot: Snapshot) -> Iterator[Finding]:
    driver = snapshot.machine.driver
    if driver.state == "mismatched" and wants_nvidia(snapshot):
        steps = ("Restart the machine. If that does not help:", *driver_steps(snapshot))
        yield Finding(
            "driver-library-mismatch",
            "error",
            "The running NVIDIA driver is not the installed one",
            evidence=(driver.detail or "",),
            breaks=_GPU_WORK,
            fix=Fix("Load the driver that was installed", steps=steps),
        )


def too_old_for_torch(snapshot: Snapshot) -> Iterator[Finding]:
    torch, driver = snapshot.torch, snapshot.machine.driver
    if torch is None or torch.cuda is None or _runs(torch.cuda, snapshot) is not False:
        return
    fix = Fix("Update the NVIDIA driver", steps=driver_steps(snapshot))
    if build := other_build(snapshot):
        fix = replace(build, steps=("Or keep torch and update the driver:", *fix.steps))
    floor = oldest_driver(torch.cuda, snapshot.platform)
    needs = f"needs driver {floor} or later" if floor else f"needs more than CUDA {driver.max_cuda}"
    yield Finding(
        "driver-too-old",
        "error",
        f"The NVIDIA driver is too old for CUDA {torch.cuda}",
        ("torch",),
        (f"torch {torch.version} {needs}; the driver is {driver.version}",),
        _GPU_WORK,
        fix,
    )


def too_old_for_triton(snapshot: Snapshot) -> Iterator[Finding]:
    torch = snapshot.torch
    known = triton_series(snapshot.tritons[0].version) if snapshot.tritons else None
    if not known or not torch or not torch.cuda or _runs(torch.cuda, snapshot) is False:
        return
    if _runs(known.ptxas, snapshot) is False and not _has_own_ptxas(snapshot):
        floor = oldest_driver(known.ptxas, snapshot.platform)
        yield Finding(
            "driver-too-old",
            "error",
            "The NVIDIA driver is too old for Triton's kernels",
            (snapshot.tritons[0].name,),
            (
                f"Triton {known.version} compiles with CUDA {known.ptxas}, which needs driver "
                f"{floor} or later; the driver is {snapshot.machine.driver.version}",
            ),
            "every Triton kernel, with 'device kernel image is invalid'",
            Fix("Update the NVIDIA driver", steps=driver_steps(snapshot)),
            "likely",
        )


def _has_own_ptxas(snapshot: Snapshot) -> bool:
    return any(name.startswith("TRITON_PTXAS") for name in snapshot.variables or {})


def _runs(cuda: str, snapshot: Snapshot) -> bool | None:
    driver = snapshot.machine.driver
    # What the driver reports covers CUDA releases that the tables lack, and NVIDIA's
    # forward-compatibility packages, which let an old data-centre driver run a new CUDA.
    if driver.max_cuda and numbers(driver.max_cuda)[:1] >= numbers(cuda)[:1]:
        return True
    by_table = driver_runs(cuda, driver.version, snapshot.platform)
    return False if by_table is None and driver.max_cuda else by_table


def fabric_manager(snapshot: Snapshot) -> Iterator[Finding]:
    if snapshot.machine.fabric_manager_missing and wants_nvidia(snapshot):
        step = (
            f"Install the nvidia-fabricmanager package of driver {snapshot.machine.driver.version} "
            "and run `sudo systemctl enable --now nvidia-fabricmanager`."
        )
        yield Finding(
            "fabric-manager-missing",
            "warning",
            "This NVSwitch machine does not run NVIDIA's fabric manager",
            evidence=("the driver lists NVSwitch devices, and no nv-fabricmanager is running",),
            breaks=f"{_GPU_WORK}, with CUDA error 802",
            fix=Fix("Start the fabric manager", steps=(step,)),
            confidence="likely",
        )


def hidden_gpus(snapshot: Snapshot) -> Iterator[Finding]:
    setting = (snapshot.variables or {}).get("CUDA_VISIBLE_DEVICES")
    if snapshot.machine.gpus and setting is not None and setting.strip() in ("", "-1"):
        yield Finding(
            "gpu-hidden",
            "warning",
            "A setting hides the GPU from every program",
            evidence=(f"CUDA_VISIBLE_DEVICES is set to '{setting}'",),
            breaks=_GPU_WORK,
            fix=Fix("Show the GPU again", steps=("Remove the variable CUDA_VISIBLE_DEVICES.",)),
        )


def unknown_machine(snapshot: Snapshot) -> Iterator[Unchecked]:
    machine = snapshot.machine
    other_maker = snapshot.torch and snapshot.torch.backend in ("rocm", "xpu", "mps")
    if other_maker or machine.driver.state not in ("unknown", "working"):
        return
    why = machine.driver.detail or "the text does not show it"
    if snapshot.foreign:
        why = "the environment belongs to another system"
    if machine.gpus is None:
        yield Unchecked("GPU", f"{why}; --gpu states it")
    for gpu in machine.gpus or ():
        if gpu.sm is None:
            yield Unchecked("GPU", f"torchmend does not know the {gpu.name}; --gpu smXY states it")
    if machine.driver.version is None and machine.gpus != ():
        yield Unchecked("driver", f"{why}; --driver states it")


RULES = (
    no_driver,
    half_updated,
    too_old_for_torch,
    too_old_for_triton,
    fabric_manager,
    hidden_gpus,
    unknown_machine,
)
