"""Turns the failures of the roots into a report of files, lines and distributions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from torchmend.knowledge.stack import is_stack
from torchmend.model.fault import LoadFault
from torchmend.model.finding import Unchecked
from torchmend.model.imports import ImportFailure, ImportReport, ImportStep, Route
from torchmend.observe.imports.compiled import fatal
from torchmend.observe.imports.finder import Finder
from torchmend.observe.imports.modules import Location, Module, Reason
from torchmend.observe.imports.packages import followed_packages, leading_to, suspect_packages
from torchmend.observe.imports.roots import Root, modules_of, roots_of, run_root
from torchmend.observe.imports.screening import Screening, cleared_roots, screen
from torchmend.observe.imports.simulation import Simulation
from torchmend.observe.limits import analysis_limits
from torchmend.observe.site import Site


@analysis_limits()
def analyse_imports(site: Site, screening: Callable[[Site], Screening] = screen) -> ImportReport:
    packages = followed_packages(site)
    python = Simulation(Finder(site, modules_of(packages)))
    roots = roots_of(packages)
    report = _report(python, Owners(site, packages), _roots_to_run(python, roots, screening))
    followed = {root.package for root in roots if _has_source(python, root.target)}
    return replace(report, followed=tuple(sorted(followed)))


@analysis_limits()
def follow_suspects(site: Site, report: ImportReport, faults: Iterable[LoadFault]) -> ImportReport:
    """Run the roots again, through the further packages that there is reason to doubt."""
    packages, unmet = followed_packages(site), suspect_packages(site)
    # Where a followed package cannot be imported at all, there is nothing more to learn.
    faults = [f for f in fatal(faults) if f.need != "import" or f.package not in packages]
    faults = [fault for fault in faults if fault.package != "torch"]
    suspects = (unmet.keys() - packages.keys()) | {fault.package for fault in faults}
    further = leading_to(site, suspects)
    misfits = {n: further[n] for n in further.keys() & unmet.keys() if any(map(is_stack, unmet[n]))}
    if not further:
        return report
    python = Simulation(Finder(site, modules_of(packages | further)), faults=faults)
    found = _report(python, Owners(site, packages | further), roots_of(packages | misfits))
    places = {failure.place for failure in found.failures}
    earlier = tuple(failure for failure in report.failures if failure.place not in places)
    return replace(report, failures=earlier + found.failures)


def _report(python: Simulation, owners: "Owners", roots: Iterable[Root]) -> ImportReport:
    failures: dict[Location, ImportFailure] = {}
    unchecked = []
    for root in roots:
        try:
            raised = run_root(python, root)
        except RecursionError:
            unchecked.append(Unchecked(root.feature, "its imports are nested too deeply to follow"))
            continue
        if raised and raised.reason:
            route = Route(root.feature, owners.steps(raised.chain), root.target.partition(":")[0])
            failure = failure_of(python.finder, owners, raised.reason, route)
            known = failures.get(raised.chain[-1])
            if failure:
                failures[raised.chain[-1]] = _merged(known, failure) if known else failure
    return ImportReport(tuple(failures.values()), tuple(unchecked))


def _roots_to_run(
    python: Simulation, roots: list[Root], screening: Callable[[Site], Screening]
) -> Iterator[Root]:
    """The stack's come first, which gives another core the time to screen the rest."""
    yield from (root for root in roots if is_stack(root.package))
    if further := [root for root in roots if not is_stack(root.package)]:
        cleared = cleared_roots(python, screening(python.finder.site))
        yield from (root for root in further if root not in cleared)


def _has_source(python: Simulation, name: str) -> bool:
    module = python.finder.find(name)
    return module is not None and python.finder.read(module) is not None


class Owners:
    """Which distribution a module belongs to."""

    def __init__(self, site: Site, packages: Mapping[str, tuple[str, ...]]) -> None:
        self._site = site
        self._claims: dict[str, list[str]] = {}
        for package, modules in packages.items():
            for module in modules:
                self._claims.setdefault(module, []).append(package)

    def of(self, module: Module) -> str | None:
        if module.program:
            return module.program
        claims = self._claims.get(module.top, [])
        only = self._site.installed[claims[0]] if len(claims) == 1 else None
        if only and (only.editable or (module.path or "").startswith(only.location or ())):
            return only.name
        owners = self._site.owners(module.path) if module.path else ()
        return owners[-1].name if owners else None

    def steps(self, chain: Iterable[Location]) -> tuple[ImportStep, ...]:
        return tuple(dict.fromkeys(map(self._step, chain)))

    def _step(self, at: Location) -> ImportStep:
        module = at.module
        line = module.source.line(at.offset, at.line) if module.source and at.offset else at.line
        file = self._site.short(module.path or module.name)
        return ImportStep(self.of(module) or module.top, file, line)


def failure_of(finder: Finder, owners: Owners, why: Reason, route: Route) -> ImportFailure | None:
    lack, module, name, provider = why.lack, why.module, why.name, why.distribution
    holder = finder.find(module if lack == "name" else module.rpartition(".")[0])
    if holder and holder.program and "." not in holder.name and finder.holds_no_code(holder):
        lack, module, name = "package", holder.name, ""  # a folder of data with a package's name
    elif holder and holder.program and lack in ("package", "module", "name"):
        lack = "module" if lack == "package" else lack
    elif lack == "name" and holder and holder.is_namespace:
        lack, module, name = "package", f"{module}.{name}", ""
    if lack in ("package", "module") and (installer := finder.installer_of(module)):
        lack, provider = "file", installer
    elif lack in ("name", "module"):
        provider = owners.of(holder) if holder else None
        if provider is None:
            return None  # a stray file under a package's name: shadowing has its own rule
    by_attribute = why.by_attribute and lack == "name"
    return ImportFailure(lack, module, (route,), name, provider, by_attribute, why.load)


def _merged(known: ImportFailure, further: ImportFailure) -> ImportFailure:
    if further.breaks[0] in known.breaks:
        return known
    routes = sorted(known.routes + further.routes, key=lambda route: len(route.crossings))
    return replace(known, routes=tuple(routes))
