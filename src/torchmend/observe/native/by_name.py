"""Libraries that a package opens by name while it runs, which no header lists."""

import os
import re
from collections.abc import Iterator
from itertools import product

from torchmend.knowledge.libraries import CudaVariants, cuda_variants, family_of, loaded_by_name
from torchmend.model.fault import LoadFault
from torchmend.model.versions import numbers, satisfies
from torchmend.observe.native.library import Library
from torchmend.observe.native.package import Package
from torchmend.observe.native.process import Problem


def late_library_faults(package: Package) -> Iterator[LoadFault]:
    process = package.process
    for module, name in _late_libraries(package):
        if process.would_find(name, module.path, lambda name: package.fallback(name, "gpu")):
            continue
        if process.knows_system:
            yield package.describe(Problem("missing", module, name), module, "gpu")
        else:
            package.unknown_libraries.add(name)


def _late_libraries(package: Package) -> Iterator[tuple[Library, str]]:
    platform = package.process.site.platform
    for row in loaded_by_name(package.name, package.distribution.version):
        yield from product(package.modules[:1], row.libraries(platform))
    for module in package.modules:
        if package.listed_need(module) == "gpu":
            yield from ((module, name) for name in module.delayed() if family_of(name) == "cuda")


def variant_in_use(package: Package) -> Library | None:
    """Of a package with one library for each CUDA release, the one that it will load."""
    choice = _choice(package)
    path = choice and choice[1].get(choice[0])
    return package.process.open(path) if path else None


def variant_faults(package: Package) -> Iterator[LoadFault]:
    row, choice = cuda_variants(package.name), _choice(package)
    if variant := variant_in_use(package):
        for problem in package.load(variant, "gpu"):
            yield package.describe(problem, variant, "gpu")
    elif row and choice:
        wanted, shipped = choice
        example = package.process.open(next(iter(shipped.values())))
        name = row.prefix + wanted + os.path.splitext(example.name)[1]
        forced_by = row.override if package.process.site.variables.get(row.override) else ""
        problem = Problem("variant", example, name, lacking=tuple(shipped), detail=forced_by)
        yield package.describe(problem, example, "gpu")


def _choice(package: Package) -> tuple[str, dict[str, str]] | None:
    """The release that it will ask for, such as "124", and the path of each that it ships."""
    site, row = package.process.site, cuda_variants(package.name)
    cuda = numbers(site.torch.cuda if site.torch else None)
    shipped = _shipped(package, row) if row else {}
    if not row or len(cuda) < 2 or not shipped:
        return None
    wanted = f"{cuda[0]}{cuda[1]}"
    if forced := site.variables.get(row.override):
        return forced, shipped
    if satisfies(package.distribution.version, row.same_major_from):
        same_major = [release for release in shipped if release[:2] == wanted[:2]]
        not_newer = [release for release in same_major if release <= wanted]
        wanted = max(not_newer) if not_newer else min(same_major, default=wanted)
    return wanted, shipped


def _shipped(package: Package, row: CudaVariants) -> dict[str, str]:
    """By the folder, since people add a variant by copying another."""
    view, paths = package.process.site.view, package.process.inventory.binaries[package.name]
    folder = next((os.path.dirname(path) for path in paths if row.prefix in path), None)
    suffix = "dll" if package.process.site.platform == "windows" else "so"
    names = view.entries(folder) if folder else {}
    matches = (re.fullmatch(rf"{row.prefix}(\d+)\.{suffix}", name) for name in names)
    return {match[1]: os.path.join(folder or "", match[0]) for match in matches if match}
