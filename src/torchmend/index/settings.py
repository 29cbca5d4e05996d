"""Where packages come from, as the user has told pip and uv.

Flags come first, then variables, then files. Within each, pip's come before uv's, except in an
environment that uv made.
"""

import configparser
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

from torchmend.knowledge.tables import tomllib  # type: ignore[attr-defined]
from torchmend.model.change import CONSTRAINTS_NAME
from torchmend.model.environment import Interpreter
from torchmend.model.errors import InputError
from torchmend.model.record import record
from torchmend.model.text import decode
from torchmend.system.host import host_platform

_Layer = dict[str, list[str]]  # by pip's option name
_LISTS = ("extra-index-url", "find-links", "trusted-host", "constraint")
_SINGLE = ("index-url", "no-index", "proxy", "cert", "client-cert")
_UV_VARIABLES = {
    "UV_INDEX_URL": "index-url",
    "UV_DEFAULT_INDEX": "index-url",
    "UV_EXTRA_INDEX_URL": "extra-index-url",
    "UV_INDEX": "extra-index-url",
    "UV_FIND_LINKS": "find-links",
    "UV_OFFLINE": "no-index",
    "UV_INSECURE_HOST": "trusted-host",
    "UV_CONSTRAINT": "constraint",
    "SSL_CLIENT_CERT": "client-cert",
}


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

    @property
    def foreign_constraints(self) -> list[str]:
        """Our own constraints file holds the stack against other installers, not against us."""
        return [name for name in self.constraints if not name.endswith(CONSTRAINTS_NAME)]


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
    variables = [_pip_variables(), _uv_variables()][::order]
    files = [_pip_files(interpreter.prefix), _uv_files()][::order]
    layers = variables + files

    def setting(name: str) -> tuple[str, ...]:
        return next((tuple(layer[name]) for layer in layers if layer.get(name)), ())

    def single(name: str) -> str | None:
        return next(iter(setting(name)), None)

    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")
    return Settings(
        index_url=index_url or single("index-url"),
        extra_index_urls=(*extra_index_urls, *setting("extra-index-url")),
        find_links=(*map(_given_location, find_links), *setting("find-links")),
        no_index=no_index or (single("no-index") or "").lower() in ("1", "true", "yes", "on"),
        trusted_hosts=setting("trusted-host"),
        constraints=setting("constraint"),
        proxy=single("proxy"),
        cert=single("cert") or (bundle if bundle and os.path.exists(bundle) else None),
        client_cert=single("client-cert"),
    )


def _given_location(location: str) -> str:
    if "://" in location:
        return location
    if not os.path.exists(os.path.expanduser(location)):
        raise InputError(f"--find-links: there is no folder {location}")
    return os.path.abspath(os.path.expanduser(location))


def _values(name: str, text: str) -> list[str]:
    return text.split() if name in _LISTS else [text.strip()]


def _pip_variables() -> _Layer:
    found = {
        name: os.environ.get("PIP_" + name.upper().replace("-", "_")) for name in _LISTS + _SINGLE
    }
    return {name: _values(name, text) for name, text in found.items() if text}


def _uv_variables() -> _Layer:
    layer: _Layer = {}
    for variable, name in _UV_VARIABLES.items():
        if text := os.environ.get(variable):
            values = text.split(",") if name == "find-links" else _values(name, text)
            if name.endswith("index-url"):
                values = [re.sub(r"^[^/=]*=", "", value) for value in values]  # uv takes NAME=URL
            layer[name] = values + layer.get(name, [])
    return layer


def _pip_files(prefix: str | None) -> _Layer:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_file_paths(prefix):
        try:
            parser.read_string(_text_of(path), path)
        except configparser.Error as error:
            raise InputError(f"pip's settings in {path} cannot be read: {error}") from None
    layer: _Layer = {}
    for section in filter(parser.has_section, ("global", "install")):
        for key, text in parser.items(section):
            name = key.replace("_", "-").removeprefix("--")
            layer[name] = _values(name, text) if text else []
    return layer


def _pip_file_paths(prefix: str | None) -> Iterator[str]:
    """In pip's order: a later file overrides an earlier one."""
    from platformdirs import site_config_dir, user_config_dir

    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return
    windows = host_platform() == "windows"
    folders = site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    folders += [] if windows else ["/etc"]
    if not os.path.exists(chosen):
        folders.append(os.path.expanduser("~/pip" if windows else "~/.pip"))
        folders.append(user_config_dir("pip", appauthor=False, roaming=True))
    folders += [prefix] if prefix else []
    yield from (os.path.join(folder, "pip.ini" if windows else "pip.conf") for folder in folders)
    yield chosen


def _uv_files() -> _Layer:
    layer: _Layer = {}
    for path in _uv_file_paths():
        try:
            table = tomllib.loads(_text_of(path))
            if os.path.basename(path) == "pyproject.toml":
                table = table.get("tool", {}).get("uv", {})
            layer |= _uv_table(table | table.get("pip", {}), os.path.dirname(path))
        except (ValueError, TypeError, KeyError, AttributeError):
            continue  # uv only warns of a project file that it cannot parse
    return layer


def _uv_file_paths() -> list[str]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [chosen]
    if os.environ.get("UV_NO_CONFIG"):
        return []
    if host_platform() == "windows":
        folders = [os.environ.get("PROGRAMDATA"), os.environ.get("APPDATA")]
    else:
        folders = ["/etc", os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")]
    shared = [os.path.join(folder, "uv", "uv.toml") for folder in folders if folder]
    return [*shared, os.path.abspath("pyproject.toml"), os.path.abspath("uv.toml")]


def _uv_table(table: dict[str, Any], folder: str) -> _Layer:
    def location(text: str) -> str:
        return text if "://" in text else os.path.join(folder, text)

    # An explicit index serves only the packages that a project pins to it.
    indexes = [index for index in table.get("index", ()) if not index.get("explicit")]
    default = [index["url"] for index in indexes if index.get("default")]
    others = [index["url"] for index in indexes if not index.get("default")]
    layer = {
        "index-url": default or ([table["index-url"]] if "index-url" in table else []),
        "extra-index-url": [*others, *table.get("extra-index-url", ())],
        "find-links": [location(text) for text in table.get("find-links", ())],
        "no-index": ["1"] if table.get("no-index") or table.get("offline") else [],
        "trusted-host": list(table.get("allow-insecure-host", ())),
    }
    return {name: values for name, values in layer.items() if values}


def _text_of(path: str) -> str:
    try:
        with open(path, "rb") as stream:
            return decode(stream.read(1 << 20)) or ""
    except OSError:
        return ""
