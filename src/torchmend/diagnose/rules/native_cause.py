"""The cause that a load fault is put down to. Faults with one cause make one finding."""

from dataclasses import dataclass

from torchmend.diagnose.advice import reinstall
from torchmend.model.finding import Fix
from torchmend.model.snapshot import Snapshot


@dataclass(frozen=True)
class Cause:
    code: str
    title: str
    packages: tuple[str, ...]  # the one that must change comes first
    fix: Fix


def reinstall_fix(snapshot: Snapshot, package: str) -> Fix:
    return Fix(f"Reinstall {package}", (reinstall(snapshot, snapshot.installed[package]),))
