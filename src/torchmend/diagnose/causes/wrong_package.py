import re
from collections.abc import Iterator

from torchmend.knowledge.stack import namesakes
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import satisfies


def namesake(snapshot: Snapshot) -> Iterator[Finding]:
    for known in namesakes():
        found = snapshot.installed.get(known.name)
        if found is None or snapshot.torch is None:
            continue
        by_summary = bool(found.summary and re.search(known.summary, found.summary))
        by_version = "+" not in found.version and satisfies(found.version, known.versions)
        if by_summary or (by_version and not found.summary):
            yield Finding(
                "wrong-package",
                "error",
                f"The installed {known.name} is an unrelated project of the same name",
                (known.name,),
                (f"{known.name} {found.version} from PyPI is {known.really}",),
                f"every program that expects the {known.name} for torch",
                Fix(
                    f"Remove it and install the right {known.name}",
                    (Goal("remove", known.name),),
                    (f"The one that you want is {known.wanted}",),
                ),
                "proven" if by_summary else "likely",
            )


RULES = (namesake,)
