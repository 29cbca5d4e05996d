"""Which commit or release of an application and its plug-ins is there. git is not started."""

import os
import re

from torchmend.model.program import Program
from torchmend.system.files import FileView


def revisions(programs: tuple[Program, ...]) -> dict[str, str]:
    """By name, without a plug-in that lies elsewhere and is only being tried."""
    view, found = FileView(), {}
    parents = [os.path.dirname(each.path) for each in programs if each.kind == "plugin"]
    homes = tuple(each.path for each in programs if each.kind == "application")
    for program in programs:
        is_installed = (
            program.path.startswith(homes) or parents.count(os.path.dirname(program.path)) > 1
        )
        if program.kind != "script" and is_installed:
            found[program.name] = (
                _commit(view, program.path) or _release(view, program.path) or "unknown"
            )
    return found


def _commit(view: FileView, folder: str) -> str | None:
    git = os.path.join(folder, ".git")
    head = (view.read_text(os.path.join(git, "HEAD"), 300) or "").strip()
    if branch := head.partition("ref: ")[2]:
        head = (view.read_text(os.path.join(git, *branch.split("/")), 300) or "").strip()
        if not head:
            packed = view.read_text(os.path.join(git, "packed-refs")) or ""
            head = packed.partition(f" {branch}\n")[0].rpartition("\n")[2]
    return head if is_commit(head) else None


def is_commit(revision: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{40,64}", revision))


def _release(view: FileView, folder: str) -> str | None:
    """That of a plug-in from a registry, which has no repository."""
    text = view.read_text(os.path.join(folder, "pyproject.toml"), 4096) or ""
    stated = re.search(r"""(?m)^version\s*=\s*["']([\w.+-]{1,40})["']""", text)
    return stated[1] if stated else None
