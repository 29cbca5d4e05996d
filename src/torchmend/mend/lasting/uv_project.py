"""Makes a change part of a uv project: pyproject.toml and uv.lock join the same transaction."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from torchmend.mend.draft import Draft
from torchmend.mend.lasting.wishes import wishes_of
from torchmend.mend.rehearsal import Declined, Rehearsal
from torchmend.mend.repairs import RepairPlan
from torchmend.mend.transaction.transaction import Transaction
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Plan
from torchmend.observe.environment.project import project_of
from torchmend.system.processes import process_tree

_LOCK_TIMEOUT_S = 900
_SHOWN_OUTPUT = 600


def with_project_edit(rehearsal: Rehearsal, draft: Draft) -> Draft:
    """If the project cannot take the change, it stays as it is, and a note says why."""
    try:
        return _edited(rehearsal, draft)
    except Declined:
        raise
    except TorchmendError as error:
        note = f"The project was not changed. {str(error).rstrip('.')}."
        return replace(draft, plan=draft.plan.joined(Plan(notes=(note,))))


def _edited(rehearsal: Rehearsal, draft: Draft) -> Draft:
    project = project_of(draft.snapshot.interpreter)
    if not (project and project.tool == "uv" and project.folder):
        return draft
    if not (wishes := list(wishes_of(draft, project))):
        return draft
    from torchmend.mend.lasting.pyproject import with_wishes

    settings, lock = Path(project.folder, "pyproject.toml"), Path(project.folder, "uv.lock")
    try:
        edited = with_wishes(settings.read_bytes().decode(), wishes).encode()
        files = {settings: edited, lock: lock.read_bytes()}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise TorchmendError(f"{settings} cannot be edited: {error}") from None

    def edit(name: str, files: dict[Path, bytes]) -> Draft:
        def stage(transaction: Transaction, *_: object) -> None:
            for path, data in files.items():
                transaction.add_file(path, data, project=project.folder)

        summary = f"Write these versions into {settings}, and lock again"
        return replace(draft, repairs=draft.repairs | {name: RepairPlan(summary, stage)})

    # uv locks only in place, since paths in the project are relative. So it works on copies, while
    # the journal holds the user's files; what it wrote then goes into the change that stays.
    rehearsal.apply(edit("project-trial", files))
    rehearsal.dialogue.say("Running `uv lock`")
    _lock(project.folder)
    return edit("project", {settings: edited, lock: lock.read_bytes()})


def _lock(folder: str) -> None:
    uv = os.environ.get("UV") or shutil.which("uv")  # uv tells its children where it is
    if uv is None:
        raise TorchmendError("uv is not on PATH")
    # These would make it succeed without locking.
    variables = {k: v for k, v in os.environ.items() if k not in ("UV_FROZEN", "UV_LOCKED")}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        with process_tree(
            [uv, "lock", "--color=never"], cwd=folder, env=variables, **streams
        ) as child:
            output = child.communicate(timeout=_LOCK_TIMEOUT_S)[0].decode("utf-8", "replace")
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TorchmendError(f"`uv lock` failed: {error}") from None
    if child.returncode:
        raise TorchmendError(f"`uv lock` failed: {' '.join(output.split())[-_SHOWN_OUTPUT:]}")
