"""A wheel as its file name describes it, and the wheels that an interpreter accepts."""

from collections.abc import KeysView
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, series

# The oldest that current torch wheels run on; assumed where the real one is unknown.
_ASSUMED_GLIBC = (2, 28)
_ASSUMED_MACOS = (14, 0)
_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_WINDOWS_TAGS = {"x86_64": "win_amd64", "aarch64": "win_arm64", "x86": "win32"}


@record
class Wheel:
    filename: str
    name: str
    version: str
    tags: tuple[str, ...]
    url: str  # or a path
    digest: str | None = None  # "sha256:HEX"
    source: str = ""  # who publishes it, for people to read
    community: bool = False  # built by someone other than the package's makers
    label: str = ""  # what its publisher says it is built for, as in "cu128torch2.8"
    index: str | None = None  # set if `url` is a guess: only this index knows the address


def wheel_at(
    url: str, digest: str | None = None, source: str = "", community: bool = False
) -> Wheel | None:
    """The wheel that a URL or a path names, or None if it names none."""
    path = unquote(urlsplit(url).path) if "://" in url else url
    filename = path.replace("\\", "/").rpartition("/")[2]
    try:
        name, version, _, found = parse_wheel_filename(filename)
    except (InvalidWheelFilename, ValueError):
        return None
    if "://" in url:
        url, _, fragment = url.partition("#")
        digest = digest or (fragment.replace("=", ":", 1) if fragment.startswith("sha") else None)
    names = tuple(sorted(map(str, found)))
    return Wheel(filename, name, str(version), names, url, digest, source, community)


def python_series(snapshot: Snapshot) -> str:
    """Such as "3.12", or "3.13t" for a free-threaded build."""
    python = snapshot.interpreter
    return f"{series(python.version)}{'t' if python.free_threaded else ''}"


def python_abi(snapshot: Snapshot) -> str:
    return "cp" + python_series(snapshot).replace(".", "")


def platform_tags(snapshot: Snapshot) -> tuple[str, ...]:
    """Best first."""
    architecture = snapshot.interpreter.architecture
    if snapshot.platform == "windows":
        return (_WINDOWS_TAGS.get(architecture or "", "win_amd64"),)
    if snapshot.platform == "macos":
        processor = "x86_64" if architecture == "x86_64" else "arm64"
        return tuple(tags.mac_platforms(_ASSUMED_MACOS, processor))
    processor = "i686" if architecture == "x86" else architecture or "x86_64"
    found = []
    for minor in range((numbers(snapshot.machine.glibc) or _ASSUMED_GLIBC)[1], 4, -1):
        found.append(f"manylinux_2_{minor}_{processor}")
        if minor in _LEGACY_MANYLINUX:
            found.append(f"{_LEGACY_MANYLINUX[minor]}_{processor}")
    return (*found, f"linux_{processor}")


def accepted_tags(snapshot: Snapshot) -> KeysView[str]:
    """A set that also has an order: best first."""
    python = numbers(snapshot.interpreter.version)[:2]
    return _accepted_tags(python, python_abi(snapshot), platform_tags(snapshot))


@lru_cache(maxsize=64)
def _accepted_tags(python: tuple[int, ...], abi: str, platforms: tuple[str, ...]) -> KeysView[str]:
    native = tags.cpython_tags(python, [abi], platforms)
    pure = tags.compatible_tags(python, abi.rstrip("t"), platforms)
    return dict.fromkeys(map(str, (*native, *pure))).keys()
