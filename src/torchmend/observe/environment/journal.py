"""Whether a change by torchmend was left unfinished."""

import json
import os

from torchmend.system.files import FileView

STORE_NAME = ".torchmend"
PENDING_NAME = "pending.jsonl"
_MAX_HEADER_BYTES = 1024 * 1024


def interrupted_change(view: FileView, prefix: str) -> str | None:
    """The summary of the change that was being made or undone, if there is one."""
    path = os.path.join(prefix, STORE_NAME, PENDING_NAME)
    if not view.is_file(path):
        return None
    header = (view.read_text(path, _MAX_HEADER_BYTES) or "").partition("\n")[0]
    try:
        return str(json.loads(header)["change"]["summary"]) or "a change"
    except (ValueError, LookupError, TypeError, RecursionError):
        return "a change whose journal cannot be read"
