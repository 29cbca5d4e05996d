"""Where things go in an environment, and which environments are not ours to change."""

import os
from typing import Literal

from torchmend.mend.transaction.paths import parents, relative_to
from torchmend.model.errors import TorchmendError
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import series
from torchmend.system.host import host_platform

LauncherKind = Literal["posix", "win-ia32", "win-amd64", "win-arm64"]
_WINDOWS_LAUNCHERS: dict[str | None, LauncherKind] = {"x86": "win-ia32", "aarch64": "win-arm64"}


@record
class Layout:
    prefix: str
    base: str | None  # the Python that a venv was made from
    executable: str
    launcher: LauncherKind
    # These four are relative to the prefix.
    site_packages: str
    scripts: str
    data: str
    headers: str

    @property
    def fixtures(self) -> set[str]:
        """The folders that stay even when they are emptied."""
        return {self.site_packages, self.scripts, *parents(self.site_packages)}


def refusal(snapshot: Snapshot) -> str | None:
    """Why this environment may not be changed, or None if it may."""
    python = snapshot.interpreter
    if snapshot.origin != "files":
        return "Only an environment on this machine can be changed, not a report of one."
    if snapshot.foreign or snapshot.platform != host_platform():
        system = (snapshot.platform or "another system").title()
        return f"This environment is for {system}. Run torchmend there to change it."
    if python.externally_managed:
        return (
            f"{python.executable} is externally managed: only its package manager may change it. "
            "Make a virtual environment (python -m venv .venv) and point --python at that."
        )
    if not (python.prefix and python.executable and python.site_packages):
        return "The files do not show where this Python keeps its packages."
    if python.kind == "store" or relative_to(python.prefix, python.site_packages) is None:
        return (
            f"{python.executable} keeps its packages outside its own folder, where torchmend "
            "cannot keep a way back. Run the commands that `torchmend check` prints, or make a "
            "virtual environment (python -m venv .venv) and point --python at that."
        )
    return None


def layout_of(snapshot: Snapshot) -> Layout:
    if reason := refusal(snapshot):
        raise TorchmendError(reason)
    python, windows = snapshot.interpreter, snapshot.platform == "windows"
    prefix = os.path.normpath(python.prefix or "")
    site_packages = relative_to(prefix, python.site_packages or "") or ""
    # Debian installs below /usr/local although its prefix is /usr.
    data = "/".join(site_packages.split("/")[: -2 if windows else -3])
    base = shared_base(snapshot)
    python_name = f"python{series(python.version) or 3}"
    own_headers = "Include" if windows else f"include/{python_name}"
    return Layout(
        prefix=prefix,
        base=base,
        executable=python.executable or "",
        launcher=_WINDOWS_LAUNCHERS.get(python.architecture, "win-amd64") if windows else "posix",
        site_packages=site_packages,
        scripts=f"{data}/{'Scripts' if windows else 'bin'}".lstrip("/"),
        data=data,
        headers=f"{data}/{f'include/site/{python_name}' if base else own_headers}".lstrip("/"),
    )


def shared_base(snapshot: Snapshot) -> str | None:
    """The base Python of a venv, which other environments may rest on too."""
    python = snapshot.interpreter
    if python.prefix and python.base_prefix:
        inside = relative_to(python.prefix, python.base_prefix) is not None
        return None if inside else os.path.normpath(python.base_prefix)
    return None
