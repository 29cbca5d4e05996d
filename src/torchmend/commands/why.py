"""Who requires a package, who imports it, and what it takes to do without it."""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from torchmend.commands import options
from torchmend.commands.output.console import show_result, wrap
from torchmend.commands.output.findings import environment_line
from torchmend.knowledge.imports import modules_supplied_by
from torchmend.model.errors import InputError
from torchmend.model.imports import Importer, Requirer, Route, Usage
from torchmend.model.requirements import requirements_of, split_requirement
from torchmend.model.serialize import to_data
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS, Snapshot
from torchmend.model.versions import normalize_name
from torchmend.observe.collect import open_site, packages_of
from torchmend.observe.environment.locate import locate
from torchmend.observe.imports.importers import Survey
from torchmend.observe.imports.packages import main_module, top_level_modules
from torchmend.observe.programs.users import importing_programs, programs_without
from torchmend.observe.site import Site
from torchmend.observe.snapshots import PathText

_NAME = re.compile(r"[A-Za-z0-9_](?:[A-Za-z0-9._-]{0,200})")
_EXTRA = re.compile(r"""extra\s*==\s*["']([^"']+)""")
_MAX_SHOWN = 3  # of the lines that matter less; --json has them all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="a package or a module, such as triton")
    options.add(parser, "--python", "--json")


def run(arguments: argparse.Namespace) -> int:
    snapshot, usage = why(arguments.name, arguments.python)
    lines = [environment_line(snapshot), "", *usage_lines(snapshot, usage)]
    show_result(arguments.json, usage_data(snapshot, usage), lines)
    return 0


def why(name: str, python: PathText | None = None) -> tuple[Snapshot, Usage]:
    """`name` is a distribution or a top-level module; it need not be installed."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name[:60]!r} is not a package name. Give one such as triton.")
    located = locate(python)
    site = open_site(located)
    snapshot = packages_of(site, located.because)
    modules, suppliers = _identify(site, name)
    names = {normalize_name(name), *suppliers}
    names |= set(TRITON_DISTRIBUTIONS) if modules == ("triton",) else set()
    survey = Survey(site, modules, suppliers)
    requirers = tuple(each for each in _requirers(snapshot, names) if each.package not in names)
    usage = Usage(name, modules, suppliers, survey.importers(), requirers)
    return snapshot, _with_programs(site, snapshot, _with_advice(snapshot, survey, usage))


def _with_programs(site: Site, snapshot: Snapshot, usage: Usage) -> Usage:
    """Nothing that a program uses is called removable, nor advised to go with it."""
    programs = programs_without(site, (*usage.modules, *usage.installed))
    importers = tuple(importing_programs(site, programs, usage.modules))
    names = {normalize_name(usage.name), *usage.installed}
    requirers = tuple(
        Requirer(program.name, f"{each.name}{each.specifier}")
        for program in programs
        for each in requirements_of(program.as_distribution, snapshot, names.__contains__)[:1]
    )
    users = {each.package: f"{each.package} lists it as a requirement" for each in requirers}
    for name in usage.remove:
        modules = top_level_modules(site, site.installed[name])
        further = importing_programs(site, programs, modules)
        users |= {each.package: f"{each.package} uses {name}, which needs it" for each in further}
    for each in importers:
        deed = "does not load without it" if each.required else "imports it"
        users[each.package] = f"{each.package} {deed}"
    return replace(
        usage,
        importers=(*importers, *usage.importers),
        required_by=(*requirers, *usage.required_by),
        remove=() if users else usage.remove,
        obstacles=(*users.values(), *usage.obstacles),
        programs=tuple(users),
    )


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


def usage_lines(snapshot: Snapshot, usage: Usage) -> list[str]:
    installed = ", ".join(f"{name} {snapshot.version_of(name)}" for name in usage.installed)
    state = f"is installed ({installed})" if installed else "is not installed"
    lines = [*wrap(f"{usage.name} {state}."), "", *_requirer_lines(usage), ""]
    lines.append("Imported by:" if usage.importers else "No installed package imports it.")
    for importer in usage.importers:
        lines += _importer_lines(importer)
    return [*lines, *_advice_lines(usage)]


def usage_data(snapshot: Snapshot, usage: Usage) -> dict[str, Any]:
    return {
        "name": usage.name,
        "modules": list(usage.modules),
        "installed": {name: snapshot.version_of(name) for name in usage.installed},
        "programs": list(usage.programs),
        "required_by": to_data(usage.required_by),
        "imported_by": [
            {
                "package": importer.package,
                "optional": not importer.required,
                "chains": [
                    *(to_data(route) | {"optional": False} for route in importer.required),
                    *(to_data(route) | {"optional": True} for route in importer.optional),
                ],
                "elsewhere": to_data(importer.elsewhere),
            }
            for importer in usage.importers
        ],
        "removal": {
            "advised": not usage.obstacles,
            "also_remove": list(usage.remove),
            "obstacles": list(usage.obstacles),
        },
    }


def _requirer_lines(usage: Usage) -> Iterator[str]:
    yield "Required by:" if usage.required_by else "No installed package requires it."
    for requirer in sorted(usage.required_by, key=lambda each: bool(each.extras)):
        extras = ", ".join(requirer.extras[:_MAX_SHOWN]) + _more(len(requirer.extras))
        only = f", only with the extra {extras}" if extras else ""
        yield from wrap(f"{requirer.package}: {requirer.requirement}{only}", "  ", "      ")


def _importer_lines(importer: Importer) -> Iterator[str]:
    if importer.required:
        yield f"  {importer.package}: REQUIRED, these fail without it"
    elif importer.optional:
        yield f"  {importer.package}: optional, it imports without it too"
    else:
        yield f"  {importer.package}: optional, only for some features"
    for route in (*importer.required, *importer.optional[:_MAX_SHOWN]):
        yield from _route_lines(route)
    if len(importer.optional) > _MAX_SHOWN:
        yield "   " + _more(len(importer.optional))
    if importer.elsewhere:
        places = (f"{step.file}:{step.line}" for step in importer.elsewhere[:_MAX_SHOWN])
        lead = "also at" if importer.required or importer.optional else "at"
        yield from wrap(f"{lead} {', '.join(places)}{_more(len(importer.elsewhere))}", "    ")


def _route_lines(route: Route) -> Iterator[str]:
    yield f"    {route.feature}"
    yield from (f"      -> {step.file}:{step.line}" for step in route.crossings)


def _advice_lines(usage: Usage) -> Iterator[str]:
    if not usage.installed and not any(importer.required for importer in usage.importers):
        return
    yield ""
    if usage.obstacles:
        yield "Keep it:" if usage.installed else "Install it; removing its importers is no way out:"
        for obstacle in usage.obstacles:
            yield from wrap(obstacle, "  - ")
    elif usage.remove:
        lead = "To do without it, also" if usage.installed else "Install it, or else"
        removed = " and ".join(usage.remove)
        yield from wrap(f"{lead} remove {removed}: no unguarded import of it would remain.")
        if len(usage.importers) > len(usage.remove):
            yield "The optional features above would not work."
    else:
        yield from wrap(
            "It can be removed: no installed package needs it in order to start. Features that "
            "use it would stop, and your own scripts were not examined."
        )


def _more(count: int) -> str:
    return f" and {count - _MAX_SHOWN} more" if count > _MAX_SHOWN else ""
