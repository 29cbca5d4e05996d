"""The parts of the standard library and of `packaging` that guards are made of."""

import re
from collections.abc import Callable
from contextlib import suppress

from torchmend.model.versions import normalize_name, satisfies
from torchmend.observe.imports import data, paths
from torchmend.observe.imports.constants import NOT_FOUND
from torchmend.observe.imports.frames import ImportSystem
from torchmend.observe.imports.modules import Location, Module, Note, Reason
from torchmend.observe.imports.values import (
    ABSENT,
    MAYBE,
    OBJECT,
    UNKNOWN,
    StandardName,
    Value,
    is_data,
    resolved,
    truth,
)

_SYSTEM_NAMES = {"windows": "Windows", "linux": "Linux", "macos": "Darwin"}
_OPERATOR_NAMES = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_CONVERSIONS: dict[str, Callable[..., Value]] = {
    function.__name__: function for function in (float, tuple, list, set, len, min, max)
}
_TYPES = {kind.__name__: kind for kind in (str, int, bool, tuple, list, dict)}
# Every machine has some of these; all other variables are switches that we take to be unset.
_USUALLY_SET = re.compile(r"PATH|HOME|DIR|CUDA|ROCM|USER|TEMP|TMP|LANG|APPDATA|RANK|^CC$|^CXX$")


def is_modelled(name: str, module: Module) -> bool:
    known = name in _MODELS or name in _CONVERSIONS or (module.program and name in paths.MODELS)
    return bool(known) or name.removeprefix("operator.") in _OPERATOR_NAMES


def call(
    system: ImportSystem,
    name: str,
    arguments: list[Value],
    keywords: dict[str, Value],
    at: Location,
) -> Value:
    result = UNKNOWN
    if name in _MODELS and keywords.keys() <= {"default", "package", "hint"}:
        result = _MODELS[name](system, at, *arguments, *keywords.values())
    elif name in paths.MODELS and keywords.keys() <= {"recursive", "submodule_search_locations"}:
        with suppress(TypeError):  # a call with arguments that the real function refuses too
            result = paths.MODELS[name](system, at, *arguments)
    elif name in _CONVERSIONS and not keywords:
        result = data.apply(_CONVERSIONS[name], *arguments)
    elif name.removeprefix("operator.") in _OPERATOR_NAMES and len(arguments) == 2:
        result = data.compare(system.execution, _OPERATOR_NAMES[name[-2:]], *arguments)
    system.execution.doubt(result is UNKNOWN)
    return result


def _find_spec(system: ImportSystem, at: Location, name: Value = UNKNOWN, *rest: Value) -> Value:
    if not isinstance(name, str) or not name or name.startswith("."):
        return UNKNOWN
    parent, dot, _ = name.rpartition(".")
    if name.partition(".")[0] in system.finder.standard:
        return UNKNOWN
    if dot and not isinstance(system.import_module(parent, at), Module):
        return UNKNOWN
    if system.finder.find(name):
        return OBJECT
    system.execution.note_check(None if dot else Reason("package", name))
    return None if system.finder.sees_everything else UNKNOWN


def _import_module(
    system: ImportSystem, at: Location, name: Value = UNKNOWN, package: Value = None, *rest: Value
) -> Value:
    if isinstance(name, str) and name.startswith(".") and isinstance(package, str):
        name = Module(package, folders=("",)).absolute(name)
    # A plug-in's name is its folder's, or even its whole path.
    valid = r"[^.]+(\.[^.]+)*" if at.module.program else r"\w+(\.\w+)*"
    if not isinstance(name, str) or not re.fullmatch(valid, name):
        if at.module.program:
            system.execution.note(Note("untracked", at))
        return UNKNOWN
    return system.import_module(name, at)


def _dunder_import(
    system: ImportSystem, at: Location, name: Value = UNKNOWN, *rest: Value
) -> Value:
    if rest and at.module.program:
        system.execution.note(Note("untracked", at))
    module = UNKNOWN if rest else _import_module(system, at, name)
    return system.finder.find(module.top) if isinstance(module, Module) else UNKNOWN


def _version(system: ImportSystem, at: Location, name: Value = UNKNOWN, *rest: Value) -> Value:
    if not isinstance(name, str):
        return UNKNOWN
    name = normalize_name(name)
    if name in system.finder.installed:
        return data.installed_text(system.finder.site.installed[name].version, name)
    reason = Reason("version", "", distribution=name) if at.module.program else None
    return system.execution.throw(NOT_FOUND, reason, at)


def _metadata(system: ImportSystem, at: Location, *arguments: Value) -> Value:
    return UNKNOWN if _version(system, at, *arguments) is UNKNOWN else OBJECT


def _packages_distributions(system: ImportSystem, at: Location, *rest: Value) -> Value:
    """Right for the usual case, a module named like its distribution; the rest stay unknown."""
    return data.PartialDict({name.replace("-", "_"): [name] for name in system.finder.installed})


def _require_version(
    system: ImportSystem, at: Location, line: Value = UNKNOWN, *rest: Value
) -> Value:
    """The check that transformers makes of its dependencies on each import."""
    parts = re.fullmatch(r"([\w.-]+)([!=<>][\w.,!=<>]+)?", line) if isinstance(line, str) else None
    if not parts or parts[1] == "python":
        return UNKNOWN
    name, wanted = normalize_name(parts[1]), parts[2] or ""
    if name in system.finder.installed:
        found = system.finder.site.installed[name].version
        # Its plain comparisons differ from a specifier's for pre-releases and local versions.
        if satisfies(found, wanted) is not False or not re.fullmatch(r"[\d.]+", found):
            return None
    reason = Reason("version", "", wanted, distribution=name)
    return system.execution.fail(reason, at)


def _lookup(system: ImportSystem, at: Location, owner: Value, name: Value) -> Value:
    if isinstance(owner, Module) and isinstance(name, str):
        return system.names.attribute(owner, name, at)
    return MAYBE


def _hasattr(system: ImportSystem, at: Location, *arguments: Value) -> Value:
    found = _lookup(system, at, *arguments) if len(arguments) == 2 else MAYBE
    return UNKNOWN if found is MAYBE else found is not ABSENT


def _getattr(system: ImportSystem, at: Location, *arguments: Value) -> Value:
    found = _lookup(system, at, *arguments[:2]) if len(arguments) > 1 else MAYBE
    if found is ABSENT:
        return arguments[2] if len(arguments) > 2 else UNKNOWN
    return UNKNOWN if found is MAYBE else resolved(found)


def _isinstance(system: ImportSystem, at: Location, *arguments: Value) -> Value:
    if len(arguments) == 2 and is_data(arguments[0]) and isinstance(arguments[1], StandardName):
        kind = _TYPES.get(arguments[1].name)
        return isinstance(arguments[0], kind) if kind else UNKNOWN
    return UNKNOWN


def _variable(system: ImportSystem, at: Location, name: Value = UNKNOWN, *default: Value) -> Value:
    if not isinstance(name, str) or _USUALLY_SET.search(name) or system.names.may_be_set(name):
        return UNKNOWN
    return default[0] if default else None


def _map(system: ImportSystem, at: Location, *arguments: Value) -> Value:
    if len(arguments) == 2 and arguments[0] == StandardName("int"):
        numbers = data.apply(lambda items: [data.integer(item) for item in items], arguments[1])
        return numbers if is_data(numbers) else UNKNOWN
    return UNKNOWN


def _str(system: ImportSystem, at: Location, value: Value = "", *rest: Value) -> Value:
    text = UNKNOWN if rest else data.apply(str, value)
    owner = getattr(value, "distribution", None)
    return data.installed_text(text, owner) if owner and isinstance(text, str) else text


def _quantifier(stops_at: bool) -> Callable[..., Value]:
    def decide(system: ImportSystem, at: Location, items: Value = UNKNOWN, *rest: Value) -> Value:
        answers = [truth(item) for item in items] if isinstance(items, list | tuple) else [None]
        return stops_at if stops_at in answers else UNKNOWN if None in answers else not stops_at

    return decide


def _bool(system: ImportSystem, at: Location, value: Value = False, *rest: Value) -> Value:
    holds = truth(value)
    return UNKNOWN if holds is None else holds


def _findall(system: ImportSystem, at: Location, *arguments: Value) -> Value:
    """Only the pattern that pulls numbers out of a version: a patient's own might never end."""
    if len(arguments) == 2 and arguments[0] in (r"\d+", "[0-9]+"):
        return data.apply(re.findall, *arguments)
    return UNKNOWN


_MODELS: dict[str, Callable[..., Value]] = {
    "importlib.util.find_spec": _find_spec,
    "pkgutil.find_loader": _find_spec,
    "importlib.import_module": _import_module,
    "__import__": _dunder_import,
    "importlib.metadata.version": _version,
    "importlib.metadata.metadata": _metadata,
    "importlib.metadata.distribution": _metadata,
    "importlib.metadata.packages_distributions": _packages_distributions,
    "require_version": _require_version,
    "parse_version": lambda system, at, text=UNKNOWN, *rest: data.parse_version(text),
    "platform.system": lambda system, *rest: _SYSTEM_NAMES[system.finder.site.platform],
    "os.getenv": _variable,
    "os.environ.get": _variable,
    "re.findall": _findall,
    "hasattr": _hasattr,
    "getattr": _getattr,
    "isinstance": _isinstance,
    "map": _map,
    "int": lambda system, at, text=0, *rest: UNKNOWN if rest else data.integer(text),
    "str": _str,
    "bool": _bool,
    "any": _quantifier(True),
    "all": _quantifier(False),
}
