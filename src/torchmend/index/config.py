"""pip's and uv's variables and files, each read into options under pip's names."""

import configparser
import locale
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from torchmend.knowledge.tables import tomllib  # type: ignore[attr-defined]
from torchmend.model.errors import InputError
from torchmend.model.text import decode
from torchmend.system.host import host_platform

Layer = dict[str, list[str]]  # by pip's option name
_LISTS = ("extra-index-url", "find-links", "trusted-host", "constraint")
_SINGLE = ["index-url", "no-index", "proxy", "cert", "client-cert", "keyring-provider", "retries"]
_SINGLE += ["timeout", "default-timeout", "pre", "only-binary", "uploaded-prior-to"]
_UV_VARIABLES = {
    "UV_INDEX_URL": "index-url",
    "UV_DEFAULT_INDEX": "index-url",
    "UV_EXTRA_INDEX_URL": "extra-index-url",
    "UV_INDEX": "extra-index-url",
    "UV_FIND_LINKS": "find-links",
    "UV_OFFLINE": "no-index",
    "UV_INSECURE_HOST": "trusted-host",
    "UV_CONSTRAINT": "constraint",
    "UV_KEYRING_PROVIDER": "keyring-provider",
    "SSL_CLIENT_CERT": "client-cert",
}


def _values(name: str, text: str) -> list[str]:
    return text.split() if name in _LISTS else [text.strip()]


def pip_variables() -> Layer:
    found = {
        name: os.environ.get("PIP_" + name.upper().replace("-", "_"))
        for name in (*_LISTS, *_SINGLE)
    }
    return {name: _values(name, text) for name, text in found.items() if text}


def uv_variables() -> Layer:
    layer: Layer = {}
    for variable, name in _UV_VARIABLES.items():
        if text := os.environ.get(variable):
            values = text.split(",") if name == "find-links" else _values(name, text)
            if name.endswith("index-url"):
                values = [_named_index(value) for value in values]
            layer[name] = values + layer.get(name, [])
    return layer


def _named_index(value: str) -> str:
    name, equals, url = value.partition("=")
    return _with_uv_login(url, name) if equals and "/" not in name else value


def _with_uv_login(url: str, name: str) -> str:
    """uv takes the login of a named index from UV_INDEX_<NAME>_USERNAME and _PASSWORD."""
    stem, parts = "UV_INDEX_" + re.sub(r"[^A-Z0-9]", "_", name.upper()), urlsplit(url)
    user, password = (quote(os.getenv(f"{stem}_{key}", ""), "") for key in ("USERNAME", "PASSWORD"))
    if not (name and (user or password)):
        return url
    login = f"{user or parts.username or ''}:{password or parts.password or ''}"
    return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


def pip_files(prefix: str | None) -> Layer:
    parser = configparser.RawConfigParser(strict=False)
    for path in _pip_file_paths(prefix):
        try:
            parser.read_string(_text_of(path, locale.getpreferredencoding(False)), path)
        except configparser.Error as error:
            raise InputError(f"pip's settings in {path} cannot be read: {error}") from None
    layer: Layer = {}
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


def uv_files() -> Layer:
    layer: Layer = {}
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
    for folder in (Path.cwd(), *Path.cwd().parents):
        if os.path.isfile(folder / "uv.toml"):
            return [*shared, str(folder / "uv.toml")]
        if "tool.uv" in _text_of(project := str(folder / "pyproject.toml")):
            return [*shared, project]
    return shared


def _uv_table(table: dict[str, Any], folder: str) -> Layer:
    def location(text: str) -> str:
        return text if "://" in text else os.path.join(folder, text)

    # An explicit index serves only the packages that a project pins to it.
    indexes = [index for index in table.get("index", ()) if not index.get("explicit")]
    urls = [(_with_uv_login(i["url"], i.get("name", "")), i.get("default")) for i in indexes]
    default = [location(url) for url, is_default in urls if is_default]
    others = [location(url) for url, is_default in urls if not is_default]
    layer = {
        "index-url": default or ([table["index-url"]] if "index-url" in table else []),
        "extra-index-url": [*others, *table.get("extra-index-url", ())],
        "find-links": [location(text) for text in table.get("find-links", ())],
        "no-index": ["1"] if table.get("no-index") or table.get("offline") else [],
        "trusted-host": list(table.get("allow-insecure-host", ())),
    }
    return {name: values for name, values in layer.items() if values}


def _text_of(path: str, usual_encoding: str = "utf-8") -> str:
    """pip reads its files in the system's code page; editors save them in UTF-8 or UTF-16 too."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(1 << 20)
    except OSError:
        return ""
    for encoding in () if b"\0" in data else ("utf-8-sig", usual_encoding):
        with suppress(UnicodeDecodeError):
            return data.decode(encoding).replace("\r\n", "\n")
    return decode(data) or ""
