"""The wheels that a publisher offers: on an index, a page of links, GitHub or in a catalogue."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from torchmend.index import http
from torchmend.index.links import list_links, local_path
from torchmend.index.settings import Settings
from torchmend.knowledge.publishers import Publisher, github_api
from torchmend.model.wheel import Wheel

_MAX_RELEASE_PAGES = 10
_RELEASES_A_PAGE = 30  # GitHub times out on larger pages of releases that have many files


def offered_wheels(
    publisher: Publisher, name: str, variant: str, settings: Settings
) -> list[Wheel]:
    """Only an index is asked by `name` and `variant`; the other kinds list all that they have."""
    read = {"releases": _released, "catalogue": _catalogued}.get(publisher.kind)
    if read is None:
        return list(filter(None, _linked(publisher, name, variant, settings)))
    try:
        return [wheel for wheel in read(publisher, settings) if wheel and "://" in wheel.url]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise http.FetchError(
            f"The list of wheels of {publisher.name} is unreadable", 200
        ) from None


def _linked(
    publisher: Publisher, name: str, variant: str, settings: Settings
) -> Iterator[Wheel | None]:
    page = publisher.address(variant)
    try:
        links = list_links(
            f"{page.rstrip('/')}/{name}/" if publisher.kind == "index" else page, settings
        )
    except http.FetchError as error:
        # An index on a file store, as PyTorch's is, answers 403 for a page that it lacks.
        if publisher.kind == "index" and error.status in (403, 404):
            return
        raise
    for link in links:
        if not link.yanked:
            url = local_path(link.url) or link.url
            yield publisher.offer(url, link.digest, publisher.label_for(variant))


def _catalogued(publisher: Publisher, settings: Settings) -> Iterator[Wheel | None]:
    """Every object in the file that has a `url`, however deep."""
    address, entries = publisher.address(), list[dict[str, Any]]()

    def note(entry: dict[str, Any]) -> dict[str, Any]:
        entries.extend([entry] if isinstance(entry.get("url"), str) else [])
        return entry

    if "://" not in address:
        address = Path(address).absolute().as_uri()
    json.loads(http.read(address, settings), object_hook=note)
    for entry in entries:
        # Some addresses are those of the page that shows the file.
        url = re.sub(
            r"/blob/(?=main/[^?]*\.whl)", "/resolve/", urljoin(address, entry["url"]), count=1
        )
        digest = f"sha256:{entry['sha256']}" if entry.get("sha256") else None
        if url.startswith("http") or address.startswith("file:"):
            yield publisher.offer(url, digest, _stated_label(entry))


def _stated_label(entry: dict[str, Any]) -> str:
    """Each version is given alone, or as the first and the last; an open end is null."""
    torch, cuda = (
        stated if isinstance(stated := entry.get(key), list) and stated else [stated, stated]
        for key in ("torch_version", "cuda_version")
    )
    label = f"cu{cuda[0]}" if cuda[0] else ""
    return label + (f"torch{torch[0]}{'' if torch[-1] else 'andhigher'}" if torch[0] else "")


def _released(publisher: Publisher, settings: Settings) -> Iterator[Wheel | None]:
    url = f"{github_api()}/repos/{publisher.location}/releases?per_page={_RELEASES_A_PAGE}"
    for _ in range(_MAX_RELEASE_PAGES):
        releases, url = _ask_github(url, settings)
        for release in releases:
            if not release.get("draft") and not release.get("prerelease"):
                for asset in release["assets"]:
                    yield publisher.offer(asset["browser_download_url"], asset.get("digest"))
        if not url.startswith(github_api() + "/"):
            return


def _ask_github(url: str, settings: Settings) -> tuple[Any, str]:
    """The answer, and the address of its next page."""
    headers = {"Accept": "application/vnd.github+json"}
    if token := os.environ.get("TORCHMEND_GITHUB_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    try:
        with http.open_url(url, settings, headers) as response:
            return json.loads(http.body(response)), response.links.get("next", {}).get("url", "")
    except http.FetchError as error:
        if "retry-after" in error.headers or error.headers.get("x-ratelimit-remaining") == "0":
            message = "GitHub's limit on requests is used up (TORCHMEND_GITHUB_TOKEN raises it)"
            raise http.FetchError(message, error.status) from None
        raise
