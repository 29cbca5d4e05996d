from collections.abc import Iterator

from torchmend.diagnose.advice import triton_fix
from torchmend.knowledge.stack import package_facts
from torchmend.model.finding import Finding
from torchmend.model.snapshot import Snapshot, triton_for


def missing(snapshot: Snapshot) -> Iterator[Finding]:
    """For pasted lists; with the files at hand, the import analysis decides."""
    if snapshot.tritons or snapshot.imports or not snapshot.lists_everything:
        return
    for fact in package_facts("needs_triton"):
        if fact.name in snapshot.installed:
            yield Finding(
                "triton-missing",
                "error",
                f"{fact.name} needs Triton, which is not installed",
                (triton_for(snapshot.platform), fact.name),
                (f"{fact.name} imports triton as it starts, and the list has no Triton",),
                f"import {fact.name}",
                triton_fix(snapshot),
                "likely",
            )


RULES = (missing,)
