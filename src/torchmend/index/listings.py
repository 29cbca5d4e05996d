"""The wheels in a folder, on a page of links, or on a project's GitHub release pages."""

import json
import os
import re
from collections.abc import Iterator
from typing import Any

from torchmend.index import http
from torchmend.index.links import list_links, local_path
from torchmend.index.settings import Settings
from torchmend.knowledge.builds import torch_index
from torchmend.knowledge.sources import ReleasePage, github_api, through_mirror
from torchmend.model.wheel import Wheel, wheel_at

_MAX_RELEASE_PAGES = 10
_RELEASES_A_PAGE = 30  # GitHub times out on larger pages of releases that have many files


def linked_wheels(location: str, settings: Settings, source: str = "") -> list[Wheel]:
    """The wheels of a `--find-links` location or of a project's page on a simple index."""
    source = source or http.without_credentials(location)
    links = (link for link in list_links(location, settings) if not link.yanked)
    found = (wheel_at(local_path(link.url) or link.url, link.digest, source) for link in links)
    return list(filter(None, found))


def pytorch_wheels(name: str, variant: str, settings: Settings) -> list[Wheel]:
    page = f"{torch_index(variant)}/{name}/"
    return linked_wheels(page, settings, f"PyTorch's {variant} index")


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


def _ask_github(url: str, settings: Settings) -> tuple[bytes, str]:
    headers = {"Accept": "application/vnd.github+json"}
    if token := os.environ.get("TORCHMEND_GITHUB_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    try:
        with http.open_url(url, settings, headers) as response:
            return http.body(response), response.headers.get("Link", "")
    except http.FetchError as error:
        if "retry-after" in error.headers or error.headers.get("x-ratelimit-remaining") == "0":
            message = "GitHub's limit on requests is used up (TORCHMEND_GITHUB_TOKEN raises it)"
            raise http.FetchError(message, error.status) from None
        raise
