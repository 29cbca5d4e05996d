from collections.abc import Iterator

from torchmend.diagnose.advice import driver_steps
from torchmend.diagnose.gpu import GPU_WORK, wants_nvidia
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot


def half_updated(snapshot: Snapshot) -> Iterator[Finding]:
    driver = snapshot.machine.driver
    if driver.state == "mismatched" and wants_nvidia(snapshot):
        steps = ("Restart the machine. If that does not help:", *driver_steps(snapshot))
        yield Finding(
            "driver-library-mismatch",
            "error",
            "The running NVIDIA driver is not the installed one",
            evidence=(driver.detail or "",),
            breaks=GPU_WORK,
            fix=Fix("Load the driver that was installed", steps=steps),
        )


RULES = (half_updated,)
