"""Where packages come from, as the user has told pip and uv.

Flags come first, then variables, then files. Within each, pip's come before uv's, except in an
environment that uv made.
"""

import os
import re
from collections.abc import Callable, Sequence
from typing import TypeVar
from urllib.parse import urlsplit

from torchmend.index import config
from torchmend.model.change import CONSTRAINTS_NAME
from torchmend.model.environment import Interpreter
from torchmend.model.errors import InputError
from torchmend.model.record import record
from torchmend.model.versions import normalize_name

T = TypeVar("T")
_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")


@record
class Settings:
    index_url: str | None = None  # None is pip's own default
    extra_index_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    trusted_hosts: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    proxy: str | None = None
    cert: str | None = None
    client_cert: str | None = None
    uses_keyring: bool = True
    timeout: float = 15
    retries: int = 3
    pre: bool = False  # take pre-releases too
    only_binary: tuple[str, ...] = ()  # the packages that must not be built, or ":all:"
    uploaded_before: str | None = None  # in UTC, as in "2025-01-29T16:30:12"

    @property
    def indexes(self) -> tuple[str, ...]:
        """The main one first."""
        from pip._internal.models.index import PyPI

        listed = (self.index_url or PyPI.simple_url, *self.extra_index_urls)
        return () if self.no_index else tuple(dict.fromkeys(listed))

    @property
    def foreign_constraints(self) -> list[str]:
        """Our own constraints file holds the stack against other installers, not against us."""
        return [name for name in self.constraints if not name.endswith(CONSTRAINTS_NAME)]

    def trusts(self, url: str) -> bool:
        """Whether that host is to be believed without a certificate."""
        parts = urlsplit(url)
        hosts = {host.lower().split("://")[-1].rstrip("/") for host in self.trusted_hosts}
        return not hosts.isdisjoint((parts.hostname, parts.netloc.rpartition("@")[2].lower()))


def load_settings(
    interpreter: Interpreter | None = None,
    *,
    index_url: str | None = None,
    extra_index_urls: Sequence[str] = (),
    find_links: Sequence[str] = (),
    no_index: bool = False,
) -> Settings:
    interpreter = interpreter or Interpreter()
    order = -1 if interpreter.made_by_uv else 1
    layers = [config.pip_variables(), config.uv_variables()][::order]
    layers += [config.pip_files(interpreter.prefix), config.uv_files()][::order]

    def listed(name: str) -> tuple[str, ...]:
        return next((tuple(layer[name]) for layer in layers if layer.get(name)), ())

    def single(name: str, convert: Callable[[str], T], default: T) -> T:
        try:
            return next(map(convert, listed(name)), default)
        except (ValueError, OverflowError):
            raise InputError(f"pip's setting {name} cannot be {listed(name)[0]!r}.") from None

    bundle = next(filter(os.path.exists, (os.getenv(name, "") for name in _BUNDLE_VARIABLES)), None)
    return Settings(
        index_url=index_url or single("index-url", str, None),
        extra_index_urls=(*extra_index_urls, *listed("extra-index-url")),
        find_links=(
            *map(_given_location, find_links),
            *map(os.path.expanduser, listed("find-links")),
        ),
        no_index=no_index or single("no-index", _is_on, False),
        trusted_hosts=listed("trusted-host"),
        constraints=listed("constraint"),
        proxy=single("proxy", str, None),
        cert=single("cert", os.path.expanduser, bundle),
        client_cert=single("client-cert", os.path.expanduser, None),
        uses_keyring=listed("keyring-provider") != ("disabled",),
        timeout=single("timeout", float, single("default-timeout", float, Settings.timeout)),
        retries=single("retries", int, Settings.retries),
        pre=single("pre", _is_on, False),
        only_binary=tuple(single("only-binary", normalize_name, "").replace(",", " ").split()),
        uploaded_before=single("uploaded-prior-to", _moment, None),
    )


def _is_on(text: str) -> bool:
    return text.lower() in ("1", "true", "t", "yes", "y", "on")


def _moment(text: str) -> str:
    """From a date, a time, or a number of days ago such as "P3D"."""
    from datetime import datetime, timedelta, timezone

    if days := re.fullmatch(r"P(\d+)D", text, re.IGNORECASE):
        moment = datetime.now() - timedelta(int(days[1]))
    else:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    return f"{moment.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%S}"


def _given_location(location: str) -> str:
    if "://" in location:
        return location
    if not os.path.exists(os.path.expanduser(location)):
        raise InputError(f"--find-links: there is no folder {location}")
    return os.path.abspath(os.path.expanduser(location))
