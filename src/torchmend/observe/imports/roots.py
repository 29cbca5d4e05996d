"""Runs the roots: each followed package's import, and the entry points of its features."""

import ast
import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from torchmend.knowledge.imports import entries
from torchmend.observe.imports.module_text import Statement, parse
from torchmend.observe.imports.packages import main_module
from torchmend.observe.imports.simulation import World
from torchmend.observe.imports.values import Function, Location, Module, Raised

_MAX_RETRIES = 25
_RECURSION_LIMIT = 3000


class Root(NamedTuple):
    package: str
    feature: str
    target: str
    needs: tuple[str, ...] = ()


def modules_of(packages: Mapping[str, tuple[str, ...]]) -> set[str]:
    return {module for modules in packages.values() for module in modules}


def roots_of(packages: Mapping[str, tuple[str, ...]]) -> list[Root]:
    roots = []
    for package, modules in packages.items():
        if main := main_module(package, modules):
            roots.append(Root(package, f"import {main}", main))
        for entry in entries():
            if entry.package in (package, main):
                roots += [Root(package, entry.feature, each, entry.needs) for each in entry.targets]
    return roots


def run_root(world: World, root: Root) -> Raised | None:
    """The failure that the root is certain to end in. Call it with `room_to_work`."""
    if not all(world.find(need) and _attempt(world, need) is None for need in root.needs):
        return None
    for _ in range(_MAX_RETRIES):
        raised = _attempt(world, root.target)
        if raised is None:
            return None
        if raised.fault and not world.absence.is_patched(raised.fault, raised.chain):
            return raised
        world.forgive(raised.chain[-1])
    return None


def _attempt(world: World, target: str) -> Raised | None:
    name, _, function_name = target.partition(":")
    if world.find(name) is None:
        return None
    try:
        module = world.import_module(name, None)
        if function_name and (function := _function(module, function_name)):
            with world.aside():
                try:
                    world.call(function, [], Location(module, function.statement.offset))
                except Raised as raised:
                    return Raised(raised.classes, raised.fault, raised.chain[1:])
    except Raised as raised:
        return raised
    return None


def _function(module: object, dotted: str) -> Function | None:
    """A top-level function, or a method written `Class.method`."""
    owner, _, name = dotted.rpartition(".")
    if not isinstance(module, Module) or module.source is None:
        return None
    for statement in module.source.definitions(owner or name):
        for node in ast.walk(ast.Module(parse(statement.text) or [], [])):
            if isinstance(node, ast.FunctionDef) and node.name == name:
                return Function(module, name, Statement(statement.offset, ""), node)
    return None


@contextmanager
def room_to_work() -> Iterator[None]:
    """Each import in a chain costs us several frames, and nothing that we make is garbage."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    gc.disable()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()
