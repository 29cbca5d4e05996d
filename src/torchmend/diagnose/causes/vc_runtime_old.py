from collections.abc import Iterator

from torchmend.diagnose.advice import vc_runtime_fix
from torchmend.knowledge.stack import vc_runtime
from torchmend.model.finding import Finding
from torchmend.model.requirements import is_met, split_requirement
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers


def old_runtime(snapshot: Snapshot) -> Iterator[Finding]:
    copies, facts = snapshot.machine.vc_runtimes, vc_runtime()
    if not copies or not (14,) <= numbers(copies[0].version) < numbers(facts.minimum):
        return
    picked = copies[0]
    needing = tuple(split_requirement(r)[0] for r in facts.needed_by if is_met(r, snapshot))
    if needing:
        yield Finding(
            "vc-runtime-old",
            "warning",
            "An old Visual C++ runtime is loaded in place of a current one",
            needing,
            (
                f"{picked.path} is version {picked.version}, and Windows picks it first",
                f"{' and '.join(needing)} can need {facts.minimum} or later",
            ),
            "the import, with 'DLL initialization routine failed'",
            vc_runtime_fix(snapshot, picked.path),
            "likely",
        )


RULES = (old_runtime,)
