from collections.abc import Iterator
from dataclasses import replace

from torchmend.diagnose.advice import driver_steps, other_build
from torchmend.diagnose.gpu import GPU_WORK
from torchmend.knowledge.cuda import driver_runs, oldest_driver
from torchmend.knowledge.triton import triton_series
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers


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
        GPU_WORK,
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


RULES = (too_old_for_torch, too_old_for_triton)
