"""The tool that keeps an environment as its own files say, and so would take a mend away."""

import os
from typing import Literal

from torchmend.model.environment import Interpreter
from torchmend.model.record import record


@record
class Project:
    tool: Literal["uv", "Poetry", "pixi", "conda"]
    folder: str | None = None  # None if it is not known, or there is none


def project_of(python: Interpreter) -> Project | None:
    prefix = os.path.realpath(python.prefix or os.sep)
    parent, parts = os.path.dirname(prefix), prefix.split(os.sep)
    if parts[-3:-1] == [".pixi", "envs"]:
        return Project("pixi", os.path.dirname(os.path.dirname(parent)))
    homes = [parent] if parts[-1] == ".venv" else []
    if chosen := os.environ.get("UV_PROJECT_ENVIRONMENT"):
        folders = (parent, os.getcwd())
        homes += [f for f in folders if os.path.realpath(os.path.join(f, chosen)) == prefix]
    for home in homes:
        if os.path.isfile(os.path.join(home, "pyproject.toml")):
            if os.path.isfile(os.path.join(home, "uv.lock")):
                return Project("uv", home)
            if os.path.isfile(os.path.join(home, "poetry.lock")):
                return Project("Poetry", home)
    if "pypoetry" in parts and parts[-2] == "virtualenvs":
        return Project("Poetry")
    return Project("conda") if python.kind == "conda" else None
