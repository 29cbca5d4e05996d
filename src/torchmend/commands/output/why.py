"""The answer to `why`, for people and for programs."""

from collections.abc import Iterator
from typing import Any

from torchmend.commands.output.console import wrap
from torchmend.model.imports import Importer, Route, Usage
from torchmend.model.serialize import to_data
from torchmend.model.snapshot import Snapshot

_MAX_SHOWN = 3  # of the lines that matter less; --json has them all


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
        "schema": 1,
        "name": usage.name,
        "modules": list(usage.modules),
        "installed": {name: snapshot.version_of(name) for name in usage.installed},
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
