"""Takes user names, hosts, tokens and credentials out of a snapshot."""

import getpass
import os
import platform
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from torchmend.model.secrets import without_secrets
from torchmend.model.serialize import from_data, to_data
from torchmend.model.snapshot import Snapshot

_HOME = re.compile(r"(?i)(?<![\w.-])(?:[a-z]:|/mnt/[a-z])?[\\/](?:users|home)[\\/]([^\\/:;\n\"]+)")
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|_KEY|AUTH")
_REPLACEMENTS = (
    # An address can hold a password, a private host and a token in its path or query.
    (re.compile(r"\b([a-z][a-z+]{1,12}://)[^\s;\"']+"), r"\1REDACTED"),
    (re.compile(r"(?<![\w\\])\\\\[\w.-]+(?=\\)"), r"\\\\HOST"),
)
# Accounts that name nobody, and words that paths need in order to keep their meaning.
_NOT_PERSONAL = {"root", "user", "public", "python", "lib", "bin", "cuda", "nvidia", "windows"}


def redact(snapshot: Snapshot) -> Snapshot:
    data = to_data(snapshot)
    for name in filter(_SECRET_NAME.search, data["variables"] or ()):
        data["variables"][name] = "REDACTED"
    in_homes: set[str] = set()
    _map_text(data, lambda text: in_homes.update(_HOME.findall(text)))
    keep = _NOT_PERSONAL | snapshot.installed.keys()
    host = platform.node()
    people = _any_word_of({*in_homes, *_own_accounts()}, keep)
    hosts = _any_word_of({host, host.partition(".")[0]}, keep)

    def clean(text: str) -> str:
        for pattern, replacement in _REPLACEMENTS:
            text = pattern.sub(replacement, text)
        text = without_secrets(text, "REDACTED")
        if "/" not in text and "\\" not in text:
            return text
        text = _HOME.sub(lambda home: home[0].removesuffix(home[1]) + _alias(home[1]), text)
        return hosts.sub("HOST", people.sub(lambda name: _alias(name[0]), text))

    return from_data(Snapshot, _map_text(data, clean))


def _alias(name: str) -> str:
    """Letters outside ASCII in a path can be the very fault, so the alias keeps one."""
    return "USER" if name.isascii() else "US\u00c9R"


def _own_accounts() -> list[str]:
    names = [os.path.basename(os.path.expanduser("~"))]
    with suppress(OSError, KeyError, ImportError):
        names.append(getpass.getuser())
    return names


def _any_word_of(words: Iterable[str], keep: set[str]) -> re.Pattern[str]:
    personal = [word for word in words if len(word) > 2 and word.lower() not in keep]
    choices = "|".join(map(re.escape, sorted(personal, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", re.IGNORECASE)


def _map_text(data: Any, change: Callable[[str], object]) -> Any:
    if isinstance(data, dict):
        return {key: _map_text(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [_map_text(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
