"""Writes versions into a uv project's pyproject.toml. Its comments and layout stay."""

from collections.abc import Iterator, Sequence
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from torchmend.mend.lasting.wishes import Wish
from torchmend.model.requirements import split_requirement
from torchmend.model.versions import satisfies


def with_wishes(text: str, wishes: Sequence[Wish]) -> str:
    document = tomlkit.parse(text)
    for wish in wishes:
        is_pinned = False
        for listed, place in reversed(list(_mentions(document, wish.name))):
            requirement = Requirement(listed[place])
            if wish.version is None:
                del listed[place]
            elif (
                wish.origin
                or requirement.url
                or not satisfies(wish.version, str(requirement.specifier))
            ):
                requirement.url = wish.origin
                requirement.specifier = SpecifierSet("" if wish.origin else f"=={wish.version}")
                listed[place], is_pinned = str(requirement), True
        if (
            wish.version
            and wish.is_new
            and wish.is_asked_for
            and not any(_mentions(document, wish.name, direct=True))
        ):
            _at(document, "project").setdefault("dependencies", []).append(wish.requirement)
        elif wish.version and not is_pinned:
            _at(document, "tool", "uv").setdefault("constraint-dependencies", []).append(
                wish.requirement
            )
        if wish.index:
            _take_from_index(document, wish)
    edited = tomlkit.dumps(document)
    return edited.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in text else edited


def _mentions(document: Any, name: str, direct: bool = False) -> Iterator[tuple[Any, int]]:
    project, uv = document.get("project", {}), document.get("tool", {}).get("uv", {})
    lists = [project.get("dependencies", ())]
    if not direct:
        lists += [
            *project.get("optional-dependencies", {}).values(),
            *document.get("dependency-groups", {}).values(),
        ]
        lists += [uv.get(f"{kind}-dependencies", ()) for kind in ("dev", "constraint", "override")]
    for listed in lists:
        for place, line in enumerate(listed):
            if isinstance(line, str) and split_requirement(line)[0] == name:
                yield listed, place


def _take_from_index(document: Any, wish: Wish) -> None:
    """uv follows `sources` only for a direct dependency."""
    if not any(_mentions(document, wish.name, direct=True)):
        _at(document, "project").setdefault("dependencies", []).append(wish.requirement)
    indexes = _at(document, "tool", "uv").setdefault("index", tomlkit.aot())
    same = (index for index in indexes if index.get("url", "").rstrip("/") == wish.index)
    name = next((index["name"] for index in same if "name" in index), None)
    if name is None:
        indexes.append({"name": (name := wish.index_name), "url": wish.index, "explicit": True})
    source = tomlkit.inline_table()
    source["index"] = name
    _at(document, "tool", "uv", "sources")[wish.name] = source


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.setdefault(key, tomlkit.table(is_super_table=key == "tool"))
    return table
