"""The steps that import a module or a feature. Each returns what it saw, or raises."""

from __future__ import annotations

import os
import sys
from importlib import import_module

from . import Absent


def load(name: str) -> str:
    version = vars(import_module(name)).get("__version__")
    return version if isinstance(version, str) else ""


def load_users_module(name: str) -> str:
    sys.path.append(os.getcwd())  # last, so that the user's own modules hide nothing
    load(name)
    return load(name.partition(".")[0])


def load_extension(name: str) -> str:
    import_module("torch")  # whose libraries the extension expects to be loaded
    try:
        return load(name)
    except ImportError as error:
        if "does not define module export function" not in str(error):
            raise
    return "loads as a library of operators"


def load_feature(module_name: str, name: str) -> str:
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        if "." in (error.name or "") and f"{module_name}.".startswith(f"{error.name}."):
            raise Absent from None
        raise
    if name and name not in (*dir(module), *getattr(module, "__all__", ())):
        raise Absent
    found = getattr(module, name) if name else None
    # Where Hugging Face's libraries reject a backend, they hand out a class that fails on use.
    if found and type(found).__name__ == "DummyObject":
        found()
    return ""
