"""Other people's programs at pinned commits. They are cloned on demand, and never committed."""

import os
import subprocess
import tempfile
from pathlib import Path

from lab import store, tools

CLONES_VARIABLE = "TORCHMEND_LAB_CLONES"


def files_of(repository: str, commit: str) -> Path:
    """A shared folder with the files of a GitHub repository, given as "owner/name"."""

    def unpack(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            clone = _existing_clone(repository) or _fetch(repository, commit, Path(scratch))
            # An index of our own leaves the clone as it is.
            variables = {**os.environ, "GIT_INDEX_FILE": os.path.join(scratch, "our-index")}
            folder.mkdir(parents=True)
            for step in (["read-tree", commit], ["checkout-index", "--all"]):
                command = [tools.require("git"), "-C", clone, "--work-tree", folder, *step]
                subprocess.run(command, env=variables, capture_output=True, check=False)
        if not any(folder.iterdir()):
            raise store.LabError(f"{clone} does not hold commit {commit} of {repository}")

    return store.cached(f"files-{repository.replace('/', '+')}-{commit[:7]}", commit, unpack)


def _existing_clone(repository: str) -> Path | None:
    folder = os.environ.get(CLONES_VARIABLE)
    names = (f"{repository.replace('/', '+')}/repo", repository, repository.partition("/")[2])
    return next((Path(folder, n) for n in names if folder and Path(folder, n).is_dir()), None)


def _fetch(repository: str, commit: str, folder: Path) -> Path:
    tools.call("git", "init", "--bare", folder)
    address = f"https://github.com/{repository}"
    tools.call("git", "-C", folder, "fetch", "--depth=1", address, commit)
    return folder
