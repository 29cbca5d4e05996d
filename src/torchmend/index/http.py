"""HTTP with the user's proxy and certificates, for the sources that pip does not read for us."""

import base64
import http.client
import os
import ssl
import urllib.error
import urllib.request
from collections.abc import Mapping
from functools import cache
from typing import cast
from urllib.parse import unquote, urlsplit

from torchmend.index.settings import Settings
from torchmend.model.about import __version__
from torchmend.model.errors import TorchmendError
from torchmend.system import log

# Short, so that a blocked host is given up quickly in favour of the next source.
LISTING_TIMEOUT = 10.0
_MAX_LISTING_BYTES = 64 * 1024 * 1024
TRANSFER_ERRORS = (OSError, http.client.HTTPException)


class FetchError(TorchmendError):
    def __init__(
        self, message: str, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status  # None if no server answered
        self.headers = {name.lower(): value for name, value in (headers or {}).items()}


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def open_url(
    url: str, settings: Settings, headers: Mapping[str, str] | None = None, timeout: float = 60
) -> http.client.HTTPResponse:
    parts, shown = urlsplit(url), without_credentials(url)
    log.debug("fetching %s", shown)
    if parts.scheme not in ("http", "https", "file"):
        raise FetchError(f"{shown} is not an http, https or file address")
    request = urllib.request.Request(shown, headers={"User-Agent": f"torchmend/{__version__}"})
    for name, value in {**_authorization(url, settings), **(headers or {})}.items():
        # A credential must not follow a redirect to another host.
        add = request.add_unredirected_header if name == "Authorization" else request.add_header
        add(name, value)
    trusted = parts.hostname in settings.trusted_hosts or parts.netloc in settings.trusted_hosts
    try:
        opener = _opener(settings, parts.scheme != "file" and not trusted)
        return cast(http.client.HTTPResponse, opener.open(request, timeout=timeout))
    except urllib.error.HTTPError as error:
        error.close()
        message = f"{shown} answered {error.code} {error.reason}"
        raise FetchError(message, error.code, dict(error.headers)) from None
    except (*TRANSFER_ERRORS, ValueError) as error:
        raise FetchError(f"{shown} cannot be reached ({getattr(error, 'reason', error)})") from None


def read(url: str, settings: Settings) -> bytes:
    with open_url(url, settings, timeout=LISTING_TIMEOUT) as response:
        return read_body(response)


def read_body(response: http.client.HTTPResponse) -> bytes:
    try:
        body = response.read(_MAX_LISTING_BYTES + 1)
    except TRANSFER_ERRORS as error:
        raise FetchError(f"{response.url} broke off ({error})") from None
    if len(body) > _MAX_LISTING_BYTES:
        raise FetchError(f"{response.url} is larger than {_MAX_LISTING_BYTES >> 20} MiB")
    return body


def _authorization(url: str, settings: Settings) -> dict[str, str]:
    """The login that the address carries, or that a configured index on the same host does."""
    wanted = urlsplit(without_credentials(url))
    for known in (url, settings.index_url or "", *settings.extra_index_urls, *settings.find_links):
        parts = urlsplit(known)
        if parts.username and urlsplit(without_credentials(known))[:2] == wanted[:2]:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            return {"Authorization": "Basic " + base64.b64encode(login.encode()).decode()}
    return {}


@cache
def _opener(settings: Settings, verify: bool) -> urllib.request.OpenerDirector:
    proxies = dict.fromkeys(("http", "https"), settings.proxy) if settings.proxy else None
    return urllib.request.build_opener(
        urllib.request.ProxyHandler(proxies),
        urllib.request.HTTPSHandler(context=_tls_context(settings, verify)),
    )


def _tls_context(settings: Settings, verify: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if settings.client_cert:
        context.load_cert_chain(settings.client_cert)
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif settings.cert and os.path.isdir(settings.cert):
        context.load_verify_locations(capath=settings.cert)
    elif settings.cert:
        context.load_verify_locations(settings.cert)
    else:
        from pip._vendor import certifi

        # Windows fetches root certificates only on demand, so its store alone often lacks them.
        context.load_default_certs()
        context.load_verify_locations(certifi.where())
    return context
