"""Runs as a script in a child process: the pip in the folder or archive that is named first."""

import os
import runpy
import sys
from importlib.machinery import ModuleSpec, PathFinder


class _PipFinder:
    """Makes pip importable without anything that lies beside it."""

    def __init__(self, root: str) -> None:
        self._root = root

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [self._root]) if name == "pip" else None


def _is_standard_library(entry: str) -> bool:
    """An embedded Python ignores -I and -S, so its path can hold anything."""
    inside = os.path.normcase(os.path.abspath(entry) + os.sep)
    roots = (os.path.normcase(root) for root in (sys.base_prefix, sys.base_exec_prefix))
    below = (inside[len(root) :] for root in roots if inside.startswith(root))
    return any("-packages" not in rest for rest in below)


if __name__ == "__main__":
    sys.path[:] = filter(_is_standard_library, sys.path)
    sys.meta_path.insert(0, _PipFinder(sys.argv.pop(1)))
    runpy.run_module("pip", run_name="__main__", alter_sys=True)
