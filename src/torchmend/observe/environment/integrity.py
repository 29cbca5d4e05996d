"""Compares the stack's code files with what their RECORDs list."""

import os
import re
from collections.abc import Iterator
from functools import cache

from torchmend.knowledge.stack import belongs_to_stack, flavours
from torchmend.model.environment import Distribution, FileFault
from torchmend.observe.site import RecordedFile, Site, parse_record
from torchmend.system.memo import remember

_LIBRARY = re.compile(r"\.(?:pyd|dll|so(?:\.\d+)*)$")
_TOOL = re.compile(r"^(?:triton|nvidia)/.*(?:\.exe|/bin/[\w-]+)$")
# What people trim to save space, scripts, and the namespace file that every nvidia wheel claims.
_DISPENSABLE = re.compile(
    r"/(?:tests?|testing/_internal|examples?|benchmarks?|docs?|include)/"
    r"|/(?<=^/)(?:(?:\.\.|bin|Scripts)/|nvidia/.*__init__\.py$)"
)
_EXAMPLES = 3


def collect_file_faults(site: Site) -> tuple[FileFault, ...]:
    flavoured = {name for group in flavours() for name in group.names}
    examined = [
        distribution
        for distribution in site.installed.values()
        if belongs_to_stack(distribution) or distribution.name in flavoured
        # conda rewrites files after the RECORD is made.
        if distribution.installer != "conda" and not distribution.editable
    ]
    inputs = [(distribution.name, distribution.metadata_path) for distribution in examined]
    kind = tuple[FileFault, ...]
    return remember("integrity", inputs, site.view, kind, lambda: tuple(_faults(site, examined)))


def _faults(site: Site, examined: list[Distribution]) -> Iterator[FileFault]:
    code = {distribution.name: _code_files(site, distribution) for distribution in examined}
    claims: dict[str, list[tuple[str, RecordedFile]]] = {}
    for name, files in code.items():
        for path, recorded in files.items():
            claims.setdefault(path, []).append((name, recorded))
    dead_links = cache(site.view.dead_links)
    for name, files in code.items():
        missing, damaged = [], []
        overwritten: dict[str, list[str]] = {}
        for path, recorded in files.items():
            folder, _, file_name = path.rpartition(os.sep)
            is_listed = file_name in site.view.entries(folder) or site.view.find(folder, file_name)
            if not is_listed or file_name in dead_links(folder):
                missing.append(recorded.path)
            elif len(claims[path]) > 1 or _LIBRARY.search(file_name):
                size = site.view.size(path)
                if size is None or recorded.size in (None, size):
                    continue
                writer = next((other for other, claim in claims[path] if claim.size == size), None)
                if writer:
                    overwritten.setdefault(writer, []).append(recorded.path)
                elif _LIBRARY.search(file_name):
                    damaged.append(recorded.path)
        if missing:
            yield FileFault(name, "missing", len(missing), _examples(missing))
        if damaged:
            yield FileFault(name, "damaged", len(damaged), _examples(damaged))
        for writer, paths in overwritten.items():
            yield FileFault(name, "overwritten", len(paths), _examples(paths), writer)


def _code_files(site: Site, distribution: Distribution) -> dict[str, RecordedFile]:
    root = (distribution.location or "") + os.sep
    # Most rows are headers and bytecode, and are not worth parsing.
    rows = site.record_text(distribution).splitlines()
    wanted = "\n".join(row for row in rows if ".h," not in row and ".pyc," not in row)
    return {
        root + recorded.path.replace("/", os.sep): recorded
        for recorded in parse_record(wanted)
        if recorded.path.endswith(".py")
        or _LIBRARY.search(recorded.path)
        or _TOOL.match(recorded.path)
        if not _DISPENSABLE.search("/" + recorded.path)
    }


def _examples(paths: list[str]) -> tuple[str, ...]:
    """Libraries first, then the shallowest: those tell most."""
    ranked = sorted(paths, key=lambda path: (not _LIBRARY.search(path), path.count("/"), path))
    return tuple(ranked[:_EXAMPLES])
