"""The files on a project's page of a simple index, on any page of links, or in a folder."""

import ipaddress
import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from torchmend.index import http
from torchmend.index.settings import Settings
from torchmend.model.record import record

ARCHIVES = (".whl", ".tar.gz", ".zip", ".tar.bz2", ".tgz")
_SIMPLE = "application/vnd.pypi.simple.v1"
_ACCEPT = f"{_SIMPLE}+json, {_SIMPLE}+html;q=0.1, text/html;q=0.01"
_LOGIN = re.compile(rb"<form|<input|<script|http-equiv=.?refresh|\b(log|sign)[ -]?in\b", re.I)
_HASHES = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")


@record
class Link:
    filename: str
    url: str  # or a path
    digest: str | None = None  # "sha256:HEX"
    requires_python: str | None = None
    has_metadata: bool = False  # as a file of its own, at the address with ".metadata" added
    yanked: bool = False
    size: int | None = None
    uploaded: str | None = None  # as in "2025-01-29T16:30:12Z"


def local_path(location: str) -> str | None:
    if location.startswith("file:"):
        from urllib.request import url2pathname

        host, path = urlsplit(location)[1:3]
        return url2pathname(path if host in ("", "localhost") else f"//{host}{path}")
    return None if "://" in location else location


def link_to(location: str, **facts: Any) -> Link:
    """From an address, which may end in a hash, or from a path."""
    if "://" not in location and not location.startswith("file:"):
        return Link(os.path.basename(location), location, **facts)
    url, _, fragment = location.partition("#")
    digest = fragment.replace("=", ":", 1) if fragment.partition("=")[0] in _HASHES else None
    return Link(_filename(url), url, digest, **facts)


def list_links(
    location: str, settings: Settings, wanted: Callable[[str], bool] = lambda filename: True
) -> list[Link]:
    """`wanted` picks by file name before the slower reading: a page may list 10,000 files."""
    try:
        path = local_path(location)
        if path is None:
            return _remote_links(location, settings, wanted)
    except ValueError:
        shown = http.without_credentials(location)
        raise http.FetchError(f"{shown} is not a valid address, or lists one that is not") from None
    page = os.path.join(path, "index.html") if location.endswith("/") else path
    if page.endswith((".html", ".htm")) and os.path.isfile(page):
        return _html_links(Path(page).read_bytes(), Path(page).absolute().as_uri(), wanted)[0]
    paths = [path] if os.path.isfile(path) else []
    with suppress(OSError):
        paths = [os.path.join(path, name) for name in sorted(os.listdir(path))]
    found = (link_to(os.path.abspath(each)) for each in paths if each.endswith(ARCHIVES))
    return [link for link in found if wanted(link.filename)]


def _remote_links(url: str, settings: Settings, wanted: Callable[[str], bool]) -> list[Link]:
    shown = http.without_credentials(url)
    if url.startswith("http:") and not (settings.trusts(url) or _is_loopback(url)):
        host = urlsplit(url).hostname
        raise http.FetchError(
            f"{shown} is not https; pip's setting `trusted-host = {host}` allows it"
        )
    if _filename(url).endswith(ARCHIVES):
        return [link for link in [link_to(url)] if wanted(link.filename)]
    with http.open_url(url, settings, {"Accept": _ACCEPT}) as response:
        page, base = http.body(response), response.url
    if "json" in response.headers.get("Content-Type", ""):
        try:
            files = json.loads(page)["files"]
            found = [_json_link(file, base) for file in files if wanted(file["filename"])]
        except (ValueError, LookupError, TypeError, AttributeError):
            raise http.FetchError(f"{shown} answered 200, but with no list of files", 200) from None
    else:
        found, has_files = _html_links(page, base, wanted)
        if not has_files and _LOGIN.search(page):
            message = f"{shown} answered 200 with what looks like a login page, not a list of files"
            raise http.FetchError(message, 200)
    # A server must not point at this machine's files.
    return [link for link in found if link.url.startswith(("https://", "http://"))]


def _is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _filename(url: str) -> str:
    return re.split(r"[/\\]", unquote(url.partition("#")[0].partition("?")[0]))[-1]


def _absolute(url: str, base: str) -> str:
    return url if url.startswith("https://") else urljoin(base, url)


def _json_link(file: dict[str, Any], base: str) -> Link:
    url, hashes = _absolute(file["url"], base).partition("#")[0], file.get("hashes") or {}
    return Link(
        re.split(r"[/\\]", file["filename"])[-1],
        url,
        next((f"{name}:{hashes[name]}" for name in _HASHES if name in hashes), None),
        str(file.get("requires-python") or "") or None,
        bool(file.get("core-metadata") or file.get("dist-info-metadata")),
        bool(file.get("yanked")),
        int(file.get("size") or 0) or None,
        str(file.get("upload-time") or "") or None,
    )


def _html_links(page: bytes, base: str, wanted: Callable[[str], bool]) -> tuple[list[Link], bool]:
    """The wanted links, and whether the page lists any file at all."""
    parser = _Anchors(base)
    parser.feed(page.decode("utf-8", "replace"))
    found = [
        link_to(
            _absolute(anchor["href"] or "", parser.base),
            requires_python=anchor.get("data-requires-python"),
            has_metadata=not {"data-core-metadata", "data-dist-info-metadata"}.isdisjoint(anchor),
            yanked="data-yanked" in anchor,
            uploaded=anchor.get("data-upload-time"),
        )
        for filename, anchor in parser.files
        if wanted(filename)
    ]
    return found, bool(parser.files)


class _Anchors(HTMLParser):
    def __init__(self, base: str) -> None:
        super().__init__()
        self.base = base
        self.files: list[tuple[str, dict[str, str | None]]] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        target = dict(attrs).get("href") or ""
        if tag == "base":
            self.base = urljoin(self.base, target)
        elif tag == "a" and (filename := _filename(target)).endswith(ARCHIVES):
            self.files.append((filename, dict(attrs)))
