"""Settings as lines for a shell. A value stays text, whatever it holds."""

import os
import re
import shlex
from collections.abc import Iterator

from torchmend.model.errors import InputError
from torchmend.toolchain.settings import Settings

SHELLS = ("bash", "cmd", "powershell")


def settings_lines(settings: Settings, shell: str) -> list[str]:
    writers = {"bash": _bash, "cmd": _cmd, "powershell": _powershell}
    return list(writers[shell](settings))


def _bash(settings: Settings) -> Iterator[str]:
    for name, value in settings.values.items():
        if name.isidentifier():  # bash cannot name any other
            yield f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
    for name, folders in settings.folders.items():
        listed, separator = shlex.quote(os.pathsep.join(folders)), os.pathsep
        if name == "PATH" and separator == ";":  # Git Bash keeps this one in its own form
            listed, separator = f'"$(cygpath -p {listed})"', ":"
        yield f'export {name}={listed}"${{{name}:+{separator}${name}}}"'


def _cmd(settings: Settings) -> Iterator[str]:
    for name, value in settings.values.items():
        yield f'set "{name}={_for_batch_file(value or "")}"'
    for name, folders in settings.folders.items():
        yield f'set "{name}={_for_batch_file(os.pathsep.join(folders))}{os.pathsep}%{name}%"'


def _for_batch_file(value: str) -> str:
    if re.search(r'["\r\n]', value):
        raise InputError(f"cmd cannot hold the value {value!r}; print for another shell.")
    return value.replace("%", "%%")


def _powershell(settings: Settings) -> Iterator[str]:
    for name, value in settings.values.items():
        yield f"${{env:{name}}} = {'$null' if value is None else _literal(value)}"
    for name, folders in settings.folders.items():
        parts = f"{_literal(os.pathsep.join(folders))}, ${{env:{name}}}"
        yield f"${{env:{name}}} = (({parts}) -ne $null) -join '{os.pathsep}'"


def _literal(value: str) -> str:
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", value) + "'"
