"""Writes the history of names, in the format of docs/internals/history-of-names.md."""

import lzma
import re
import typing
from collections import defaultdict
from functools import cache
from pathlib import Path

from packaging.version import Version

from tools.refresh.history.package import Names
from torchmend.knowledge.history import BASE, INDEX, ITSELF, History, class_key
from torchmend.knowledge.tables import table

# For the size, these are left out: the keywords of private and special functions, the members of
# Flax and TensorFlow models, and what modules import for their annotations.
_OWNERS_LEFT_OUT = re.compile(r"(?:^|\.)_(?!_(?:init|new|call)__).*\($|^(?:TF|Flax)[A-Z].*[:(]$")
# So are the members and keywords of what only these modules hold.
_PRIVATE = re.compile(r"(?:^|\.)(?:_(?!C\b)|tests?\b|testing\b|examples?\b)")
# Models bring classes that override the private methods of these.
_DERIVED_FROM = {base for bases in table("imports")["bases"].values() for base in bases}
_ANNOTATIONS = (name for name in typing.__all__ if not name.startswith("get_"))
_NAMES_LEFT_OUT = {*_ANNOTATIONS, "annotations", "__all__"} - {
    "Text",
    "Generator",
    "Sequence",
    "List",
    "cast",
}
# Folders that some wheels hold by mistake; a program that misses one misses its own.
_STRAY = ("doc", "experimental", "integrations", "scripts", "training")


def load(folder: Path, package: str) -> tuple[dict[str, str], Names]:
    """The newest Python of each release, in the order of their bits, and the names."""
    path = folder / f"{package}.xz"
    if not path.exists():
        return {}, {}
    history = History(package, lzma.decompress(path.read_bytes()))
    return dict(history.newest_pythons), dict(history.everything())


def save(folder: Path, package: str, pythons: dict[str, str], names: Names) -> None:
    order = sorted(enumerate(pythons), key=lambda pair: Version(pair[1]))

    @cache
    def spans(releases: int) -> str:
        bits = "".join(str(releases >> bit & 1) for bit, _ in order)
        runs = (run.span() for run in re.finditer("1+", bits))
        # An open end keeps a line as it is when a release is added.
        return ",".join(f"{start}-{end if end < len(bits) else ''}" for start, end in runs)

    lines = [" ".join(f"{version}={pythons[version]}" for _, version in order)]
    public = _public_names(names)
    for owner, found in sorted(names.items()):
        outermost = re.split(r"[.:(]", owner)[0]
        if _OWNERS_LEFT_OUT.search(owner) and outermost not in _DERIVED_FROM:
            continue
        if owner[-1] in ":(" and outermost not in public:
            continue
        groups: dict[int, list[str]] = defaultdict(list, {found[ITSELF]: []})
        for name in sorted(
            found.keys() - {ITSELF} - (_NAMES_LEFT_OUT if _is_inner(owner) else set())
        ):
            groups[found[name]].append(name)
        lines.append("\t".join([owner, *(" ".join([spans(r), *g]) for r, g in groups.items())]))
    _write(folder / f"{package}.xz", lines)


def _public_names(names: Names) -> set[str]:
    """What the public modules hold, with the base classes of that."""
    modules = (owner for owner in names if owner[-1] not in ":(")
    waiting = [name for each in modules if not _PRIVATE.search(each) for name in names[each]]
    public: set[str] = set()
    while waiting:
        if (name := waiting.pop()) not in public:
            public.add(name)
            members = names.get(class_key(name), ())
            waiting += [member[1:] for member in members if member.startswith(BASE)]
    return public


def _is_inner(owner: str) -> bool:
    return "." in owner and owner[-1] != "(" and "typing" not in owner


def save_index(folder: Path, most_used_first: list[str]) -> None:
    """Each package's top-level modules, classes and functions, by which a message finds it."""
    lines = []
    others = sorted(path.stem for path in folder.glob("*.xz") if path.stem != INDEX)
    paths = (folder / f"{name}.xz" for name in dict.fromkeys(most_used_first + others))
    for path in filter(Path.exists, paths):
        owners = History(path.stem, lzma.decompress(path.read_bytes())).owners()
        lines.append(
            "\t".join(
                [
                    path.stem,
                    *(owner for owner in owners if "." not in owner and owner not in _STRAY),
                    "",
                ]
            )
        )
    _write(folder / f"{INDEX}.xz", lines)


def _write(path: Path, lines: list[str]) -> None:
    data = "".join(f"{line}\n" for line in lines).encode()
    # The reader allocates the whole dictionary, so it is no larger than helps.
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 9, "dict_size": 4 << 20, "pb": 0}]
    path.write_bytes(lzma.compress(data, filters=filters))
