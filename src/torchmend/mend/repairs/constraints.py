"""Makes later installs by pip and uv obey the constraints file."""

import locale
import os
import re
from collections.abc import Iterator
from pathlib import Path

from torchmend.index.settings import load_settings
from torchmend.mend.repairs.plan import RepairPlan
from torchmend.mend.transaction.transaction import Transaction
from torchmend.model.change import CONSTRAINTS_NAME
from torchmend.model.snapshot import Snapshot
from torchmend.system.files import FileView

_INSTALL_SECTION = re.compile(rb"^\[install\][^\r\n]*", re.MULTILINE)
_CONSTRAINT_LINE = re.compile(rb"^(--)?constraint\s*[=:]", re.MULTILINE | re.IGNORECASE)


def plan_constraints(snapshot: Snapshot) -> RepairPlan:
    prefix = snapshot.interpreter.prefix or ""
    # pip and uv split such a setting at spaces; a URL has none.
    address = Path(prefix, CONSTRAINTS_NAME).absolute().as_uri()
    config = os.path.join(prefix, "pip.ini" if snapshot.platform == "windows" else "pip.conf")
    current = FileView().read_bytes(config) or b""
    has_own = bool(os.environ.get("PIP_CONSTRAINT") or _CONSTRAINT_LINE.search(current))
    connected = address.encode() in current

    def stage(transaction: Transaction, *_: object) -> None:
        transaction.pin_stack()
        for path, data in _settings_for_uv(snapshot, address):
            if FileView().read_bytes(path) != data:
                transaction.add_file(path, data)
        if not has_own and not connected:
            # The environment's setting hides the user's and the machine's, so it repeats them.
            for_uv = os.environ.get("UV_CONSTRAINT", "").split()
            in_force = load_settings(snapshot.interpreter).constraints
            files = [*(name for name in in_force if name not in for_uv), address]
            transaction.add_file(config, _with_constraint(current, " ".join(files)))

    if has_own and not connected:
        for_pip = f"pip already has a constraint setting, which stays. Add {address} to it."
    else:
        for_pip = f"pip obeys it through {config}. If you move this environment, correct that file."
    for_uv = (
        "uv obeys it when this Python starts it, or after `activate` in bash or cmd. "
        f"Anywhere else, give it UV_CONSTRAINT={address}"
    )
    summary = f"Hold the torch stack in place with {CONSTRAINTS_NAME}"
    return RepairPlan(summary, stage, notes=(for_pip, for_uv))


def _settings_for_uv(snapshot: Snapshot, address: str) -> Iterator[tuple[str, bytes]]:
    """uv has no settings file for one environment, only a variable. The user's own value stays."""
    python = snapshot.interpreter
    path = str(Path(python.prefix or "", CONSTRAINTS_NAME).absolute())
    setting = f"os.environ.setdefault('UV_CONSTRAINT', {address!a})"
    start = f"import os; os.path.isfile({path!a}) and {setting}"
    yield (
        os.path.join(python.site_packages or "", "torchmend-hold.pth"),
        f"{start}  # torchmend\n".encode(),
    )
    scripts = os.path.join(
        python.prefix or "", "Scripts" if snapshot.platform == "windows" else "bin"
    )
    in_cmd = address.replace("%", "%%")
    additions = {
        "activate": f'export UV_CONSTRAINT="${{UV_CONSTRAINT:-{address}}}"',
        "activate.bat": f'@if not defined UV_CONSTRAINT set "UV_CONSTRAINT={in_cmd}"',
        "deactivate.bat": f'@if "%UV_CONSTRAINT%"=="{in_cmd}" set UV_CONSTRAINT=',
    }
    unset = f'\n    [ "${{UV_CONSTRAINT:-}}" != "{address}" ] || unset UV_CONSTRAINT'.encode()
    for name, line in additions.items() if python.kind == "venv" else ():
        script = FileView().read_bytes(os.path.join(scripts, name))
        if script and b"UV_CONSTRAINT" not in script:
            newline = b"\r\n" if name.endswith(".bat") else b"\n"
            script = script.replace(b"deactivate () {", b"deactivate () {" + unset, 1)
            yield os.path.join(scripts, name), newline.join([script, line.encode(), b""])


def _with_constraint(config: bytes, files: str) -> bytes:
    """The user's settings byte for byte, and one line more."""
    newline = b"\r\n" if b"\r\n" in config else b"\n"
    line = b"constraint = " + files.encode(locale.getpreferredencoding(False), "replace")
    if section := _INSTALL_SECTION.search(config):
        return config[: section.end()] + newline + line + config[section.end() :]
    return newline.join([*filter(None, [config]), b"[install]", line, b""])
