from collections.abc import Iterator

from torchmend.knowledge.stack import package_facts
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, satisfies


def numpy_2(snapshot: Snapshot) -> Iterator[Finding]:
    """For pasted lists; with the files at hand, the binaries tell."""
    numpy = None if snapshot.native else snapshot.version_of("numpy")
    for fact in package_facts("numpy_1_only"):
        version = snapshot.version_of(fact.name)
        rebuilt = version and snapshot.installed[fact.name].installer == "conda"
        if numbers(numpy) >= (2,) and satisfies(version, fact.versions) and not rebuilt:
            yield Finding(
                "numpy-abi-mismatch",
                "error",
                f"{fact.name} {version} does not work with NumPy 2",
                ("numpy", fact.name),
                (f"{fact.name} {version} was built for NumPy 1; NumPy is {numpy}",),
                f"every exchange of arrays between {fact.name} and NumPy",
                Fix("Install NumPy 1", (Goal("install", "numpy", ">=1.24,<2"),)),
                "likely",
            )


RULES = (numpy_2,)
