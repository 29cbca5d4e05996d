"""Runs the roots: each followed package's import, and the entry points of its features."""

import ast
from collections.abc import Mapping

from torchmend.knowledge.imports import entries
from torchmend.model.record import record
from torchmend.observe.imports.module_text import Statement, parse
from torchmend.observe.imports.modules import Location, Module, Raised
from torchmend.observe.imports.packages import main_module
from torchmend.observe.imports.simulation import Simulation
from torchmend.observe.imports.values import Call, Function

_MAX_RETRIES = 25


@record
class Root:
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


def run_root(python: Simulation, root: Root) -> Raised | None:
    """The failure that the root is certain to end in. Call it within `analysis_limits`."""
    if not all(python.finder.find(need) and _attempt(python, need) is None for need in root.needs):
        return None
    for _ in range(_MAX_RETRIES):
        raised = _attempt(python, root.target)
        if raised is None:
            return None
        if raised.reason and not python.absence.is_patched(raised.reason, raised.chain):
            return raised
        python.ignore_failure_at(raised.chain[-1])
    return None


def _attempt(python: Simulation, target: str) -> Raised | None:
    name, _, function_name = target.partition(":")
    if python.finder.find(name) is None:
        return None
    try:
        module = python.import_module(name, None)
        if function_name and (function := function_in(module, function_name)):
            with python.execution.separately():
                try:
                    python.call(Call(function, Location(module, function.statement.offset)))
                except Raised as raised:
                    return Raised(raised.classes, raised.reason, raised.chain[1:])
    except Raised as raised:
        return raised
    return None


def function_in(module: object, dotted: str) -> Function | None:
    """A top-level function, or a method written `Class.method`."""
    owner, _, name = dotted.rpartition(".")
    if not isinstance(module, Module) or module.source is None:
        return None
    for statement in module.source.definitions(owner or name):
        for node in ast.walk(ast.Module(parse(statement.text) or [], [])):
            if isinstance(node, ast.FunctionDef) and node.name == name:
                return Function(module, name, Statement(statement.offset, ""), node)
    return None
