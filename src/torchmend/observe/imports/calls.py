"""Calls of the patient's own functions: guards such as is_x_available(), and set-up code."""

import ast

from torchmend.knowledge.imports import guards
from torchmend.observe.imports.module_text import parse
from torchmend.observe.imports.scan import may_fail
from torchmend.observe.imports.values import (
    END,
    UNKNOWN,
    Frame,
    Function,
    Location,
    Raised,
    Undecided,
    Value,
)

_MAX_DEPTH = 8
_MAX_LENGTH = 12_000


class Returned(Exception):
    def __init__(self, value: Value) -> None:
        self.value = value


def only_reports(callee: ast.expr) -> bool:
    """Logging does not raise, so it casts no doubt on a `try` block."""
    name = callee.attr if isinstance(callee, ast.Attribute) else getattr(callee, "id", "")
    return name in guards("reporting")


def is_worth_calling(frame: Frame, function: Function, value_needed: bool) -> bool:
    text, name = function.statement.text, function.name.lower()
    if frame.depth >= _MAX_DEPTH or len(text) > _MAX_LENGTH:
        return False
    if any(word in name for word in guards("words")):
        return True
    if function.module.top != frame.module.top:
        return False
    return value_needed or may_fail(frame.world, function)


def call_function(
    caller: Frame,
    function: Function,
    arguments: list[Value],
    keywords: dict[str, Value],
    at: Location,
) -> Value:
    world = caller.world
    if () in function.results and not arguments and not keywords:
        value, doubtful = function.results[()]
        world.doubts += doubtful
        return value
    node = _definition(function)
    doubts = world.doubts
    now = caller.now if caller.module is function.module else END
    frame = Frame(world, function.module, function.statement.offset, now)
    frame.outer, frame.depth = function.closure, caller.depth + 1
    try:
        if node is None:
            raise Undecided
        _bind(frame, node.args, arguments, keywords)
        world.execute(frame, node.body)
        value = None
    except Returned as returned:
        value = returned.value
    except Undecided:
        world.doubts += 1
        value = UNKNOWN
    except Raised as raised:
        raise raised.through(at) from None
    if not arguments and not keywords and now == END and world.fuel > 0:
        function.results[()] = value, world.doubts != doubts
    return value


def _definition(function: Function) -> ast.FunctionDef | None:
    """None if calling it does not simply run its body."""
    if function.node is None:
        body = parse(function.statement.text)
        if not body or not isinstance(body[0], ast.FunctionDef):
            return None
        function.node = body[0]
    if function.is_plain is None:
        function.is_plain = _is_plain(function.node, function.statement.text)
    return function.node if function.is_plain else None


def _is_plain(node: ast.FunctionDef, text: str) -> bool:
    if "yield" in text or (not text and _is_generator(node)):
        return False
    decorators = (ast.unparse(each).partition("(")[0] for each in node.decorator_list)
    return all(name.endswith(guards("decorators")) for name in decorators)


def _is_generator(node: ast.FunctionDef) -> bool:
    return any(isinstance(part, ast.Yield | ast.YieldFrom) for part in ast.walk(node))


def _bind(
    frame: Frame, parameters: ast.arguments, arguments: list[Value], keywords: dict[str, Value]
) -> None:
    positional = [each.arg for each in (*parameters.posonlyargs, *parameters.args)]
    named = [each.arg for each in parameters.kwonlyargs]
    gathering = [each.arg for each in (parameters.vararg, parameters.kwarg) if each]
    frame.names.update(dict.fromkeys([*positional, *named, *gathering], UNKNOWN))
    outside = Frame(frame.world, frame.module, frame.offset, frame.offset, outer=frame.outer)
    defaults = [
        *zip(reversed(positional), reversed(parameters.defaults), strict=False),
        *zip(named, parameters.kw_defaults, strict=True),
    ]
    for name, default in defaults:
        if isinstance(default, ast.Constant | ast.Name) and name not in keywords:
            frame.names[name] = frame.world.evaluate(outside, default)
    frame.names.update(zip(positional, arguments, strict=False))
    frame.names.update((name, keywords[name]) for name in (*positional, *named) if name in keywords)
