"""Downloads the official NuGet package of a Python, which has the files that embedded ones lack."""

import base64
import json
from pathlib import Path

from torchmend.index.download import cached_download
from torchmend.index.http import FetchError, read
from torchmend.index.settings import Settings
from torchmend.knowledge.repairs import nuget
from torchmend.model.environment import Interpreter
from torchmend.model.plan import Progress
from torchmend.model.versions import numbers, series


def fetch_python(python: Interpreter, settings: Settings, progress: Progress | None) -> Path:
    feed = nuget()
    package = feed.packages.get(python.architecture or "", feed.packages["x86_64"])
    package += feed.free_threaded_suffix if python.free_threaded else ""

    def address(template: str, version: str = "") -> str:
        return f"{feed.url}/{template.format(package=package, version=version)}"

    try:
        published = json.loads(read(address(feed.versions), settings))["versions"]
        version = _nearest(published, python.version)
        entry = json.loads(read(address(feed.registration, version), settings))["catalogEntry"]
        entry = json.loads(read(entry, settings)) if isinstance(entry, str) else entry
        digest = base64.b64decode(entry["packageHash"], validate=True).hex()
    except (LookupError, TypeError, ValueError):
        raise FetchError(f"{feed.url} does not answer as a NuGet feed does") from None
    url, filename = address(feed.archive, version), f"{package}.{version}.nupkg"
    return cached_download(url, filename, f"sha512:{digest}", settings, progress)


def _nearest(published: list[str], wanted: str | None) -> str:
    """That release, else the newest of its series: security releases have no package."""
    finals = (name for name in published if ".".join(map(str, numbers(name))) == name)
    same_series = [name for name in finals if series(name) == series(wanted)]
    if not same_series:
        raise FetchError(f"NuGet has no package of Python {series(wanted)}")
    return wanted if wanted and wanted in same_series else max(same_series, key=numbers)
