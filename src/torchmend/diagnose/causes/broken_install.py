from collections.abc import Iterator

from torchmend.diagnose.advice import reinstall
from torchmend.knowledge.stack import belongs_to_stack, flavours
from torchmend.model.environment import FileFault
from torchmend.model.finding import Finding, Fix, Goal, Severity, Unchecked
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot
from torchmend.model.versions import parse_version


def interrupted_change(snapshot: Snapshot) -> Iterator[Finding]:
    if snapshot.interrupted_change:
        yield Finding(
            "broken-install",
            "error",
            "A change by torchmend was interrupted",
            evidence=(f"its journal is still open: {snapshot.interrupted_change}",),
            breaks="the packages that were being changed",
            fix=Fix("Put the environment back as it was", (Goal("repair", "recover"),)),
        )


def faulty_files(snapshot: Snapshot) -> Iterator[Finding]:
    for fault in snapshot.file_faults:
        distribution = snapshot.installed.get(fault.distribution)
        if distribution is None or _has_own_rule(fault):
            continue
        state = {
            "missing": "are missing",
            "damaged": "differ in size from what was installed",
            "overwritten": f"were overwritten by {fault.other}",
        }[fault.kind]
        # A library of another size may have been stripped or patched on purpose.
        severity: Severity = "error" if fault.kind == "missing" else "warning"
        yield Finding(
            "broken-install",
            severity,
            f"Files of {distribution.name} {state}",
            (distribution.name,),
            (file_evidence(fault, state),),
            f"whatever uses those parts of {distribution.name}",
            Fix(f"Install {distribution.name} again", (reinstall(snapshot, distribution),)),
            "proven" if severity == "error" else "likely",
        )


def file_evidence(fault: FileFault, state: str) -> str:
    more = fault.count - len(fault.examples)
    files = ", ".join(fault.examples) + (f" and {more} more" if more else "")
    return f"of the files that {fault.distribution} installed, these {state}: {files}"


def _has_own_rule(fault: FileFault) -> bool:
    pair = {fault.distribution, fault.other}
    groups = [TRITON_DISTRIBUTIONS, *(group.names for group in flavours())]
    nvidia = all(name and name.startswith("nvidia-") for name in pair)
    return nvidia or any(pair <= set(group) for group in groups)


def several_flavours(snapshot: Snapshot) -> Iterator[Finding]:
    for group in flavours():
        present = [snapshot.installed[name] for name in group.names if name in snapshot.installed]
        if len(present) < 2 or any(found.installer == "conda" for found in present):
            continue
        if group.interchangeable and len({found.version for found in present}) == 1:
            continue
        kept, *others = present
        lost = [
            file_evidence(fault, f"were overwritten by {fault.other}")
            for fault in snapshot.file_faults
            if fault.distribution == kept.name and fault.kind == "overwritten"
        ]
        listed = ", ".join(f"{found.name} {found.version}" for found in present)
        goals = (*(Goal("remove", other.name) for other in others), reinstall(snapshot, kept))
        yield Finding(
            "broken-install",
            "warning",
            f"{len(present)} packages write the same {group.module} files",
            tuple(found.name for found in (*others, kept)),
            (f"installed together: {listed}", *lost),
            f"features of {group.module} that the one installed last lacks",
            Fix(f"Keep {kept.name} alone", goals),
            "proven" if lost else "likely",
        )


def doubtful_records(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    for distribution in snapshot.distributions:
        if not distribution.metadata_path or not belongs_to_stack(distribution):
            continue
        name, used = distribution.name, snapshot.installed[distribution.name]
        if parse_version(distribution.version) is None:
            yield Unchecked(f"the version of {name}", f"{distribution.metadata_path} is damaged")
        elif used.location == distribution.location and used.version != distribution.version:
            step = f"Delete the leftover folder {distribution.metadata_path} first."
            yield Finding(
                "broken-install",
                "warning",
                f"Two versions of {name} are installed over each other",
                (name,),
                (f"{used.location} has records of {distribution.version} and {used.version}",),
                fix=Fix(f"Install {name} again", (reinstall(snapshot, used),), (step,)),
                confidence="likely",
            )


RULES = (interrupted_change, faulty_files, several_flavours, doubtful_records)
