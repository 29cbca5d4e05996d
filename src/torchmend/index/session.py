"""A `requests` session set up as pip sets up its own. Slow to import, so `http` does it late."""

import os
import shutil
import ssl
import subprocess
import sys
import threading
import warnings
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import urlopen

import certifi
import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter

from torchmend.index.settings import Settings
from torchmend.model.about import __version__
from torchmend.model.errors import InputError

FAILURES = (OSError, ValueError, urllib3.exceptions.HTTPError)
CONNECTIONS = 16  # to one host, kept open
_BACKOFF_SECONDS = 0.25
_SETTING_UP = threading.Lock()
# The user asked for it with `trusted-host`.
warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)


def get(url: str, settings: Settings, headers: dict[str, str]) -> requests.Response:
    if url.startswith("file:"):
        return _from_disk(url)
    with _SETTING_UP:
        session = _session(settings)
    token = headers.pop("Authorization", None)

    def with_token(request: Any) -> Any:
        request.headers["Authorization"] = token
        return request

    def ask(auth: Any) -> requests.Response:
        proxies = dict.fromkeys(("http", "https"), settings.proxy) if settings.proxy else {}
        options: dict[str, Any] = {"timeout": settings.timeout, "proxies": proxies}
        return session.get(url, headers=headers, auth=auth, stream=True, **options)

    login = _login(url, settings)
    response = ask(with_token if token else login)
    if response.status_code == 401 and login and not login[1] and settings.uses_keyring:
        response.close()
        with _SETTING_UP:
            password = _keyring_password(
                urlsplit(url).netloc.rpartition("@")[2], login[0], settings
            )
        return ask((login[0], password))
    return response


def _from_disk(url: str) -> requests.Response:
    """A mirror may be a folder. This is no adapter, so that no redirect can lead here."""
    response = requests.Response()
    response.status_code, response.url, response.raw = 200, url, urlopen(url)
    response.headers.update(response.raw.headers)
    return response


def cause(error: BaseException) -> str:
    """The innermost reason, without the layers that wrap it."""
    chain = [error]
    while inner := chain[-1].__cause__ or chain[-1].__context__:
        chain.append(inner)
    if refused := next((e for e in chain if isinstance(e, ssl.SSLCertVerificationError)), None):
        detail = getattr(refused, "verify_message", refused)
        return f"its certificate is not trusted ({detail}); pip's setting `cert` adds an authority"
    reason = str(getattr(chain[-1], "strerror", None) or chain[-1])
    if isinstance(error, urllib3.exceptions.LocationValueError | requests.exceptions.InvalidURL):
        return "the address, or that of the proxy, is not valid"  # its text may hold a password
    return (
        f"the proxy fails ({reason})"
        if isinstance(error, requests.exceptions.ProxyError)
        else reason
    )


def _login(url: str, settings: Settings) -> tuple[str, str] | None:
    """The one that the address carries, or else the configured index nearest to it on its host."""
    wanted = urlsplit(url)
    known = [urlsplit(address) for address in (url, *settings.indexes, *settings.find_links)]
    logins = [
        parts
        for parts in known
        if "@" in parts.netloc and parts.scheme == wanted.scheme
        if (parts.hostname, parts.port) == (wanted.hostname, wanted.port)
    ]
    if not logins:
        return None
    nearest = max(logins, key=lambda parts: len(parts.path) * wanted.path.startswith(parts.path))
    return unquote(nearest.username or ""), unquote(nearest.password or "")


@cache
def _keyring_password(host: str, user: str, settings: Settings) -> str:
    indexes = (urlsplit(index) for index in settings.indexes)
    urls = [
        parts._replace(netloc=host).geturl() for parts in indexes if parts.netloc.endswith(host)
    ]
    if (program := shutil.which("keyring")) is None:
        return ""
    for service in (*urls, host):
        answer = subprocess.run([program, "get", service, user], input=b"", capture_output=True)
        if answer.returncode == 0:
            return answer.stdout.decode(errors="replace").rstrip("\r\n")
    return ""


@cache
def _session(settings: Settings) -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"torchmend/{__version__}"
    for scheme in ("http://", "https://"):
        session.mount(scheme, _Adapter(settings))
    return session


class _Adapter(HTTPAdapter):
    """Every connection shares one TLS context: loading the certificates takes long."""

    def __init__(self, settings: Settings) -> None:
        retries = urllib3.Retry(
            settings.retries,
            status_forcelist=(429, 500, 502, 503, 504, 520, 527),
            backoff_factor=_BACKOFF_SECONDS,
            raise_on_status=False,
            retry_after_max=5,
            other=0,  # a refused certificate stays refused
        )
        super().__init__(pool_maxsize=CONNECTIONS + 1, max_retries=retries)
        self._settings = settings

    def build_connection_pool_key_attributes(
        self, request: Any, verify: Any, cert: Any = None
    ) -> tuple[Any, Any]:
        host, _ = super().build_connection_pool_key_attributes(request, True)
        if host["scheme"] != "https":
            return host, {}
        checked = not self._settings.trusts(request.url)
        required = "CERT_REQUIRED" if checked else "CERT_NONE"
        return host, {"ssl_context": self._context(checked), "cert_reqs": required}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options["proxy_ssl_context"] = self._context(True)
        return super().proxy_manager_for(proxy, **options)

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """The context has it all."""

    def _context(self, checked: bool) -> ssl.SSLContext:
        with _SETTING_UP:
            return _tls_context(self._settings.cert, self._settings.client_cert, checked)


@cache
def _tls_context(cert: str | None, client_cert: str | None, checked: bool) -> ssl.SSLContext:
    """The system's authorities, certifi's, and the user's."""
    # On Linux the system's store is OpenSSL's, which truststore would read for each connection.
    linux = sys.platform == "linux"
    context = (
        ssl.create_default_context() if linux else truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )
    if not checked:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # pip accepts a company's careless authority
    context.load_verify_locations(certifi.where())
    try:
        if cert:
            context.load_verify_locations(*((None, cert) if os.path.isdir(cert) else (cert,)))
        if client_cert:
            context.load_cert_chain(client_cert)
    except OSError as error:
        files = " or ".join(filter(None, (cert, client_cert)))
        raise InputError(f"The certificate file {files} cannot be used: {error}") from None
    return context
