"""Reads `uv.lock`, `pylock.toml` and `pyproject.toml` as the lines of a requirements file."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from torchmend.knowledge.tables import tomllib  # type: ignore[attr-defined]
from torchmend.model.errors import InputError
from torchmend.model.record import record
from torchmend.model.versions import normalize_name

_Table = dict[str, Any]
_SIGNS = re.compile(r"(?m)^\s*(\[\[packages?\]\]|\[project\]|\[tool\.poetry[\].]|lock-version\s*=)")


@record
class ProjectFile:
    lines: tuple[str, ...]  # those that apply to the target
    constraints: tuple[str, ...] = ()
    is_lock: bool = False  # the lines are all that is installed, each in one version
    local: tuple[tuple[str, str], ...] = ()  # (name, path from the file's folder, if it says)


def is_project_file(text: str) -> bool:
    return bool(_SIGNS.search(text))


def read_project_file(text: str, name: str, markers: Mapping[str, str]) -> ProjectFile:
    """`markers` describe the target. What counts is what a plain `uv sync` would install."""
    try:
        data = tomllib.loads(re.sub(r"(?m)^```.*", "", text))
        if "lock-version" in data:
            return _pylock(data["packages"], markers)
        if "package" in data and "version" in data:
            return _uv_lock(data["package"], markers)
        if "project" in data and "dependencies" not in data["project"].get("dynamic", ()):
            return _pyproject(data, markers)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{name} cannot be read as a project or lock file: {why}") from None
    raise InputError(
        f"{name} does not list its dependencies in a form that torchmend reads. Export them as a "
        "requirements file, or give the output of `pip freeze`."
    )


def _applies(marker: str | None, markers: Mapping[str, Any]) -> bool:
    from packaging.markers import Marker

    return not marker or Marker(marker).evaluate(dict(markers))


def _uv_lock(packages: list[_Table], markers: Mapping[str, str]) -> ProjectFile:
    by_name: dict[str, list[_Table]] = {}
    for package in packages:
        by_name.setdefault(package["name"], []).append(package)
    local = [p for p in packages if p["source"].keys() & {"virtual", "editable", "directory"}]
    roots = [p for p in local if "." in p["source"].values()] or local
    pending = [{"name": root["name"]} for root in roots]
    pending += (edge for root in roots for edge in root.get("dev-dependencies", {}).get("dev", ()))
    lines: dict[str, str | None] = {}
    followed = set()
    while pending:
        edge = pending.pop()
        if not _applies(edge.get("marker"), markers):
            continue
        # A name that is locked more than once is given with its version and source.
        found = by_name[edge["name"]]
        package = next(
            (
                p
                for p in found
                if all(p.get(key) == edge[key] for key in edge.keys() & {"version", "source"})
            ),
            found[0],
        )
        lines[package["name"]] = None if package in local else _locked_line(package)
        for extra in ("", *edge.get("extra", ())):
            if (package["name"], extra) not in followed:
                followed.add((package["name"], extra))
                optional = package.get("optional-dependencies", {})
                pending += optional.get(extra, ()) if extra else package.get("dependencies", ())
    own = {root["name"] for root in roots}
    others = sorted(name for name, line in lines.items() if not line and name not in own)
    at_hand = [(name, next(iter(by_name[name][0]["source"].values()))) for name in others]
    return ProjectFile(tuple(sorted(filter(None, lines.values()))), (), True, tuple(at_hand))


def _locked_line(package: _Table) -> str | None:
    name, source = package["name"], package["source"]
    if "git" in source:
        url, _, commit = source["git"].partition("#")
        inner = re.search(r"[?&](subdirectory=[^&]+)", url)
        return f"{name} @ git+{url.partition('?')[0]}@{commit}" + (f"#{inner[1]}" if inner else "")
    if "url" in source:
        return f"{name} @ {source['url']}"
    return f"{name}=={package['version']}" if "registry" in source else None


def _pylock(packages: list[_Table], markers: Mapping[str, str]) -> ProjectFile:
    # Its markers may ask for extras and groups, of which a plain install has none.
    plain = {**markers, "extras": frozenset(), "dependency_groups": frozenset({"default", "dev"})}
    lines, at_hand = [], []
    for package in (p for p in packages if _applies(p.get("marker"), plain)):
        name, repository = package["name"], package.get("vcs", {})
        if "url" in repository:
            lines.append(
                f"{name} @ {repository['type']}+{repository['url']}@{repository['commit-id']}"
            )
        elif "url" in package.get("archive", {}):
            lines.append(f"{name} @ {package['archive']['url']}")
        elif package.keys() & {"directory", "archive", "vcs"}:
            path = (package.get("directory") or package.get("archive") or repository)["path"]
            at_hand += [] if path in (".", "") else [(name, path)]
        else:
            lines.append(f"{name}=={package['version']}")
    return ProjectFile(tuple(lines), (), True, tuple(at_hand))


def _pyproject(data: _Table, markers: Mapping[str, str]) -> ProjectFile:
    from packaging.requirements import Requirement

    uv, groups = data.get("tool", {}).get("uv", {}), data.get("dependency-groups", {})
    sources = {normalize_name(name): found for name, found in uv.get("sources", {}).items()}
    indexes = {index.get("name"): index["url"] for index in uv.get("index", ())}
    listed = [*data["project"].get("dependencies", ()), *_group(groups, "dev")]
    if not listed and "poetry" in data.get("tool", {}):
        raise ValueError("its dependencies are Poetry's own; `poetry export` lists them")
    lines, at_hand = [], []
    for requirement in map(Requirement, [*listed, *uv.get("dev-dependencies", ())]):
        if not _applies(str(requirement.marker or ""), markers):
            continue
        name, requirement.marker = normalize_name(requirement.name), None
        given = sources.get(name, [])
        options = given if isinstance(given, list) else [given]
        source: _Table = next((s for s in options if _applies(s.get("marker"), markers)), {})
        variant = re.search(r"/whl/(cpu|cu\d+)/?$", indexes.get(source.get("index"), ""))
        if "git" in source:
            revision = source.get("rev") or source.get("tag") or source.get("branch")
            requirement.url = f"git+{source['git']}" + (f"@{revision}" if revision else "")
        elif "url" in source:
            requirement.url = source["url"]
        elif source.keys() & {"path", "workspace"}:
            at_hand.append((name, source.get("path", "")))
            continue
        line = f"{name} @ {requirement.url}" if requirement.url else str(requirement)
        is_exact = re.fullmatch(r"torch(vision|audio)?==[\d.]+", line)
        lines.append(f"{line}+{variant[1]}" if variant and is_exact else line)
    constraints = tuple(map(str, uv.get("constraint-dependencies", ())))
    return ProjectFile(tuple(lines), constraints, False, tuple(at_hand))


def _group(groups: _Table, name: str) -> Iterator[str]:
    for entry in groups.get(name, ()):
        yield from [entry] if isinstance(entry, str) else _group(groups, entry["include-group"])
