"""Who offers prebuilt wheels, and the wheels that they are known to have."""

import os
from collections.abc import Iterator
from dataclasses import field, replace
from functools import cache
from itertools import product
from typing import Literal
from urllib.parse import quote, urlsplit

from torchmend.knowledge.builds import torch_index
from torchmend.knowledge.tables import read_table, rows, table
from torchmend.model.environment import Platform
from torchmend.model.errors import InputError
from torchmend.model.record import record
from torchmend.model.serialize import ShapeError, from_data
from torchmend.model.versions import normalize_name
from torchmend.model.wheel import Wheel, wheel_at

_VARIABLES = ("TABLES", "MIRROR", "GITHUB_MIRROR", "TORCH_INDEX")  # that bear on known wheels


@record
class Publisher:
    """`kind` says what `location` is.

    - releases: a repository on GitHub, as owner/name
    - index: a standard index, in whose address {variant} stands for each of `variants`
    - links: one page of links, or a folder
    - catalogue: a JSON file that lists addresses
    """

    name: str
    kind: Literal["releases", "index", "links", "catalogue"]
    location: str
    packages: tuple[str, ...]
    platforms: tuple[Platform, ...] = ("windows", "linux")
    community: bool = True  # False for the package's own makers
    variants: tuple[str, ...] = ("",)
    label: str = ""  # what its wheels are built for, where their names do not say
    oldest_sm: int = 0
    source: str = ""  # of these facts; empty for the user's own

    def address(self, variant: str = "") -> str:
        if self.location == "{pytorch}":
            return torch_index(variant)
        return self._mirrored(self.location.replace("{variant}", variant))

    def offer(self, url: str, digest: str | None = None, label: str = "") -> Wheel | None:
        """Its wheel at that address. A catalogue lists the work of many, so each is named."""
        source = self.name
        if self.kind == "catalogue":
            source = f"{'/'.join(url.split('/')[2:4]).rpartition('@')[2]}, listed in {self.name}"
        wheel = wheel_at(self._mirrored(url), digest, source, self.community)
        return wheel and replace(wheel, label=label)

    def label_for(self, variant: str) -> str:
        return variant + self.label

    def _mirrored(self, url: str) -> str:
        """An address that the user gave is taken as it is."""
        return through_mirror(url) if self.source or self.kind == "releases" else url


@record
class _Page:
    """A short form for a publisher of the kind "releases"."""

    package: str
    repository: str
    platforms: tuple[Platform, ...]
    source: str
    community: bool = False


@record
class _Build:
    file: str
    source: str
    repository: str = ""
    publisher: str = ""
    pythons: tuple[str, ...] = ("",)
    each: dict[str, tuple[str, ...]] = field(default_factory=dict)


def publishers(name: str, platform: Platform | None) -> list[Publisher]:
    """In the order in which they are asked: the user's own, the makers, the others."""
    pages = (
        Publisher(
            f"{page.repository} on GitHub",
            "releases",
            page.repository,
            (page.package,),
            page.platforms,
            page.community,
        )
        for page in rows("sources", "page", _Page)
    )
    bundled = (*pages, *rows("sources", "publisher", Publisher))
    known = (*own_publishers(), *sorted(bundled, key=lambda publisher: publisher.community))
    return [found for found in known if name in found.packages and platform in found.platforms]


def own_publishers() -> tuple[Publisher, ...]:
    return _read_own(os.environ.get("TORCHMEND_SOURCES", ""))


@cache
def _read_own(path: str) -> tuple[Publisher, ...]:
    try:
        found = (
            from_data(tuple[Publisher, ...], read_table(path).get("publisher", [])) if path else ()
        )
    except ShapeError as error:
        raise InputError(f"A [[publisher]] row of {path} is wrong: {error}") from None
    return tuple(replace(row, packages=tuple(map(normalize_name, row.packages))) for row in found)


def known_wheels(publisher: Publisher, name: str) -> tuple[Wheel, ...]:
    return _known_wheels(publisher, name, tuple(os.getenv(f"TORCHMEND_{v}") for v in _VARIABLES))


@cache
def _known_wheels(publisher: Publisher, name: str, _variables: object) -> tuple[Wheel, ...]:
    builds = rows("prebuilt", "build", _Build)
    own = (b for b in builds if publisher.name == b.publisher or publisher.location == b.repository)
    stem = name.replace("-", "_") + "-"
    found = (
        _known_wheel(publisher, file, variant)
        for build in own
        for file, variant in _files(build)
        if file.rpartition("/")[2].startswith(stem)
    )
    return tuple(filter(None, found))


def _files(build: _Build) -> Iterator[tuple[str, str]]:
    choices = {"py": build.pythons, **build.each}
    for values in product(*choices.values()):
        words = dict(zip(choices, values, strict=True))
        cuda = words.get("cuda", "").replace(".", "").removeprefix("cu")
        yield build.file.format_map(words), words.get("variant") or (cuda and f"cu{cuda}")


def _known_wheel(publisher: Publisher, file: str, variant: str) -> Wheel | None:
    if "://" in file:
        return publisher.offer(file.replace("+", "%2B"))
    if publisher.kind == "releases":
        return publisher.offer(
            f"{repository_url(publisher.location)}/releases/download/{quote(file)}"
        )
    index = publisher.address(variant)
    wheel = wheel_at(f"{index}/{quote(file)}", None, publisher.name, publisher.community)
    return wheel and replace(wheel, label=publisher.label_for(variant), index=index)


def github_api() -> str:
    base: str = os.environ.get("TORCHMEND_GITHUB_API") or table("sources")["github"]["api"]
    return base.rstrip("/")


def repository_url(repository: str) -> str:
    return f"{table('sources')['github']['downloads']}/{repository}"


def through_mirror(url: str) -> str:
    """TORCHMEND_GITHUB_MIRROR replaces GitHub's host; TORCHMEND_MIRROR comes before any other."""
    home, mirror = repository_url(""), os.environ.get("TORCHMEND_GITHUB_MIRROR")
    if mirror and url.startswith(home):
        return f"{mirror.rstrip('/')}/{url[len(home) :]}"
    mirror = os.environ.get("TORCHMEND_MIRROR")
    if mirror and url.startswith("https://") and urlsplit(url).netloc != urlsplit(mirror).netloc:
        return f"{mirror.rstrip('/')}/{url.removeprefix('https://')}"
    return url
