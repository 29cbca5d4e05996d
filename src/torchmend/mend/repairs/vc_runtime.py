"""Puts current Visual C++ runtime DLLs beside the interpreter, where Windows looks first."""

import os
import posixpath
import tempfile
import zipfile
import zlib
from functools import partial
from pathlib import Path

from torchmend.index.settings import Settings
from torchmend.knowledge.repairs import runtime_files
from torchmend.knowledge.stack import vc_runtime
from torchmend.mend.repairs.plan import RepairPlan, base_holding
from torchmend.mend.transaction.transaction import Transaction
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Progress
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers
from torchmend.observe.binaries.pe import file_version, machine_type
from torchmend.system.files import FileView
from torchmend.system.host import system32


def plan_vc_runtime(snapshot: Snapshot) -> RepairPlan:
    python = snapshot.interpreter
    folder = os.path.dirname(python.base_executable or python.executable or "")
    summary = f"Put a current Visual C++ runtime in {folder}"
    if obstacle := _obstacle(snapshot, folder):
        return RepairPlan(summary, obstacle=obstacle)
    base = base_holding(snapshot, folder)
    # A copy that is absent beside Python is found in System32 anyway.
    current = _newer_files(system32(), folder, python.architecture)
    if outdated := {path: new for path, new in current.items() if os.path.exists(path)}:
        note = "The DLLs come from Windows' own System32 folder."
        return RepairPlan(summary, lambda to, *_: _copy(outdated, to), None, base, (note,))
    note = f"The DLLs are Microsoft's, as repackaged in {runtime_files().package} on PyPI."
    return RepairPlan(summary, partial(_from_wheel, snapshot, folder), None, base, (note,))


def _obstacle(snapshot: Snapshot, folder: str) -> str | None:
    python = snapshot.interpreter
    if snapshot.platform != "windows":
        return "Only Windows has a Visual C++ runtime."
    if os.path.isdir(os.path.join(folder, "conda-meta")):
        return (
            f"The runtime in {folder} belongs to conda. In that environment, run: "
            "conda install -c conda-forge --update-specs vc14_runtime"
        )
    for copy in snapshot.machine.vc_runtimes or ():
        if copy.place == "host" and numbers(copy.version) < numbers(vc_runtime().minimum):
            return (
                f"{python.host_program or 'The application'} loads its own runtime, {copy.path}, "
                "before Python starts. Update that application."
            )
    if python.kind == "store" or "windowsapps" in folder.lower():
        return f"A Store Python cannot be changed. {_by_hand()}"
    return None


def _by_hand() -> str:
    return f"Install {vc_runtime().download} as administrator, then run `torchmend fix` again."


def _newer_files(source: str | None, folder: str, architecture: str | None) -> dict[str, str]:
    """The DLLs in `source` that are newer than those in `folder`, by their place there."""
    if source is None:
        return {}
    view, files = FileView(), runtime_files()
    copies = {name: path for name in files.names if (path := view.find(source, name))}
    versions = {
        name: version
        for name, path in copies.items()
        if (version := numbers(file_version(path))) >= numbers(vc_runtime().minimum)
        and architecture in (None, machine_type(path))
    }
    if not versions.keys() >= set(files.essential):
        return {}
    places = {name: view.find(folder, name) or os.path.join(folder, name) for name in versions}
    return {
        place: copies[name]
        for name, place in places.items()
        if numbers(file_version(place)) < versions[name]
    }


def _copy(files: dict[str, str], transaction: Transaction) -> None:
    for place, source in files.items():
        transaction.add_file(place, Path(source).read_bytes())


def _from_wheel(
    snapshot: Snapshot,
    folder: str,
    transaction: Transaction,
    settings: Settings | None,
    progress: Progress | None,
) -> None:
    from torchmend.index.resolver import fetch_wheel

    requirement = f"{runtime_files().package}>={vc_runtime().minimum}"
    with tempfile.TemporaryDirectory() as scratch:
        try:
            wheel = fetch_wheel(
                requirement, snapshot, Path(scratch), settings=settings, progress=progress
            )
            _extract_runtime(wheel, scratch)
        except (TorchmendError, zipfile.BadZipFile, zlib.error) as error:
            raise TorchmendError(f"{requirement} is not to be had: {error}\n{_by_hand()}") from None
        newer = _newer_files(scratch, folder, snapshot.interpreter.architecture)
        if not newer:
            raise TorchmendError(f"{wheel.name} has no newer runtime to offer. {_by_hand()}")
        _copy(newer, transaction)


def _extract_runtime(wheel: Path, folder: str) -> None:
    with zipfile.ZipFile(wheel) as archive:
        members = {posixpath.basename(name).lower(): name for name in archive.namelist()}
        for name in members.keys() & set(runtime_files().names):
            Path(folder, name).write_bytes(archive.read(members[name]))
