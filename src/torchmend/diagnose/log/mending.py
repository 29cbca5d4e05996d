"""The faults of a log that `fix` may act on: only those that the environment's files confirm."""

from collections.abc import Sequence
from dataclasses import replace

from torchmend.diagnose.blame import blame
from torchmend.diagnose.blame.history import label
from torchmend.diagnose.commands import with_commands
from torchmend.diagnose.log.engine import explain_text, is_recognised
from torchmend.diagnose.log.installed import files_have, is_still_used, with_provider
from torchmend.knowledge.spelling import meant_name
from torchmend.model.fault import Fault
from torchmend.model.finding import Diagnosis, Finding
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.system.files import FileView


@record
class LoggedFaults:
    confirmed: tuple[Fault, ...] = ()
    gone: tuple[str, ...] = ()  # the titles of failures that the files no longer show
    unconfirmed: tuple[Finding, ...] = ()
    is_known: bool = True  # the log's failure has a known cause


def logged_faults(text: str, snapshot: Snapshot, own: Diagnosis) -> LoggedFaults:
    """`own` is what the files show by themselves."""
    explanation, view = explain_text(text, snapshot), FileView()
    confirmed, gone, unconfirmed = [], [], []
    findings = explanation.findings
    # A name that the history does not know is only a warning, until the files are asked.
    failures = (f for f in findings if f.severity == "error" or f is findings[0])
    for finding in failures if is_recognised(explanation) or explanation.errors else ():
        if any(finding.code == each.code and finding.fix == each.fix for each in own.errors):
            continue
        is_ours = finding.faults and not _is_a_mistake(snapshot, finding)
        fault = with_provider(snapshot, finding.faults[0], view) if is_ours else None
        has_it = files_have(snapshot, fault, view) if fault else None
        if fault is None or has_it is None:
            unconfirmed.append(finding)
        elif has_it or not is_still_used(snapshot, fault, view):
            gone.append(finding.title)
        elif blame(snapshot, fault):
            confirmed.append(fault)
        else:
            unconfirmed.append(finding)
    return LoggedFaults(
        tuple(confirmed), tuple(gone), tuple(unconfirmed), is_recognised(explanation)
    )


def _is_a_mistake(snapshot: Snapshot, finding: Finding) -> bool:
    """A keyword that one's own code passes may still be one that another release takes."""
    fault = finding.faults[0]
    is_open = fault.lack == "keyword" and not meant_name(snapshot, fault)
    return finding.code == "not-environment" and not is_open


def with_logged(
    diagnosis: Diagnosis, snapshot: Snapshot, faults: Sequence[Fault], view: FileView
) -> Diagnosis:
    """With a finding for each of the faults, until the files show it to be gone."""
    known = {(f.module, f.name) for finding in diagnosis.errors for f in finding.faults}
    added = []
    for fault in faults:
        if (fault.module, fault.name) in known or files_have(snapshot, fault, view):
            continue
        if is_still_used(snapshot, fault, view) and (verdict := blame(snapshot, fault)):
            evidence = (f"The log shows that {label(fault)} is missing, and the files agree.",)
            finding = Finding(
                verdict.code, "error", verdict.title, verdict.packages, evidence, fix=verdict.fix
            )
            added.append(with_commands(replace(finding, faults=(fault,)), snapshot))
    others = [finding for finding in diagnosis.findings if finding.severity != "error"]
    return replace(diagnosis, findings=(*diagnosis.errors, *added, *others))
