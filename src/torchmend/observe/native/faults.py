"""Turns what a loader model met into the plain facts that a report stores."""

from torchmend.knowledge.libraries import family_of
from torchmend.model.fault import Copy, LoadFault, Need
from torchmend.observe.binaries.demangle import demangle
from torchmend.observe.native.library import PeLibrary
from torchmend.observe.native.process import AnyProcess, Problem
from torchmend.observe.native.usage import module_name

_SHOWN_SYMBOLS = 3
_MAX_SYMBOL_CHARACTERS = 400


def describe(
    process: AnyProcess, problem: Problem, package: str, module: str, need: Need
) -> LoadFault:
    site, inventory = process.site, process.inventory
    kind, picked, displaced = problem.kind, None, None
    if problem.picked:
        library = problem.picked.library
        version = library.version if isinstance(library, PeLibrary) else None
        owners = inventory.owners(library.path)
        picked = Copy(site.short(library.path), owners, problem.picked.found_by, version)
        if not owners and library.family != "vc-runtime":
            displaced = _copy(process, inventory.copy_of(problem.library))
    elif kind == "missing" and (gone := deleted_copy(process, problem.library, package)):
        kind, picked = "deleted", _copy(process, gone)
    # Short names are the ones that a reader recognises.
    examples = sorted(problem.lacking, key=len)[:_SHOWN_SYMBOLS] if kind == "symbols" else None
    lacking = tuple(name[:_MAX_SYMBOL_CHARACTERS] for name in examples or problem.lacking)
    return LoadFault(
        kind=kind,
        package=package,
        need=need,
        module=site.short(module),
        needed_by=site.short(problem.needed_by.path),
        library=problem.library,
        family="numpy" if kind == "numpy-1" else family_of(problem.library),
        import_name=module_name(site, module).partition(".")[0],
        picked=picked,
        displaced=displaced,
        lacking=lacking,
        readable=tuple(map(demangle, lacking)),
        count=len(problem.lacking),
        detail=problem.detail,
    )


def deleted_copy(process: AnyProcess, name: str, package: str) -> str | None:
    """Where the package itself, torch or a CUDA wheel installed a library that is now gone."""
    owner = None if family_of(name) in ("torch", "cuda") else package
    listed = process.inventory.listed(name, owner)
    return listed[0] if listed and not process.inventory.copy_of(name, owner) else None


def _copy(process: AnyProcess, path: str | None) -> Copy | None:
    return Copy(process.site.short(path), process.inventory.owners(path)) if path else None
