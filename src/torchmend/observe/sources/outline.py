"""What one source file defines, read without running it."""

import ast
import re
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import field

from torchmend.knowledge.history import ANY_KEYWORD, BASE, UNKNOWN, class_key, function_key
from torchmend.model.record import record

_TEXT = re.compile(
    r'''(""")[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""'''
    r"""|(''')[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''"""
    r"""|("[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*')|#[^\n]*""",
    re.DOTALL,
)
_FUNCTION = re.compile(r"\n( *)(?:async )?def (?!__getattr__).*(?:\n+\1[ )\]].*|\n +(?=\n))*")
_END_OF_A_HEAD = re.compile(r": *\n")
_SET_ON_SELF = re.compile(r"self\.(\w+)(?:: [^=\n]+)? = |self\.register_buffer\(\s*.(\w+)")
_GLOBAL = re.compile(r"\n +global ([\w, ]+)")
_TOP_LEVEL_WALRUS = re.compile(r"\n(?![\s#@]|def |class )[^\n:]*?\((\w+) := ")
_WRITES_GLOBALS = re.compile(r"globals\(\)(?:\[.*\] = |\.update)")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@record
class Outline:
    names: set[str] = field(default_factory=set)
    stars: list[str] = field(default_factory=list)  # as written, such as "..utils"
    exported: set[str] | None = None  # `__all__`, if it is spelt out
    not_exported: set[str] = field(default_factory=set)  # what a computed `__all__` leaves out
    members: dict[str, set[str]] = field(default_factory=dict)  # of its classes and functions
    is_dynamic: bool = False  # it may have names that no statement binds


def outline_of(source: str, is_stub: bool = False) -> Outline:
    source = "\n" + source.replace("\r\n", "\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for shorten in (_without_bodies, str):
            try:
                tree = ast.parse(shorten(source))
            except (SyntaxError, ValueError, RecursionError):
                continue
            return _Reader(source, is_stub).read(tree)
    return Outline({UNKNOWN})


def _without_bodies(source: str) -> str:
    """Parsing is the whole cost, and most of a file is docstrings and bodies of functions."""
    return _FUNCTION.sub(_head_of, _TEXT.sub(r"\1\1\2\2\3", source))


def _head_of(function: re.Match[str]) -> str:
    text = function[0]
    for end in _END_OF_A_HEAD.finditer(text):
        if text.count("(", 0, end.start()) == text.count(")", 0, end.start()):
            attributes = {a or b for a, b in _SET_ON_SELF.findall(text)} if function[1] else ()
            return text[: end.start()] + ":" + "".join(f"self.{a}=" for a in attributes) + "0"
    return text


class _Reader:
    def __init__(self, source: str, is_stub: bool) -> None:
        self.is_stub = is_stub
        self.names = {name for line in _GLOBAL.findall(source) for name in re.findall(r"\w+", line)}
        self.names.update(_TOP_LEVEL_WALRUS.findall(source))
        self.stars: list[str] = []
        self.members: dict[str, set[str]] = {}
        self.is_dynamic = is_stub or bool(_WRITES_GLOBALS.search(source))
        self.for_checkers: list[ast.stmt] = []
        self.tables: dict[str, set[str]] = defaultdict(set)  # the names that a variable holds
        self.exports: list[ast.expr] = []  # all that goes into `__all__`
        self.serving: list[ast.AST] = []  # code that answers for names that nothing binds
        self.borrowed: set[str] = set()  # modules, and names of the standard library
        self.renamed: dict[str, str] = {}

    def read(self, tree: ast.Module) -> Outline:
        self._block(tree.body)
        # Only a lazy module has at run time what it shows to type checkers.
        is_dynamic = self.is_dynamic or bool(self.serving) or "__getattr__" in self.names
        if is_dynamic:
            self._block(list(self.for_checkers))
            self.names |= self._held_by(self.serving) | self.tables["__getattr__"]
        listed = {text for part in self.exports for text in _identifiers(part)}
        parts = [node for part in self.exports for node in ast.walk(part)]
        spelt_out = all(
            isinstance(node, ast.List | ast.Tuple | ast.Constant | ast.Load) for node in parts
        )
        return Outline(
            self.names | listed,
            self.stars,
            listed if parts and spelt_out else None,
            self.borrowed - listed if parts else set(),
            self.members,
            is_dynamic,
        )

    def _block(self, body: Iterable[ast.stmt]) -> None:
        for node in body:
            match node:
                case ast.Import():
                    self.borrowed |= self._bind_imports(node.names)
                case ast.ImportFrom(names=[ast.alias(name="*")]):
                    self.stars.append("." * node.level + (node.module or ""))
                case ast.ImportFrom(level=0) if node.module in sys.stdlib_module_names:
                    self.borrowed |= self._bind_imports(node.names)
                case ast.ImportFrom():
                    self._bind_imports(node.names)
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self._function(node)
                case ast.ClassDef():
                    self._class(node)
                case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                    self._assignment(node)
                case ast.Expr(
                    ast.Call(ast.Attribute(target, "append" | "extend" | "update"), args)
                ):
                    self._store(_root(target), args)
                case ast.For(body=[ast.Assign([ast.Subscript(ast.Call(ast.Name(scope)))]), *_]):
                    if scope in ("globals", "locals", "vars"):
                        self.names |= self._held_by([node.iter])
                    self._block(node.body)
                case ast.Delete():
                    self.names -= {t.id for t in node.targets if isinstance(t, ast.Name)}
                case ast.If(ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                    self.for_checkers += node.body
                    self._block(node.orelse)
                case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()])):
                    self._block(node.orelse)
                case _ if type(node).__name__ == "TypeAlias":  # Python 3.10 lacks the class
                    self.names.add(vars(node)["name"].id)
                case _:
                    self._block(_nested(node))

    def _bind_imports(self, aliases: list[ast.alias]) -> set[str]:
        self.renamed |= {alias.asname: alias.name for alias in aliases if alias.asname}
        kept = (alias for alias in aliases if not self.is_stub or alias.asname == alias.name)
        bound = {alias.asname or alias.name.partition(".")[0] for alias in kept}
        self.names |= bound
        return bound

    def _assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
        for target in _targets(node):
            if node.value or self.is_stub or self.is_dynamic:
                self.names.update(_bound(target))
            if node.value and isinstance(target, ast.Subscript):
                if ast.unparse(target) == "sys.modules[__name__]":
                    self.serving.append(node.value)
                self._store(_root(target), [target.slice, node.value])
            elif node.value:
                for name in _bound(target):
                    self._store(name, [node.value], anew=not isinstance(node, ast.AugAssign))

    def _store(self, variable: str, values: list[ast.expr], anew: bool = False) -> None:
        held = self._held_by(values)
        self.tables[variable] = held if anew else self.tables[variable] | held
        if variable == "__all__":
            self.exports += values

    def _function(self, node: _Function) -> None:
        self.names.add(node.name)
        if node.name == "__getattr__":
            self.serving += _answering(node.body)
        else:
            self._add(function_key(node.name), _keywords(node))

    def _class(self, node: ast.ClassDef) -> None:
        self.names.add(node.name)
        bases = {BASE + self.renamed.get(name, name) for name in map(_last, node.bases) if name}
        members, fields = set(bases), set()
        for item in _flattened(node.body):
            if isinstance(item, _Function):
                members.add(item.name)
                members.update(_set_on_self(item))
                self._add(function_key(f"{node.name}.{item.name}"), _keywords(item))
            elif isinstance(item, ast.ClassDef):
                members.add(item.name)
            elif isinstance(item, ast.Assign | ast.AnnAssign):
                bound = {name for target in _targets(item) for name in _bound(target)}
                members |= bound
                fields |= bound if isinstance(item, ast.AnnAssign) else set()
        if "__init__" not in members and "dataclass" in map(_last, node.decorator_list):
            self._add(function_key(f"{node.name}.__init__"), fields | bases)
        self.members.setdefault(class_key(node.name), set()).update(members)

    def _add(self, key: str, keywords: set[str]) -> None:
        if keywords:
            self.members.setdefault(key, set()).update(keywords)

    def _held_by(self, nodes: Iterable[ast.AST]) -> set[str]:
        """The names that this code spells out as strings, itself or in the variables it uses."""
        found: set[str] = set()
        for part in (part for node in nodes for part in ast.walk(node)):
            if isinstance(part, ast.Name):
                found |= self.tables.get(part.id, set())
            elif isinstance(part, ast.Constant):
                found.update(_identifiers(part))
        return found


def _answering(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """The code of a `__getattr__`, less the branches that only explain why a name is gone."""
    for node in body:
        if isinstance(node, ast.If):
            answers = any(isinstance(line, ast.Return) for line in _flattened(node.body))
            if answers or _is_negative(node.test):
                yield node.test
            yield from _answering(node.orelse)
        elif not isinstance(node, ast.Raise):
            yield node


def _is_negative(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.NotIn | ast.NotEq)


def _keywords(node: _Function) -> set[str]:
    found = {argument.arg for argument in node.args.args + node.args.kwonlyargs} - {"self", "cls"}
    for decorator in node.decorator_list:
        # Such a decorator takes a former keyword and passes it on under its new name.
        if isinstance(decorator, ast.Call) and re.search("kwarg|arg|param", _last(decorator)):
            found.update(_identifiers(decorator))
    return found | {ANY_KEYWORD} if node.args.kwarg else found


def _set_on_self(function: _Function) -> Iterator[str]:
    for node in _flattened(function.body):
        for target in _targets(node) if isinstance(node, ast.Assign | ast.AnnAssign) else ():
            if isinstance(target, ast.Attribute) and _last(target.value) == "self":
                yield target.attr


def _nested(node: ast.stmt) -> list[ast.stmt]:
    handlers = (line for handler in getattr(node, "handlers", ()) for line in handler.body)
    blocks = (getattr(node, part, ()) for part in ("body", "orelse", "finalbody"))
    return [*handlers, *(line for block in blocks for line in block)]


def _flattened(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        if isinstance(node, ast.If | ast.Try | ast.With):
            yield from _flattened(_nested(node))


def _targets(node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target]


def _bound(target: ast.expr) -> list[str]:
    if isinstance(target, ast.Tuple | ast.List):
        return [name for part in target.elts for name in _bound(part)]
    return [target.id] if isinstance(target, ast.Name) else []


def _identifiers(node: ast.AST) -> Iterator[str]:
    texts = (part.value for part in ast.walk(node) if isinstance(part, ast.Constant))
    return (text for text in texts if isinstance(text, str) and text.isidentifier())


def _root(node: ast.expr) -> str:
    return _root(node.value) if isinstance(node, ast.Subscript) else getattr(node, "id", "")


def _last(node: ast.expr) -> str:
    """The last name of `a.b`, `a.b[T]` or `a.b(...)`."""
    if isinstance(node, ast.Call | ast.Subscript):
        return _last(node.func if isinstance(node, ast.Call) else node.value)
    return getattr(node, "attr", None) or getattr(node, "id", "")
