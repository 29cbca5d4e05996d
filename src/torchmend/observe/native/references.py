"""What one Python file loads, and how surely a failure of that makes the file's import fail."""

import ast
import re
from collections.abc import Iterator
from enum import IntEnum

_LOADS = re.compile(r"(?i)^(?!.*(try|optional|lazy|safe|avail|can_|has_|is_)).*(load|import|dll)")
_CATCHES_LOAD_ERRORS = {"ImportError", "OSError", "Exception", "BaseException"}


class Usage(IntEnum):
    NONE = 0  # nothing in the package names it
    OPTIONAL = 1  # a failure is caught, or it is loaded by a function that an import does not call
    CONDITIONAL = 2  # loaded under an `if`, or through a call, when a module is imported
    SUBMODULE = 3  # a module that users import cannot do without it
    IMPORT = 4  # `import package` cannot


def references(body: list[ast.stmt], package: str) -> list[tuple[str, Usage]]:
    """Imported modules; and, with a leading quote, names given to calls, and "load_library"."""
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    found: list[tuple[str, Usage]] = []
    entered: set[str] = set()
    pending: list[tuple[ast.AST, Usage]] = [(ast.Module(body, []), Usage.IMPORT)]
    for node, usage in pending:  # grows as it is walked
        if isinstance(node, ast.Call):
            usage = min(usage, Usage.CONDITIONAL)
            callee = functions.get(getattr(node.func, "id", ""))
            if callee and usage > Usage.OPTIONAL and callee.name not in entered:
                entered.add(callee.name)
                pending += [(statement, usage) for statement in callee.body]
            found += [(name, _through(node, callee, usage)) for name in _words(node)]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            found += [(name, usage) for name in _imported(node, package)]
        pending += _children(node, usage)
    return found


def _children(node: ast.AST, usage: Usage) -> list[tuple[ast.AST, Usage]]:
    children = ast.iter_child_nodes(node)
    if usage is Usage.OPTIONAL:  # only import statements matter here, which saves most of the walk
        return [(child, usage) for child in children if not isinstance(child, ast.expr)]
    return [(child, min(usage, _firmness(node, child))) for child in children]


def _through(call: ast.Call, callee: ast.FunctionDef | None, usage: Usage) -> Usage:
    """A name given to a function is needed only if that loads it, and lets a failure pass."""
    name = getattr(call.func, "id", None) or getattr(call.func, "attr", "")
    if usage is Usage.OPTIONAL or not _LOADS.search(name):
        return Usage.OPTIONAL
    handlers = (n for n in ast.walk(callee or call) if isinstance(n, ast.ExceptHandler))
    return Usage.OPTIONAL if any(map(_swallows, handlers)) else usage


def _imported(node: ast.Import | ast.ImportFrom, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
    return [".".join(filter(None, [*parents, node.module, alias.name])) for alias in node.names]


def _words(call: ast.Call) -> Iterator[str]:
    if getattr(call.func, "attr", None) == "load_library":
        yield "'load_library"
    for argument in call.args:
        if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
            yield "'" + re.sub(r"\.(so|pyd|dll)$", "", argument.value).rpartition(".")[2]


def _firmness(parent: ast.AST, child: ast.AST) -> Usage:
    """How surely a failure in the child makes the parent fail."""
    if isinstance(parent, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ExceptHandler):
        return Usage.OPTIONAL
    if isinstance(parent, ast.Try):
        return Usage.OPTIONAL if any(map(_swallows, parent.handlers)) else Usage.IMPORT
    if isinstance(parent, ast.With):
        is_suppressed = any("suppress" in ast.dump(item) for item in parent.items)
        return Usage.OPTIONAL if is_suppressed else Usage.IMPORT
    if isinstance(parent, ast.If) and child is not parent.test:
        never = child in parent.body and re.search("TYPE_CHECKING|__main__", ast.dump(parent.test))
        return Usage.OPTIONAL if never else Usage.CONDITIONAL
    return Usage.CONDITIONAL if isinstance(parent, ast.While | ast.match_case) else Usage.IMPORT


def _swallows(handler: ast.ExceptHandler) -> bool:
    caught = {node.id for node in ast.walk(handler.type or handler) if isinstance(node, ast.Name)}
    catches = handler.type is None or bool(caught & _CATCHES_LOAD_ERRORS)
    return catches and not isinstance(handler.body[-1], ast.Raise)
