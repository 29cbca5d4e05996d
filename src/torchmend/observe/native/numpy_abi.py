"""Finds modules that were compiled against NumPy 1, which NumPy 2 refuses.

NumPy's headers put the code that connects to it into each module, and with it these strings.
"""

from collections.abc import Iterator

from torchmend.model.fault import LoadFault
from torchmend.model.requirements import split_requirement
from torchmend.model.versions import numbers
from torchmend.observe.native.library import Library
from torchmend.observe.native.package import Package
from torchmend.observe.native.process import Problem
from torchmend.observe.site import Site

# With its C format: Rust's bindings have the same words, but serve both NumPys.
_ANY_NUMPY = b"module compiled against ABI version 0x%x"
_NUMPY_2 = b"numpy._core._multiarray_umath"
_MAX_SCANNED_MODULES = 16
_NEEDS = ("import", "main", "gpu", "feature")


def has_numpy_2(site: Site) -> bool:
    numpy = site.installed.get("numpy")
    return numpy is not None and numbers(numpy.version) >= (2,)


def built_for_numpy_1(library: Library) -> bool | None:
    """None if it does not use NumPy's C interface."""
    return not library.mentions(_NUMPY_2) if library.mentions(_ANY_NUMPY) else None


def numpy_problem(library: Library) -> Problem:
    return Problem("numpy-1", library, "numpy")


def numpy_faults(package: Package) -> Iterator[LoadFault]:
    """One fault at most: for the module that the package needs most."""
    requires = package.distribution.requires
    if requires and not any(split_requirement(line)[0] == "numpy" for line in requires):
        return
    faults = []
    for path in package.candidates[:_MAX_SCANNED_MODULES]:
        module = package.process.open(path)
        verdict = built_for_numpy_1(module)
        if verdict is False:
            break
        problem = numpy_problem(module)
        if verdict and (need := package.need(module, [problem], mostly_broken=True)):
            faults.append(package.describe(problem, module, need))
            if need == "import":
                break
    yield from sorted(faults, key=lambda fault: _NEEDS.index(fault.need))[:1]
