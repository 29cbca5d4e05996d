"""The repairs that are not installs. Each is planned without touching anything, then staged."""

from collections.abc import Callable

from torchmend.mend.repairs.constraints import plan_constraints
from torchmend.mend.repairs.no_compiler import plan_no_compiler
from torchmend.mend.repairs.plan import RepairPlan
from torchmend.mend.repairs.python_headers import plan_python_headers
from torchmend.mend.repairs.vc_runtime import plan_vc_runtime
from torchmend.model.snapshot import Snapshot

__all__ = ["RepairPlan", "plan_repair"]

_PLANNERS: dict[str, Callable[[Snapshot], RepairPlan]] = {
    "vc-runtime": plan_vc_runtime,
    "python-headers": plan_python_headers,
    "no-compiler": plan_no_compiler,
    "constraints": plan_constraints,
}


def plan_repair(snapshot: Snapshot, name: str) -> RepairPlan:
    return _PLANNERS[name](snapshot)
