"""Diagnosing an environment or a report."""

import os

from torchmend.model.finding import Diagnosis
from torchmend.model.snapshot import Snapshot
from torchmend.observe.snapshots import PathText, take_snapshot
from torchmend.system.files import FileView
from torchmend.system.memo import remember


def check(
    python: PathText | None = None,
    *,
    text: str | None = None,
    gpu: str | None = None,
    driver: str | None = None,
    platform: str | None = None,
) -> Diagnosis:
    """Find what is wrong, without running or changing anything in the environment.

    `python` is an interpreter, an environment's folder or an app's folder; `sys.executable` checks
    the caller's own. Give `text` instead to check a pasted report or package list. `gpu`, `driver`
    and `platform` state facts that the source lacks.
    """
    return diagnosis_of(take_snapshot(python, gpu=gpu, driver=driver, platform=platform, text=text))


def diagnosis_of(snapshot: Snapshot) -> Diagnosis:
    """The rules are pure, so the same snapshot need not even load them again."""

    def diagnose() -> Diagnosis:
        from torchmend.diagnose import engine

        return engine.diagnose(snapshot)

    if snapshot.origin != "files":
        return diagnose()
    inputs = [ascii(snapshot), os.environ.get("TORCHMEND_TORCH_INDEX")]
    return remember("diagnosis", inputs, FileView(), Diagnosis, diagnose)
