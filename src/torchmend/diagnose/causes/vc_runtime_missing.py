from collections.abc import Iterator

from torchmend.diagnose.advice import vc_runtime_fix
from torchmend.model.finding import Finding
from torchmend.model.snapshot import Snapshot


def missing_runtime(snapshot: Snapshot) -> Iterator[Finding]:
    if snapshot.machine.vc_runtimes == () and snapshot.torch and not snapshot.foreign:
        yield Finding(
            "vc-runtime-missing",
            "warning",
            "Microsoft's Visual C++ runtime is not installed",
            ("torch",),
            ("msvcp140.dll is neither beside python.exe nor in System32",),
            "import torch, with WinError 126",
            vc_runtime_fix(snapshot, None),
            "likely",
        )


RULES = (missing_runtime,)
