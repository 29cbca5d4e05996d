from collections.abc import Iterator

from torchmend.diagnose.gpu import GPU_WORK, wants_nvidia
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot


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
            breaks=f"{GPU_WORK}, with CUDA error 802",
            fix=Fix("Start the fabric manager", steps=(step,)),
            confidence="likely",
        )


RULES = (fabric_manager,)
