"""Which distributions are followed, and the top-level modules of each."""

import os
import re
from collections.abc import Collection, Iterable, Iterator

from torchmend.knowledge.imports import scope, suppliers_of
from torchmend.knowledge.stack import is_stack
from torchmend.model.environment import Distribution
from torchmend.model.requirements import requirements_of, split_requirement
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import normalize_name, satisfies
from torchmend.observe.site import Site

_RECORDED_MODULE = re.compile(r"\n(\w+)(?:/__init__\.py|\.py),")
_RECORDED_SOURCE = re.compile(r"([\w/]+\.py),")
_REQUIRED = re.compile(r"[\w.-]+")
_NOT_FOR_IMPORT = re.compile(r"_|(?:tests?|examples?|docs?|bench\w*|scripts?|tools|setup|src)$")
_SMALL_PACKAGE = 60  # source files
_SMALL_RECORD_BYTES = 100_000


def followed_packages(site: Site) -> dict[str, tuple[str, ...]]:
    """Each followed distribution with its top-level modules, torch first."""
    anchors = scope("anchors") or ("torch",)
    imports = re.compile(rf"\n(?:import|from) {_any_of(anchors)}\b".encode())
    builders = _built_on(site, anchors)
    found, not_followed = {}, scope("not_followed")
    for name in sorted(site.installed, key=lambda name: (name != "torch", name)):
        distribution = site.installed[name]
        if name.startswith(not_followed):
            continue
        if (
            is_stack(name)
            or name in builders
            or any(imports.search(b"\n" + text) for text in _first_sources(site, distribution))
        ):
            found[name] = top_level_modules(site, distribution)
    return found


def suspect_packages(site: Site) -> dict[str, set[str]]:
    """The distributions with requirements that are not met, and the names that those are about."""
    snapshot = Snapshot(platform=site.platform, interpreter=site.interpreter)

    def is_unmet(name: str, specifier: str) -> bool:
        found = site.installed.get(name)
        return found is None or (bool(specifier) and satisfies(found.version, specifier) is False)

    suspects = {}
    for name, distribution in site.installed.items():
        lines = (split_requirement(line) for line in distribution.requires if "extra" not in line)
        doubtful = {each for each, rest in lines if is_unmet(each, rest.split(";")[0].strip("() "))}
        applying = (
            requirements_of(distribution, snapshot, doubtful.__contains__) if doubtful else []
        )
        if unmet := {each.name for each in applying if is_unmet(each.name, str(each.specifier))}:
            suspects[name] = unmet
    return suspects


def leading_to(site: Site, suspects: Collection[str]) -> dict[str, tuple[str, ...]]:
    """The suspects and whatever requires them, with their top-level modules."""
    names = sorted({*suspects, *_built_on(site, suspects)}) if suspects else []
    followed = (name for name in names if not name.startswith(scope("not_followed")))
    return {name: top_level_modules(site, site.installed[name]) for name in followed}


def top_level_modules(site: Site, distribution: Distribution) -> tuple[str, ...]:
    recorded = _RECORDED_MODULE.findall("\n" + site.record_text(distribution))
    if not recorded or distribution.editable:
        listing = os.path.join(distribution.metadata_path or "", "top_level.txt")
        recorded = (site.view.read_text(listing) or distribution.name.replace("-", "_")).split()
    return tuple(dict.fromkeys(name for name in recorded if name.isidentifier()))


def source_files(site: Site, distribution: Distribution) -> list[str]:
    """Its importable Python files, as its RECORD writes them."""
    rows = (row for row in site.record_text(distribution).splitlines() if ".py," in row)
    return [found[1] for found in map(_RECORDED_SOURCE.match, rows) if found]


def main_module(distribution: str, modules: tuple[str, ...]) -> str | None:
    """The one that people import. Wheels also ship folders of tests and examples."""
    for module in modules:
        if normalize_name(module) == distribution or distribution in suppliers_of(module):
            return module
    plausible = [module for module in modules if not _NOT_FOR_IMPORT.match(module)]
    return plausible[0] if len(plausible) == 1 else None


def _built_on(site: Site, anchors: Iterable[str]) -> set[str]:
    """The distributions that require one of these, directly or through others."""
    requirers: dict[str, list[str]] = {}
    for name, distribution in site.installed.items():
        for line in distribution.requires:
            if "extra" not in line.partition(";")[2] and (required := _REQUIRED.match(line)):
                requirers.setdefault(normalize_name(required[0]), []).append(name)
    found: set[str] = set()
    pending = list(anchors)
    while pending:
        new = requirers.pop(pending.pop(), [])
        found.update(new)
        pending += new
    return found


def _any_of(names: Iterable[str]) -> str:
    return "(?:{})".format("|".join(name.replace("-", "_") for name in names))


def _first_sources(site: Site, distribution: Distribution) -> Iterator[bytes]:
    """Where an import that the metadata does not declare would show."""
    location = distribution.location or ""
    paths = [os.path.join(distribution.name.replace("-", "_"), "__init__.py")]
    if not distribution.requires and site.record_size(distribution) <= _SMALL_RECORD_BYTES:
        recorded = source_files(site, distribution)
        paths = recorded if len(recorded) <= _SMALL_PACKAGE else paths
    for path in paths:
        yield site.view.read_bytes(os.path.normpath(os.path.join(location, path)), 4096) or b""
