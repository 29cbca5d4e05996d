"""Switches on the launcher that lets Triton run without a C compiler."""

from torchmend.injected.launcher import supports
from torchmend.injected.launcher.bundle import startup_files
from torchmend.mend.repairs.plan import RepairPlan
from torchmend.mend.transaction.paths import below
from torchmend.mend.transaction.transaction import Transaction
from torchmend.model.snapshot import Snapshot

_SUMMARY = "Let Triton run without a C compiler"


def plan_no_compiler(snapshot: Snapshot) -> RepairPlan:
    for triton in snapshot.tritons[:1]:
        if not supports(triton.version):
            return RepairPlan(
                _SUMMARY,
                obstacle=f"torchmend's launcher does not support Triton {triton.version}. "
                "Install a C compiler and Python's headers.",
            )

    def stage(transaction: Transaction, *_: object) -> None:
        for path, data in startup_files().items():
            transaction.add_file(below(snapshot.interpreter.site_packages or "", path), data)

    return RepairPlan(
        _SUMMARY, stage, notes=("torch.compile on the CPU still needs a C++ compiler.",)
    )
