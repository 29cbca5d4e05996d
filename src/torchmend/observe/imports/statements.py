"""Runs statements on paper. A branch that cannot be decided is not run; its names turn unclear."""

import ast
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from torchmend.knowledge.imports import guards
from torchmend.model.versions import numbers
from torchmend.observe.imports.blocks import always_raises, bound_names, walk_scope
from torchmend.observe.imports.expressions import assign, evaluate, forget, run_for_effect
from torchmend.observe.imports.frames import Frame
from torchmend.observe.imports.module_text import Statement, parse, with_hollow_functions
from torchmend.observe.imports.modules import Outcome, Raised, Undecided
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

_LONG_STATEMENT = 1500
_MAX_ITERATIONS = 40
_SURE_IN_STDLIB = re.compile(r"(?:importlib|os|sys|warnings|logging|functools|operator)\b")


class Returned(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


class _Break(Exception): ...


class _Continue(Exception): ...


def run_top_level(frame: Frame, statement: Statement, outcome: Outcome) -> None:
    text = statement.text
    if len(text) > _LONG_STATEMENT:
        text = with_hollow_functions(text)
    body = parse(text)
    if body is None:
        frame.names.update(dict.fromkeys(re.findall(r"\w+", text), MAYBE))
        return
    frame.execution.note_check(None)
    try:
        run_block(frame, body)
    except (Undecided, Returned, _Break, _Continue):
        _mark_unclear(frame, body)
    except Raised as raised:
        outcome.raised = raised.through(None)
    outcome.body, outcome.check = body, frame.execution.check


def run_block(frame: Frame, body: Iterable[ast.stmt]) -> None:
    for node in body:
        frame.execution.step()
        _RUNNERS.get(type(node), _leave_undecided)(frame, node)


def _mark_unclear(frame: Frame, body: list[Any]) -> None:
    """The statements may or may not have run."""
    frame.names.update(dict.fromkeys(bound_names(body), MAYBE))
    for name, value in frame.names.items():
        if isinstance(value, list | dict | set):
            frame.names[name] = UNKNOWN


def _leave_undecided(frame: Frame, node: Any) -> None:
    """Go on after a statement that we cannot run; raises Undecided if it may have jumped."""
    _mark_unclear(frame, [node])
    loop = isinstance(node, ast.For | ast.While)
    kinds = {type(inner) for inner in walk_scope([node])}
    if ast.Return in kinds or (not loop and kinds & {ast.Break, ast.Continue}):
        raise Undecided
    frame.execution.doubt(bool(kinds & {ast.Raise, ast.Import, ast.ImportFrom, ast.Assert}))


def _import(frame: Frame, node: ast.Import) -> None:
    system, at = frame.system, frame.at(node)
    for alias in node.names:
        if not frame.is_lazy:
            module = system.import_module(alias.name, at)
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


def _delete(frame: Frame, node: ast.Delete) -> None:
    for target in node.targets:
        forget(frame, target)


def _if(frame: Frame, node: ast.If) -> None:
    frame.execution.note_check(None)
    holds = truth(evaluate(frame, node.test))
    if holds is None:
        _leave_undecided(frame, node)
        return
    outer, frame.refusal = frame.refusal, frame.execution.check
    try:
        run_block(frame, node.body if holds else node.orelse)
    finally:
        frame.refusal = outer


def _for(frame: Frame, node: ast.For) -> None:
    items = evaluate(frame, node.iter)
    if not isinstance(items, list | tuple | dict) or len(items) > _MAX_ITERATIONS:
        _leave_undecided(frame, node)
        return
    try:
        for item in items:
            assign(frame, node.target, item)
            with suppress(_Continue):
                run_block(frame, node.body)
        run_block(frame, node.orelse)
    except _Break:
        pass
    except Undecided:
        _leave_undecided(frame, node)


def _try(frame: Frame, node: ast.Try) -> None:
    execution, doubts = frame.execution, frame.execution.doubts
    # Where every handler raises again, it does not matter which one runs.
    recovers = not all(always_raises(handler.body) for handler in node.handlers)
    try:
        run_block(frame, node.body)
    except Raised as raised:
        if execution.doubts != doubts or not _handle(frame, node, raised):
            _leave_undecided(frame, node)
        if not recovers:
            raise Raised(None, raised.reason, raised.chain) from None
    except (Returned, _Break, _Continue):
        if execution.doubts != doubts and recovers:
            raise Undecided from None
        raise
    else:
        if execution.doubts != doubts and recovers:
            _leave_undecided(frame, node)
        else:
            run_block(frame, node.orelse)
    run_block(frame, node.finalbody)


def _handle(frame: Frame, node: ast.Try, raised: Raised) -> bool:
    """Run the handler or pass the exception on. False if we cannot tell which."""
    for handler in node.handlers:
        catches = _catches(evaluate(frame, handler.type), raised) if handler.type else True
        if catches is None:
            return False
        if catches:
            if handler.name:
                frame.names[handler.name] = OBJECT
            outer, frame.handling = frame.handling, raised
            try:
                run_block(frame, handler.body)
            finally:
                frame.handling = outer
            return True
    raise raised


def _catches(caught: Value, raised: Raised) -> bool | None:
    if isinstance(caught, tuple):
        answers = [_catches(one, raised) for one in caught]
        return any(answers) or (None if None in answers else False)
    if not isinstance(caught, Class) or not caught.lineage:
        return None
    if raised.classes is None:
        return caught.lineage[0] in ("Exception", "BaseException") or None
    return caught.lineage[0] in (*raised.classes, "BaseException")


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


def _with(frame: Frame, node: ast.With) -> None:
    """A context manager may swallow an exception, unless we know it."""
    for item in node.items:
        if item.optional_vars:
            forget(frame, item.optional_vars)
    managers = [ast.unparse(item.context_expr).partition("(")[0] for item in node.items]
    if all(manager.rpartition(".")[2] in guards("contexts") for manager in managers):
        run_block(frame, node.body)
        return
    with suppress(Raised):
        run_block(frame, node.body)
    _leave_undecided(frame, node)


def _function(frame: Frame, node: ast.FunctionDef) -> None:
    arguments = node.args
    for part in (*arguments.defaults, *arguments.kw_defaults):
        if part:
            run_for_effect(frame, part)
    parameters = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
    _evaluate_annotations(frame, [*(each.annotation for each in parameters), node.returns])
    statement = Statement(frame.offset, "")
    frame.names[node.name] = Function(frame.module, node.name, statement, node, frame.scopes)
    _decorate(frame, node)


def _decorate(frame: Frame, node: ast.FunctionDef | ast.ClassDef) -> None:
    for decorator in node.decorator_list:
        call = ast.copy_location(ast.Call(decorator, [ast.Constant(...)], []), decorator)
        run_for_effect(frame, call)


def _class(frame: Frame, node: ast.ClassDef) -> None:
    for part in (*node.bases, *(each.value for each in node.keywords)):
        run_for_effect(frame, part)
    run_block(frame.nested(), node.body)
    frame.names[node.name] = Class(None)
    _decorate(frame, node)


def _return(frame: Frame, node: ast.Return) -> None:
    raise Returned(resolved(evaluate(frame, node.value)) if node.value else None)


def _jump(frame: Frame, node: ast.stmt) -> None:
    raise _Break if isinstance(node, ast.Break) else _Continue


_RUNNERS: dict[type, Callable[[Frame, Any], None]] = {
    ast.Import: _import,
    ast.ImportFrom: _import_from,
    ast.Expr: lambda frame, node: run_for_effect(frame, node.value),
    ast.Assign: _assign,
    ast.AnnAssign: _annotated_assign,
    ast.AugAssign: _augmented_assign,
    ast.Delete: _delete,
    ast.If: _if,
    ast.For: _for,
    ast.Try: _try,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.With: _with,
    ast.FunctionDef: _function,
    ast.ClassDef: _class,
    ast.Return: _return,
    ast.Break: _jump,
    ast.Continue: _jump,
}
