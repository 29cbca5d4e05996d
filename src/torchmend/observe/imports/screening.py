"""Clears the packages beyond the stack without following the stack a second time.

They are run in a simulation of their own, and so can be run on another core. There, every module of
the stack is assumed to import. The screening reports nothing: a root that it does not clear is run
again with the stack.
"""

from torchmend.knowledge.stack import is_stack
from torchmend.model.record import record
from torchmend.observe.imports.finder import Finder
from torchmend.observe.imports.modules import Raised
from torchmend.observe.imports.packages import followed_packages
from torchmend.observe.imports.roots import Root, modules_of, roots_of, run_root
from torchmend.observe.imports.simulation import Simulation
from torchmend.observe.limits import analysis_limits
from torchmend.observe.site import Site


@record
class Screening:
    passed: frozenset[Root]
    assumed: tuple[str, ...]  # the modules of the stack that were imported on the way


@analysis_limits()
def screen(site: Site) -> Screening:
    packages = followed_packages(site)
    stack = {name: modules for name, modules in packages.items() if is_stack(name)}
    python = Simulation(Finder(site, modules_of(packages)), trusted=modules_of(stack))
    further = [root for root in roots_of(packages) if root.package not in stack]
    passed = frozenset(root for root in further if _passes(python, root))
    return Screening(passed, tuple(python.assumed))


def cleared_roots(python: Simulation, screening: Screening) -> frozenset[Root]:
    """Those that passed, if all that was assumed holds in `python`."""
    try:
        for name in screening.assumed:
            python.import_module(name, None)
    except (Raised, RecursionError):
        return frozenset()
    return screening.passed


def _passes(python: Simulation, root: Root) -> bool:
    try:
        return run_root(python, root) is None
    except RecursionError:
        return False
