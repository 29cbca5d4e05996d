"""Turns the failures of the roots into a report of files, lines and distributions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from torchmend.knowledge.stack import is_stack
from torchmend.model.finding import Unchecked
from torchmend.model.imports import ImportFailure, ImportReport, ImportStep, Route
from torchmend.observe.imports.packages import followed_packages
from torchmend.observe.imports.roots import Root, modules_of, room_to_work, roots_of, run_root
from torchmend.observe.imports.screening import Screening, cleared_roots, screen
from torchmend.observe.imports.simulation import World
from torchmend.observe.imports.values import Fault, Location, Module, Raised
from torchmend.observe.site import Site


@room_to_work()
def analyse_imports(site: Site, screening: Callable[[Site], Screening] = screen) -> ImportReport:
    packages = followed_packages(site)
    world = World(site, modules_of(packages))
    owners = Owners(site, packages)
    failures: dict[Location, ImportFailure] = {}
    roots, unchecked = roots_of(packages), []
    for root in _roots_to_run(world, roots, screening):
        try:
            raised = run_root(world, root)
        except RecursionError:
            unchecked.append(Unchecked(root.feature, "its imports are nested too deeply to follow"))
            continue
        if raised and raised.fault:
            failure = _failure(world, owners, raised, raised.fault, root)
            known = failures.get(raised.chain[-1])
            if failure:
                failures[raised.chain[-1]] = _merged(known, failure) if known else failure
    followed = {root.package for root in roots if _has_source(world, root.target)}
    return ImportReport(tuple(failures.values()), tuple(unchecked), tuple(sorted(followed)))


def _roots_to_run(
    world: World, roots: list[Root], screening: Callable[[Site], Screening]
) -> Iterator[Root]:
    """The stack's come first, which gives another core the time to screen the rest."""
    yield from (root for root in roots if is_stack(root.package))
    if further := [root for root in roots if not is_stack(root.package)]:
        cleared = cleared_roots(world, screening(world.site))
        yield from (root for root in further if root not in cleared)


def _has_source(world: World, name: str) -> bool:
    module = world.find(name)
    return module is not None and world.finder.read(module) is not None


class Owners:
    """Which distribution a module belongs to."""

    def __init__(self, site: Site, packages: Mapping[str, tuple[str, ...]]) -> None:
        self._site = site
        self._claims: dict[str, list[str]] = {}
        for package, modules in packages.items():
            for module in modules:
                self._claims.setdefault(module, []).append(package)

    def of(self, module: Module) -> str | None:
        claims = self._claims.get(module.top, [])
        location = self._site.installed[claims[0]] if len(claims) == 1 else None
        if location and (location.editable or self._lies_in(module, location.location)):
            return claims[0]
        owners = self._site.owners(module.path) if module.path else ()
        return owners[-1].name if owners else None

    def steps(self, chain: Iterable[Location]) -> tuple[ImportStep, ...]:
        steps = (
            ImportStep(
                self.of(module) or module.top,
                self._site.short(module.path or module.name),
                module.source.line(offset, line) if module.source else line,
            )
            for module, offset, line in chain
        )
        return tuple(dict.fromkeys(steps))

    def _lies_in(self, module: Module, folder: str | None) -> bool:
        return bool(module.path and folder and module.path.startswith(folder))


def _failure(
    world: World, owners: Owners, raised: Raised, fault: Fault, root: Root
) -> ImportFailure | None:
    provider = fault.distribution
    if fault.lack in ("name", "module"):
        holder = fault.module if fault.lack == "name" else fault.module.rpartition(".")[0]
        module = world.find(holder)
        provider = owners.of(module) if module else None
        if provider is None:
            return None  # a stray file under a package's name: shadowing has its own rule
    routes = (Route(root.feature, owners.steps(raised.chain), root.target.partition(":")[0]),)
    return ImportFailure(fault.lack, fault.module, routes, fault.name, provider, fault.by_attribute)


def _merged(known: ImportFailure, further: ImportFailure) -> ImportFailure:
    if further.breaks[0] in known.breaks:
        return known
    routes = sorted(known.routes + further.routes, key=lambda route: len(route.crossings))
    return replace(known, routes=tuple(routes))
