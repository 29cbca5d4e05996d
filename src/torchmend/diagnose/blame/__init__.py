"""Whom to blame for a fault and what to want, whether the files, a log or a run showed it."""

from torchmend.diagnose.blame.libraries import blame_load
from torchmend.diagnose.blame.names import blame_name, blame_user
from torchmend.diagnose.blame.programs import blame_program
from torchmend.diagnose.blame.verdict import Verdict
from torchmend.model.fault import OF_A_CLASS_OR_FUNCTION, Fault
from torchmend.model.snapshot import Snapshot


def blame(snapshot: Snapshot, fault: Fault) -> Verdict | None:
    """None if the fault says nothing about versions, or too little is known."""
    if fault.user_kind != "distribution" and (verdict := blame_program(snapshot, fault)):
        return verdict
    if fault.lack in ("other", *OF_A_CLASS_OR_FUNCTION) and not fault.provider:
        by_history = None if fault.lack == "other" else blame_name(snapshot, fault)
        return by_history or blame_user(snapshot, fault)
    if fault.lack not in ("symbol", "library"):
        return blame_name(snapshot, fault)
    # A loader's message names one missing thing; only the loader model knows the rest.
    modelled = snapshot.native.faults if snapshot.native else ()
    same = (load for load in modelled if fault.name in (load.library, *load.lacking))
    load = fault.load or next(same, None)
    return blame_load(snapshot, load) if load else None
