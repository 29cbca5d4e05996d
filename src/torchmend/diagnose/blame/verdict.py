"""The cause that a fault is put down to."""

from torchmend.diagnose.advice import reinstall
from torchmend.model.finding import Fix
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot


@record
class Verdict:
    code: str
    title: str
    packages: tuple[str, ...]  # the one that must change comes first
    fix: Fix


def reinstall_fix(snapshot: Snapshot, package: str) -> Fix:
    return Fix(f"Reinstall {package}", (reinstall(snapshot, snapshot.installed[package]),))
