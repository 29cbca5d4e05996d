"""HTTP with the user's proxies, certificates and logins. Failures come back with their cause."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from torchmend.index.settings import Settings
from torchmend.model.errors import TorchmendError
from torchmend.system import log

if TYPE_CHECKING:
    from requests import Response

_MAX_PAGE_BYTES = 64 << 20


class FetchError(TorchmendError):
    def __init__(
        self, message: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status  # None if no server answered
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}


class BrokeOff(FetchError):
    """The answer began, and did not end."""


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url, count=1)


@contextmanager
def open_url(
    url: str, settings: Settings, headers: Mapping[str, str] | None = None
) -> Iterator["Response"]:
    """A successful answer, whose body is still to be read with `chunks`."""
    from torchmend.index import session

    shown = without_credentials(url)
    log.debug("fetching %s %s", shown, (headers or {}).get("Range", ""))
    try:
        response = session.get(url, settings, dict(headers or {}))
    except session.FAILURES as error:
        raise FetchError(f"{shown} cannot be reached: {session.cause(error)}") from None
    with response:
        if response.status_code >= 300:
            message = f"{shown} answered {response.status_code} {response.reason or ''}".strip()
            raise FetchError(message, response.status_code, response.headers)
        yield response


def chunks(response: "Response") -> Iterator[bytes]:
    from torchmend.index import session

    try:
        yield from response.iter_content(1 << 16)
    except session.FAILURES as error:
        shown = without_credentials(response.url).partition("?")[0]
        raise BrokeOff(f"The download of {shown} broke off: {session.cause(error)}") from None


def body(response: "Response") -> bytes:
    received = bytearray()
    for chunk in chunks(response):
        received += chunk
        if len(received) > _MAX_PAGE_BYTES:
            shown = without_credentials(response.url)
            raise FetchError(f"{shown} is larger than {_MAX_PAGE_BYTES >> 20} MiB", 200)
    return bytes(received)


def read(url: str, settings: Settings) -> bytes:
    with open_url(url, settings) as response:
        return body(response)


def byte_range(start: int, last: int | None = None) -> dict[str, str]:
    """The headers that ask for a part of a file, as it is stored."""
    return {"Range": f"bytes={start}-{'' if last is None else last}", "Accept-Encoding": "identity"}


def full_size(response: "Response") -> int | None:
    """Of the whole file, even if the answer holds only a part."""
    size = response.headers.get("Content-Length", "")
    if response.status_code == 206:
        size = response.headers.get("Content-Range", "").rpartition("/")[2]
    return int(size) if size.isdecimal() else None
