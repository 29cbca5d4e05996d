"""Finds the files that applications and their managers keep beside an environment."""

import glob
import os
from collections.abc import Iterator
from typing import Literal

from torchmend.knowledge.launchers import kept_files
from torchmend.model.environment import Interpreter


def launcher_files(
    kind: Literal["snapshots", "enforced"], python: Interpreter
) -> Iterator[tuple[str, str]]:
    """Each with the name of the program that keeps it."""
    for row in kept_files(kind, python.application) if python.prefix else ():
        for pattern in row.files:
            whole = os.path.normpath(os.path.join(glob.escape(python.prefix or ""), pattern))
            yield from ((row.name, path) for path in glob.glob(whole))
