"""Remembers an environment that has no error, so that `history` can say what changed since."""

from torchmend.mend.states import save_state, versions_in
from torchmend.model.snapshot import Snapshot


def record_good_state(snapshot: Snapshot) -> None:
    python = snapshot.interpreter
    if snapshot.origin == "files" and python.prefix:
        save_state("good", python.prefix, versions_in(python, snapshot.installed))
