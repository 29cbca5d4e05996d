"""The steps that run a user's program. Each has a process of its own."""

from __future__ import annotations

import ast
import json
import os
import runpy
import sys
import tempfile
from contextlib import suppress

_SETS_UP = ("sys.path", "os.environ")


def start(entry: str, arguments: list[str]) -> str:
    scratch = tempfile.mkdtemp(dir=os.path.dirname(__file__))
    sys.argv[:] = [entry, *(argument.replace("{scratch}", scratch) for argument in arguments)]
    _enter(os.path.dirname(entry))
    try:
        runpy.run_path(entry, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
    return ""


def import_script(path: str) -> str:
    """Only its imports: the rest may train a model."""
    _enter(os.path.dirname(path))
    names = {"__name__": "__torchmend__", "__file__": path}
    for source in _sources(path):
        for statement in ast.parse(source, path).body:
            code = compile(ast.Module([statement], []), path, "exec")
            if isinstance(statement, (ast.Import, ast.ImportFrom)):
                exec(code, names)
            elif _prepares_imports(statement):
                with suppress(NameError):  # it rests on a statement that was left out
                    exec(code, names)
    return ""


def _enter(folder: str) -> None:
    os.chdir(folder)
    sys.path[0] = folder


def _sources(path: str) -> list[str | bytes]:
    with open(path, "rb") as stream:
        data = stream.read()
    if not path.endswith(".ipynb"):
        return [data]
    cells = ("".join(c["source"]) for c in json.loads(data)["cells"] if c["cell_type"] == "code")
    sources: list[str | bytes] = []
    for cell in cells:
        text = "\n".join("" if line.startswith(("%", "!")) else line for line in cell.split("\n"))
        with suppress(SyntaxError):  # IPython's own syntax
            sources += [text] if ast.parse(text) and not cell.startswith("%%") else []
    return sources


def _prepares_imports(statement: ast.stmt) -> bool:
    """Whether it sets the search path, or chooses between imports and does nothing else."""
    if isinstance(statement, (ast.Expr, ast.Assign, ast.AugAssign)):
        return ast.unparse(statement).startswith(_SETS_UP)
    inner = [node for node in ast.walk(statement) if isinstance(node, ast.stmt)]
    plain = (ast.Try, ast.If, ast.Import, ast.ImportFrom, ast.Pass)
    constants = (
        isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant) for node in inner
    )
    return all(isinstance(node, plain) or flag for node, flag in zip(inner, constants))  # noqa: B905
