"""Faults of a program's own making, which no package can mend."""

from torchmend.diagnose.blame.verdict import Verdict
from torchmend.knowledge.applications import applications
from torchmend.model.fault import Fault
from torchmend.model.finding import Fix
from torchmend.model.snapshot import Snapshot


def blame_program(snapshot: Snapshot, fault: Fault) -> Verdict | None:
    """None if a package is what it lacks."""
    user, provider = fault.user, snapshot.program(fault.provider)
    if provider and provider.name in snapshot.installed and provider.kind == "plugin":
        provider = provider if provider.name == user else None  # a package of the same name
    if provider is None:
        return None
    if provider and provider.kind == "application" and provider.name != user:
        how = next((each.update for each in applications() if each.name == provider.name), "")
        steps = (f"If {provider.name} is current, update {user}.",)
        fix = Fix(
            f"Update {provider.name} ({how})" if how else f"Update {provider.name}", steps=steps
        )
        return Verdict("app-version-mismatch", f"{user} does not fit this {provider.name}", (), fix)
    if provider and provider.name != user:
        title = f"{user} gets the module {fault.module.partition('.')[0]} of {provider.name}"
        return Verdict("plugin-failed", title, (), Fix("Update both, or disable one of them"))
    if fault.user_kind == "script":
        return Verdict("not-environment", f"{user} has a mistake", (), Fix("Correct that line"))
    fix = Fix(f"Install {user} again by its instructions, or remove it")
    return Verdict("plugin-failed", f"The files of {user} are incomplete or damaged", (), fix)
