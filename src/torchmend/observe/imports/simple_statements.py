"""Runs the statements that hold no block that runs with them."""

import ast
import re
from collections.abc import Callable, Iterable
from typing import Any

from torchmend.model.versions import numbers
from torchmend.observe.imports.expressions import assign, evaluate, forget, run_for_effect
from torchmend.observe.imports.frames import Frame
from torchmend.observe.imports.module_text import Statement
from torchmend.observe.imports.modules import Raised, Undecided
from torchmend.observe.imports.paths import add_to_path
from torchmend.observe.imports.values import (
    MAYBE,
    OBJECT,
    UNKNOWN,
    Class,
    Function,
    StandardName,
    Value,
    resolved,
    truth,
)

_SURE_IN_STDLIB = re.compile(r"(?:importlib|os|sys|warnings|logging|functools|operator)\b")


class Returned(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


def _import(frame: Frame, node: ast.Import) -> None:
    system, at = frame.system, frame.at(node)
    for alias in node.names:
        if not frame.is_lazy:
            module = system.import_module(alias.name, at)
            if system.finder.has_programs:
                system.import_module(alias.name.partition(".")[0], at)
            frame.execution.doubt(
                isinstance(module, StandardName) and not _SURE_IN_STDLIB.match(alias.name)
            )
        bound = alias.name if alias.asname else alias.name.partition(".")[0]
        frame.names[alias.asname or bound] = system.names.imported(bound, None, at)


def _import_from(frame: Frame, node: ast.ImportFrom) -> None:
    system, at, lazy = frame.system, frame.at(node), frame.is_lazy
    origin = frame.module.absolute("." * node.level + (node.module or ""))
    module = None if lazy else system.import_module(origin, at)
    for alias in node.names:
        if alias.name != "*":
            if not lazy and not (
                isinstance(module, StandardName) and _SURE_IN_STDLIB.match(origin)
            ):
                system.import_name(module, alias.name, at)
            bound = system.names.imported(origin, alias.name, at, lazy)
            frame.names[alias.asname or alias.name] = bound


def _assign(frame: Frame, node: ast.Assign) -> None:
    value = evaluate(frame, node.value)
    for target in node.targets:
        assign(frame, target, value)
        _assign_to_path(frame, target, node)


def _annotated_assign(frame: Frame, node: ast.AnnAssign) -> None:
    if node.value:
        assign(frame, node.target, evaluate(frame, node.value))
    elif isinstance(node.target, ast.Name):
        frame.names.setdefault(node.target.id, MAYBE)
    if not frame.depth:
        _evaluate_annotations(frame, [node.annotation])


def _evaluate_annotations(frame: Frame, annotations: Iterable[ast.expr | None]) -> None:
    source = frame.module.source
    postponed = source is None or source.postpones_annotations
    if not postponed and (3,) < numbers(frame.system.finder.site.interpreter.version) < (3, 14):
        for annotation in filter(None, annotations):
            run_for_effect(frame, annotation)


def _augmented_assign(frame: Frame, node: ast.AugAssign) -> None:
    run_for_effect(frame, node.value)
    forget(frame, node.target)
    _assign_to_path(frame, node.target, node)


def _assign_to_path(frame: Frame, target: ast.expr, node: ast.Assign | ast.AugAssign) -> None:
    """`sys.path = [folder] + sys.path`, and its like."""
    whole = target.value if isinstance(target, ast.Subscript) else target
    if frame.module.program and getattr(whole, "attr", "") == "path":
        lists = [part.elts for part in ast.walk(node.value) if isinstance(part, ast.List)]
        first = isinstance(node, ast.Assign) and not ast.unparse(node.value).startswith("sys.")
        listed = [evaluate(frame, item) for items in lists for item in items]
        for folder in (listed or [UNKNOWN]) if ast.unparse(whole) == "sys.path" else ():
            add_to_path(frame.system, frame.at(node), folder, first)


def _delete(frame: Frame, node: ast.Delete) -> None:
    for target in node.targets:
        forget(frame, target)


def _raise(frame: Frame, node: ast.Raise) -> None:
    handling = frame.handling
    named = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
    kind = evaluate(frame, named) if named else OBJECT
    classes = kind.lineage if isinstance(kind, Class) else None
    if handling and handling.reason:
        # The new message only rewords the failure that was caught.
        raise Raised(
            handling.classes if kind is OBJECT else classes, handling.reason, handling.chain
        )
    frame.execution.throw(classes, frame.refusal, frame.at(node))
    raise Undecided


def _assert(frame: Frame, node: ast.Assert) -> None:
    frame.execution.note_check(None)
    holds = truth(evaluate(frame, node.test))
    if holds is False:
        refusal = frame.execution.check
        frame.execution.throw(("AssertionError", "Exception"), refusal, frame.at(node))
    frame.execution.doubt(not holds)


def _function(frame: Frame, node: ast.FunctionDef) -> None:
    arguments = node.args
    for part in (*arguments.defaults, *arguments.kw_defaults):
        if part:
            run_for_effect(frame, part)
    parameters = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
    _evaluate_annotations(frame, [*(each.annotation for each in parameters), node.returns])
    statement = Statement(frame.offset, "")
    frame.names[node.name] = Function(frame.module, node.name, statement, node, frame.scopes)
    decorate(frame, node)


def decorate(frame: Frame, node: ast.FunctionDef | ast.ClassDef) -> None:
    for decorator in node.decorator_list:
        call = ast.copy_location(ast.Call(decorator, [ast.Constant(...)], []), decorator)
        run_for_effect(frame, call)


def _return(frame: Frame, node: ast.Return) -> None:
    raise Returned(resolved(evaluate(frame, node.value)) if node.value else None)


RUNNERS: dict[type, Callable[[Frame, Any], None]] = {
    ast.Import: _import,
    ast.ImportFrom: _import_from,
    ast.Expr: lambda frame, node: run_for_effect(frame, node.value),
    ast.Assign: _assign,
    ast.AnnAssign: _annotated_assign,
    ast.AugAssign: _augmented_assign,
    ast.Delete: _delete,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.FunctionDef: _function,
    ast.Return: _return,
}
