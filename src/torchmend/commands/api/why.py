"""Who requires a package, who imports it, and what it takes to do without it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from torchmend.knowledge.imports import modules_supplied_by
from torchmend.model.errors import InputError
from torchmend.model.imports import Requirer, Usage
from torchmend.model.requirements import requirements_of, split_requirement
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot
from torchmend.model.versions import normalize_name
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate
from torchmend.observe.imports.importers import Survey
from torchmend.observe.imports.packages import main_module, top_level_modules
from torchmend.observe.site import Site
from torchmend.observe.snapshots import PathText

_NAME = re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9._-]{0,200})")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)""")


def why(name: str, python: PathText | None = None) -> tuple[Snapshot, Usage]:
    """`name` is a distribution or a top-level module; it need not be installed."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name[:60]!r} is not a package name. Give one such as triton.")
    located = locate(python)
    site = open_site(located)
    snapshot = Snapshot(
        chosen_because=located.because,
        platform=site.platform,
        interpreter=site.interpreter,
        distributions=site.distributions,
    )
    modules, suppliers = _identify(site, name)
    names = {normalize_name(name), *suppliers}
    names |= set(TRITON_DISTRIBUTIONS) if modules == ("triton",) else set()
    survey = Survey(site, modules, suppliers)
    requirers = tuple(each for each in _requirers(snapshot, names) if each.package not in names)
    usage = Usage(name, modules, suppliers, survey.importers(), requirers)
    return snapshot, _with_advice(snapshot, survey, usage)


def _identify(site: Site, name: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The top-level modules meant, and the installed distributions that supply them."""
    supplied = {each: top_level_modules(site, found) for each, found in site.installed.items()}
    normal = normalize_name(name)
    if normal in TRITON_DISTRIBUTIONS:
        modules: tuple[str, ...] = ("triton",)
    elif supplied.get(normal):
        main = main_module(normal, supplied[normal])
        known = (each for each in modules_supplied_by(normal) if each in supplied[normal])
        modules = tuple(dict.fromkeys((main, *known))) if main else supplied[normal]
    else:
        modules = modules_supplied_by(normal) or (re.sub(r"[-.]", "_", name),)
    suppliers = (each for each in supplied if each == normal or set(modules) & set(supplied[each]))
    return modules, tuple(sorted(suppliers))


def _requirers(snapshot: Snapshot, names: set[str]) -> Iterator[Requirer]:
    for package, distribution in sorted(snapshot.installed.items()):
        lines = [line for line in distribution.requires if split_requirement(line)[0] in names]
        extras = sorted({extra for line in lines for extra in _EXTRA.findall(line)})
        applying = {
            extra: found
            for extra in (("", *extras) if lines else ())
            if (found := requirements_of(distribution, snapshot, names.__contains__, extra))
        }
        if applying:
            first = next(iter(applying.values()))[0]
            wanted = () if "" in applying else tuple(applying)
            yield Requirer(package, f"{first.name}{first.specifier}", wanted)


def _with_advice(snapshot: Snapshot, survey: Survey, usage: Usage) -> Usage:
    """Advise a removal only if a trial without those packages leaves nothing failing."""
    needing = [importer.package for importer in usage.importers if importer.required]
    declaring = [each.package for each in usage.required_by if not each.extras]
    obstacles = [f"{name} requires it" for name in declaring if name not in needing]
    if "torch" in needing:
        obstacles.append("torch needs it")
    elif needing:
        obstacles += [
            f"{each.package} requires {each.requirement}"
            for each in _requirers(snapshot, set(needing))
            if not each.extras and each.package not in needing
        ]
        obstacles += [
            f"without {' and '.join(needing)}, this fails: {route.describe()}"
            for route in survey.failing_without(needing)
        ]
    return replace(usage, remove=() if obstacles else tuple(needing), obstacles=tuple(obstacles))
