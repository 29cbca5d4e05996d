"""What a program says that it needs, in its requirements file and its pyproject.toml."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from torchmend.knowledge.tables import parse_toml
from torchmend.model.program import Program
from torchmend.model.requirements import split_requirement
from torchmend.model.text import decode
from torchmend.system.files import FileView

_COMMENT = re.compile(r"(?:^|\s)#.*|\s--\w.*")
_ADDRESS = re.compile(r"(?:git\+)?\w+://\S*?(?:#egg=|/)([A-Za-z]\w*(?:-[A-Za-z]\w*)*)[^/]*?$")
_MAX_BYTES = 256 * 1024


def with_requirements(view: FileView, program: Program, file_name: str) -> Program:
    folder = os.path.dirname(program.path) if program.kind == "script" else program.path
    path = os.path.join(folder, file_name)
    data = view.read_bytes(path, _MAX_BYTES)
    lines = [_requirement(line) for line in (decode(data or b"") or "").splitlines()]
    named = {split_requirement(line)[0] for line in lines}
    further = map(_requirement, _dependencies(view, folder))
    lines += [line for line in further if split_requirement(line)[0] not in named]
    found = tuple(dict.fromkeys(filter(None, lines)))
    return replace(program, requirements=found, requirements_file=path if data else None)


def _requirement(line: str) -> str:
    """Empty for an option. A bare address gets the name that it ends in."""
    line = _COMMENT.sub("", line[:500]).strip(" \t\\")
    if address := _ADDRESS.match(line):
        return f"{address[1]} @ {line}"
    return line if line[:1].isalnum() else ""


def _dependencies(view: FileView, folder: str) -> list[str]:
    text = view.read_text(os.path.join(folder, "pyproject.toml"), _MAX_BYTES) or ""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        listed = parse_toml(text)["project"]["dependencies"]
        return [line for line in listed if isinstance(line, str) and isinstance(listed, list)]
    return []
