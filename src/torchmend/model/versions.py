"""Package names and version numbers as they are met in the wild: parsing never raises."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from packaging.version import Version


def normalize_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@lru_cache(maxsize=4096)
def parse_version(text: str | None) -> "Version | None":
    from packaging.version import Version

    try:
        return Version(text) if text else None
    except ValueError:
        return None


@lru_cache(maxsize=4096)
def numbers(text: str | None) -> tuple[int, ...]:
    """The leading dotted numbers: "2.6.0+cu124" gives (2, 6, 0), and anything else ()."""
    match = re.match(r"\s*v?(\d{1,9}(?:\.\d{1,9})*)", text or "")
    return tuple(map(int, match[1].split("."))) if match else ()


@lru_cache(maxsize=4096)
def series(text: str | None) -> str | None:
    """The major and minor number: "2.6.0+cu124" gives "2.6"."""
    found = numbers(text)
    return f"{found[0]}.{found[1]}" if len(found) > 1 else None


def public(text: str) -> str:
    """The version without its local part: "2.6.0+cu124" gives "2.6.0"."""
    return text.partition("+")[0]


@lru_cache(maxsize=16384)
def satisfies(version: str | None, specifier: str) -> bool | None:
    """Whether the version is in the range, pre-releases included; None if either is unreadable."""
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    parsed = parse_version(version)
    try:
        allowed = SpecifierSet(specifier)
    except InvalidSpecifier:
        return None
    return None if parsed is None else allowed.contains(parsed, prereleases=True)


def series_specifier(version: str) -> str:
    """The range of one minor series: "3.2.0" gives ">=3.2,<3.3"."""
    major, minor = numbers(version)[:2]
    return f">={major}.{minor},<{major}.{minor + 1}"


def intersection(*specifiers: str) -> str:
    return ",".join(dict.fromkeys(filter(None, ",".join(specifiers).split(","))))


def cuda_of_variant(variant: str | None) -> str | None:
    """The CUDA release that a build variant names: "cu124" gives "12.4"."""
    match = re.fullmatch(r"cu(\d\d)(\d)", variant or "")
    return f"{match[1]}.{match[2]}" if match else None


def variant_of_cuda(cuda: str) -> str:
    return "cu" + "".join(map(str, numbers(cuda)[:2]))
