"""The wheels in a folder, on a page of links, or on a project's GitHub release pages."""

import json
import os
import re
import time
from collections.abc import Iterator
from html.parser import HTMLParser
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import url2pathname

from torchmend.index import http
from torchmend.index.settings import Settings
from torchmend.knowledge.builds import torch_index
from torchmend.knowledge.sources import ReleasePage, github_api, through_mirror
from torchmend.model.record import record
from torchmend.model.wheel import Wheel, wheel_at

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
_MAX_RELEASE_PAGES = 10
_RELEASES_A_PAGE = 30  # GitHub times out on larger pages of releases that have many files
_MAX_RATE_LIMIT_WAIT = 5


def local_path(location: str) -> str | None:
    if location.startswith("file:"):
        return url2pathname(urlsplit(location).path)
    return None if "://" in location else location


@record
class Link:
    url: str
    uploaded: str | None = None  # as in "2025-01-29T16:30:12Z"; only JSON listings tell it


def page_links(url: str, settings: Settings) -> list[Link]:
    """The files on a page of links or a project's page on a simple index, but no yanked ones."""
    with http.open_url(url, settings, {"Accept": _ACCEPT}, http.LISTING_TIMEOUT) as response:
        body, is_json = http.read_body(response), "json" in response.headers.get_content_type()
    if not is_json:
        anchors = _Anchors()
        anchors.feed(body.decode("utf-8", "replace"))
        return [Link(urljoin(response.url, target)) for target in anchors.targets]
    return [
        Link(urljoin(response.url, file["url"] + _hash_fragment(file)), file.get("upload-time"))
        for file in json.loads(body)["files"]
        if not file.get("yanked")
    ]


def linked_wheels(location: str, settings: Settings, source: str = "") -> list[Wheel]:
    """The wheels of a `--find-links` location or of a project's page on a simple index."""
    source, urls = source or http.without_credentials(location), []
    if (path := local_path(location)) is None:
        urls = [link.url for link in page_links(location, settings) if link.url.startswith("http")]
    elif os.path.isdir(path):
        urls = [os.path.abspath(os.path.join(path, name)) for name in sorted(os.listdir(path))]
    return [wheel for url in urls if (wheel := wheel_at(url, source=source))]


def pytorch_wheels(name: str, variant: str, settings: Settings) -> list[Wheel]:
    page = f"{torch_index(variant)}/{name}/"
    return linked_wheels(page, settings, f"PyTorch's {variant} index")


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        if tag == "a" and "data-yanked" not in attributes:
            self.targets.append(attributes.get("href") or "")


def _hash_fragment(file: dict[str, Any]) -> str:
    return f"#sha256={file['hashes']['sha256']}" if "sha256" in file["hashes"] else ""


def released_wheels(page: ReleasePage, settings: Settings) -> list[Wheel]:
    found = (
        wheel_at(
            through_mirror(asset["browser_download_url"]),
            asset.get("digest"),
            page.title,
            page.community,
        )
        for release in _releases(page.repository, settings)
        if not release.get("draft") and not release.get("prerelease")
        for asset in release["assets"]
    )
    try:
        return [wheel for wheel in found if wheel and "://" in wheel.url]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise http.FetchError(f"The list of releases of {page.repository} is unreadable") from None


def _releases(repository: str, settings: Settings) -> Iterator[dict[str, Any]]:
    url = f"{github_api()}/repos/{repository}/releases?per_page={_RELEASES_A_PAGE}"
    for _ in range(_MAX_RELEASE_PAGES):
        body, links = _ask_github(url, settings)
        yield from json.loads(body)
        following = re.search(r'<([^>]+)>;\s*rel="next"', links)
        if not following or not following[1].startswith(github_api() + "/"):
            return
        url = following[1]


def _ask_github(url: str, settings: Settings, may_wait: bool = True) -> tuple[bytes, str]:
    headers = {"Accept": "application/vnd.github+json"}
    if token := os.environ.get("TORCHMEND_GITHUB_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    try:
        with http.open_url(url, settings, headers, http.LISTING_TIMEOUT) as response:
            return http.read_body(response), response.headers.get("Link", "")
    except http.FetchError as error:
        wait = error.headers.get("retry-after", "")
        if may_wait and wait.isdecimal() and int(wait) <= _MAX_RATE_LIMIT_WAIT:
            time.sleep(int(wait))
            return _ask_github(url, settings, may_wait=False)
        if wait or error.headers.get("x-ratelimit-remaining") == "0":
            message = "GitHub's limit on requests is used up (TORCHMEND_GITHUB_TOKEN raises it)"
            raise http.FetchError(message, error.status) from None
        raise
