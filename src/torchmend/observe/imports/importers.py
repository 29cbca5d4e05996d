"""Who imports a package, and which of those imports would fail without it."""

import re
from collections.abc import Iterable, Iterator

from torchmend.model.imports import Importer, ImportStep, Route
from torchmend.observe.imports.finder import Finder
from torchmend.observe.imports.module_text import ModuleText
from torchmend.observe.imports.modules import Location, Module, Raised
from torchmend.observe.imports.packages import followed_packages, source_files, top_level_modules
from torchmend.observe.imports.report import Owners
from torchmend.observe.imports.roots import modules_of, roots_of, run_root
from torchmend.observe.imports.simulation import Simulation
from torchmend.observe.limits import analysis_limits
from torchmend.observe.site import Site

_MAX_ROUNDS = 40


class Survey:
    """The imports of `modules`, which the distributions `suppliers` install."""

    def __init__(self, site: Site, modules: tuple[str, ...], suppliers: tuple[str, ...]) -> None:
        self._site, self._modules, self._suppliers = site, modules, suppliers
        self._lines = {
            name: lines
            for name in sorted(site.installed.keys() - set(suppliers))
            if (lines := tuple(self._importing_lines(name)))
        }
        importing = {name: top_level_modules(site, site.installed[name]) for name in self._lines}
        self._packages = followed_packages(site) | importing
        self._owners = Owners(site, self._packages)

    def importers(self) -> tuple[Importer, ...]:
        required, seen = self.failing_without(), self._routes_as_installed()
        names = {route.steps[-1].package for route in required + seen} | self._lines.keys()
        found = (self._importer(name, required, seen) for name in sorted(names))
        return tuple(sorted(found, key=lambda each: (not each.required, not each.optional)))

    @analysis_limits()
    def failing_without(self, further: Iterable[str] = ()) -> list[Route]:
        """The routes that fail once it, and these further distributions, are uninstalled."""
        gone = {*self._suppliers, *further}
        hidden = {*self._modules, *(name for each in further for name in self._packages[each])}
        python = Simulation(Finder(self._site, modules_of(self._packages), hidden | gone))
        roots = [root for root in roots_of(self._packages) if root.package not in gone]
        routes: dict[tuple[str, str], Route] = {}
        for _ in range(_MAX_ROUNDS):
            failed = [(root, raised) for root in roots if (raised := run_root(python, root))]
            roots = []
            for root, raised in failed:
                culprit: Location | None = raised.chain[-1]
                if _is_about(raised, python.finder.hidden):
                    route = Route(root.feature, self._owners.steps(raised.chain))
                    routes.setdefault((root.feature, route.steps[-1].package), route)
                    culprit = _entry_into_last_package(raised.chain)
                # One failure hides the next, so let it pass and look behind it.
                if culprit:
                    python.ignore_failure_at(culprit)
                    roots.append(root)
        return list(routes.values())

    @analysis_limits()
    def _routes_as_installed(self) -> list[Route]:
        python = Simulation(Finder(self._site, modules_of(self._packages)), watched=self._modules)
        routes: dict[Module, Route] = {}  # one for each importing file
        for root in roots_of(self._packages):
            for _ in range(_MAX_ROUNDS if root.package not in self._suppliers else 0):
                raised = run_root(python, root)
                if raised is None:
                    break
                python.ignore_failure_at(raised.chain[-1])
            for location, chain in python.sightings.items():
                if location.module not in routes:
                    routes[location.module] = Route(root.feature, self._owners.steps(chain))
        return sorted(routes.values(), key=lambda route: (len(route.steps), route.describe()))

    def _importer(self, name: str, required: list[Route], seen: list[Route]) -> Importer:
        own = tuple(route for route in required if route.steps[-1].package == name)
        # Beside an import that fails, we have not learnt whether the others would.
        optional = () if own else tuple(route for route in seen if route.steps[-1].package == name)
        listed = {route.steps[-1] for route in own + optional}
        elsewhere = tuple(line for line in self._lines.get(name, ()) if line not in listed)
        return Importer(name, own, optional, elsewhere)

    def _importing_lines(self, name: str) -> Iterator[ImportStep]:
        site, distribution = self._site, self._site.installed[name]
        for recorded in source_files(site, distribution):
            path = site.path_of(distribution, recorded)
            for line in lines_importing(site.view.read_bytes(path) or b"", self._modules):
                yield ImportStep(name, site.short(path), line)


def lines_importing(data: bytes, modules: tuple[str, ...]) -> list[int]:
    if not any(f" {module}".encode() in data for module in modules):
        return []
    wanted, source = "|".join(map(re.escape, modules)), ModuleText(data)
    statement = (
        rf"\n[ \t]*(?:try: *)?(?:from +(?:{wanted})\b[\w.]* +import"
        rf"|import +(?:[\w. ]+, *)*(?:{wanted})\b)"
    )
    return [source.line(found.start() + 1) for found in re.finditer(statement, source.code)]


def _entry_into_last_package(chain: tuple[Location, ...]) -> Location | None:
    return next((step for step in reversed(chain) if step.module.top != chain[-1].module.top), None)


def _is_about(raised: Raised, hidden: frozenset[str]) -> bool:
    reason = raised.reason
    return reason is not None and (reason.module in hidden or reason.distribution in hidden)
