"""Clears the packages beyond the stack without following the stack a second time.

They are run in a world of their own, and so can be run on another core. There, every module of
the stack is assumed to import. The screening reports nothing: a root that it does not clear is run
again with the stack.
"""

from typing import NamedTuple

from torchmend.knowledge.stack import is_stack
from torchmend.observe.imports.packages import followed_packages
from torchmend.observe.imports.roots import Root, modules_of, room_to_work, roots_of, run_root
from torchmend.observe.imports.simulation import World
from torchmend.observe.imports.values import Raised
from torchmend.observe.site import Site


class Screening(NamedTuple):
    passed: frozenset[Root]
    assumed: tuple[str, ...]  # the modules of the stack that were imported on the way


@room_to_work()
def screen(site: Site) -> Screening:
    packages = followed_packages(site)
    stack = {name: modules for name, modules in packages.items() if is_stack(name)}
    world = World(site, modules_of(packages), trusted=modules_of(stack))
    further = [root for root in roots_of(packages) if root.package not in stack]
    passed = frozenset(root for root in further if _passes(world, root))
    return Screening(passed, tuple(world.assumed))


def cleared_roots(world: World, screening: Screening) -> frozenset[Root]:
    """Those that passed, if all that was assumed holds in `world`."""
    try:
        for name in screening.assumed:
            world.import_module(name, None)
    except (Raised, RecursionError):
        return frozenset()
    return screening.passed


def _passes(world: World, root: Root) -> bool:
    try:
        return run_root(world, root) is None
    except RecursionError:
        return False
