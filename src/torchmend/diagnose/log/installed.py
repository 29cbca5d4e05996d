"""Asks an environment's files about the very name that a log lacks."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from torchmend.diagnose.blame.names import released
from torchmend.diagnose.log.occurrence import distribution_of
from torchmend.knowledge.history import packages
from torchmend.knowledge.spans import LOOKED_UP, holder_of, is_expected_by, names_beside
from torchmend.model.fault import Fault
from torchmend.model.finding import Finding
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import satisfies
from torchmend.system.files import FileView

_IMPORTED = re.compile(r"^[ \t]*(?:from|import) (\w+)", re.MULTILINE)
_MAX_IMPORTED = 12


def files_have(snapshot: Snapshot, fault: Fault, view: FileView) -> bool | None:
    """Whether the environment has the name; None if its files cannot tell."""
    from torchmend.observe.sources.asking import installed_release, release_has

    if snapshot.origin == "files" and fault.lack == "version":
        # That the range is met can be seen; that anyone really demands it cannot.
        return satisfies(snapshot.version_of(fault.provider or ""), fault.name) or None
    if snapshot.origin != "files" or fault.lack not in LOOKED_UP or fault.lack == "arguments":
        return None
    if fault.lack == "package":
        return _has_module(snapshot, fault.module, view)
    package, seen = holder_of(snapshot, fault) or (fault.provider or "", None)
    if package not in snapshot.installed:
        return None
    release = installed_release(snapshot.installed[package], view)
    found = release_has(release, seen or fault, is_visible=seen is not None)
    is_reversed = is_expected_by(package, fault, seen or fault)
    return found if found is None else found != is_reversed


def is_still_used(snapshot: Snapshot, fault: Fault, view: FileView) -> bool:
    """False if the file that failed is here, and no longer spells the name."""
    text = _text_of_the_user(snapshot, fault, view)
    if text is None:
        return fault.user_kind != "distribution"
    if fault.lack in ("keyword", "model-type") and "**" in text:
        return True  # it may come from settings
    return fault.lack == "model-type" or (fault.name or fault.module.rpartition(".")[2]) in text


def with_provider(snapshot: Snapshot, fault: Fault, view: FileView) -> Fault:
    """A message names a function, but not its package; it is one that the caller imports."""
    from torchmend.observe.sources.asking import installed_release

    if fault.lack == "package":
        return replace(fault, provider=None)  # the module's name is no package's name
    if fault.provider or snapshot.origin != "files" or fault.lack not in ("keyword", "member"):
        return fault
    if held := holder_of(snapshot, fault):
        return replace(fault, provider=held[0])
    for name in _imported(snapshot, fault, view):
        if names_beside(installed_release(snapshot.installed[name], view), fault):
            return replace(fault, provider=name)
    return fault


def with_files(finding: Finding, snapshot: Snapshot) -> Finding:
    """Proven, if the environment's files lack the name too."""
    if snapshot.origin != "files" or finding.code != "package-api-mismatch" or not finding.faults:
        return finding
    view = FileView()
    fault = with_provider(snapshot, finding.faults[0], view)
    if files_have(snapshot, fault, view) is not False:
        return replace(finding, faults=(fault,))
    package = released(snapshot, fault.provider or "packages")
    evidence = (*finding.evidence, f"The files of the installed {package} bear this out.")
    confidence = "proven" if finding.severity == "error" else finding.confidence
    return replace(finding, evidence=evidence, confidence=confidence, faults=(fault,))


def _imported(snapshot: Snapshot, fault: Fault, view: FileView) -> Iterator[str]:
    """Those outside the history, which has answered for the others."""
    modules = _IMPORTED.findall(_text_of_the_user(snapshot, fault, view) or "")
    names = dict.fromkeys((*fault.via, *map(distribution_of, modules)))
    unknown = snapshot.installed.keys() - {*packages(), fault.user}
    return iter([name for name in names if name in unknown][:_MAX_IMPORTED])


def _text_of_the_user(snapshot: Snapshot, fault: Fault, view: FileView) -> str | None:
    user = snapshot.installed.get(fault.user) if fault.user_kind == "distribution" else None
    if user and user.location:
        inner = re.split(r"-packages[\\/]+", fault.file)[-1]
        path = os.path.join(user.location, *re.split(r"[\\/]+", inner))
    else:
        path = fault.file
    # A log is anyone's text, and Windows would log in to a server that a path names.
    is_local = path.endswith(".py") and not re.match(r"[\\/]{2}", fault.file)
    return view.read_text(path) if is_local else None


def _has_module(snapshot: Snapshot, module: str, view: FileView) -> bool | None:
    interpreter = snapshot.interpreter
    entries = (name for folder in interpreter.search_path for name in view.entries(folder))
    stems = (name.partition(".")[0] for name in entries if not name.endswith("-info"))
    if module in stems or module in dict(interpreter.editable_modules):
        return True
    return False if interpreter.search_path else None
