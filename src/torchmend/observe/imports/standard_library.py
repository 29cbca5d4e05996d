"""The parts of the standard library and of `packaging` that guards are made of."""

from __future__ import annotations

import builtins
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from torchmend.knowledge.imports import suppliers_of
from torchmend.model.versions import normalize_name, numbers, satisfies
from torchmend.observe.imports import data
from torchmend.observe.imports.values import (
    ABSENT,
    MAYBE,
    MISSING_MODULE,
    OBJECT,
    UNKNOWN,
    Class,
    Fault,
    Later,
    Library,
    Location,
    Module,
    Partial,
    Value,
    forced,
    installed_text,
    is_data,
    truth,
)

if TYPE_CHECKING:
    from torchmend.observe.imports.simulation import World

_NOT_FOUND = ("PackageNotFoundError", *MISSING_MODULE)
_PLATFORMS = {
    "sys.platform": {"windows": "win32", "linux": "linux", "macos": "darwin"},
    "os.name": {"windows": "nt", "linux": "posix", "macos": "posix"},
    "platform.system": {"windows": "Windows", "linux": "Linux", "macos": "Darwin"},
}
_OPERATOR_NAMES = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_CONVERSIONS: dict[str, Callable[..., Value]] = {
    function.__name__: function for function in (int, float, tuple, list, set, len, min, max)
}
_TYPES = {kind.__name__: kind for kind in (str, int, bool, tuple, list, dict)}
# Every machine has some of these; all other variables are switches that we take to be unset.
_USUALLY_SET = re.compile(r"PATH|HOME|DIR|CUDA|ROCM|USER|TEMP|TMP|LANG|APPDATA|RANK|^CC$|^CXX$")


class _PythonVersion(NamedTuple):
    major: int
    minor: int
    micro: int


def builtin(name: str) -> Value:
    found = getattr(builtins, name, None)
    if isinstance(found, type) and issubclass(found, BaseException):
        return Class(tuple(base.__name__ for base in found.__mro__[:-1]))
    return UNKNOWN if found is None else Library(name)


def override(world: World, module: Module, name: str) -> Value:
    """Our model of a third-party name, or None."""
    full = f"{module.name}.{name}"
    if full in world.aliases and module.path:
        return _named(world, world.aliases[full])
    if full == "torch.__version__" and world.site.torch:
        return installed_text(world.site.torch.version, "torch", as_version=True)
    return _package_version(world, module, name)


def _package_version(world: World, module: Module, name: str) -> Value:
    if name != "__version__" or "." in module.name:
        return None

    def compute() -> Value:
        written = world.names.value(module, name)
        owner = _distribution_of(world, module.name)
        if isinstance(written, str):
            return installed_text(written, owner) if owner else written
        known = owner and written is not ABSENT
        return installed_text(world.site.installed[owner].version, owner) if known else UNKNOWN

    return Later(compute)


def _distribution_of(world: World, module: str) -> str:
    names = (normalize_name(module), *suppliers_of(module))
    return next((name for name in names if _is_installed(world, name)), "")


def _is_installed(world: World, name: str) -> bool:
    return name in world.site.installed and name not in world.hidden


def attribute(world: World, owner: Library, name: str) -> Value:
    return _named(world, f"{owner.name}.{name}")


def _named(world: World, name: str) -> Value:
    if name == "typing.TYPE_CHECKING":
        return False
    if name in ("sys.platform", "os.name"):
        return _PLATFORMS[name][world.site.platform]
    if name == "sys.version_info":
        python = numbers(world.site.interpreter.version)
        # Where the patch level is unknown, a late one is the likeliest.
        return _PythonVersion(*(*python, 99)[:3]) if len(python) > 1 else UNKNOWN
    if name == "importlib.metadata.PackageNotFoundError":
        return Class(_NOT_FOUND)
    return Library(name)


def is_modelled(name: str) -> bool:
    return (
        name in _MODELS or name in _CONVERSIONS or name.removeprefix("operator.") in _OPERATOR_NAMES
    )


def call(
    world: World, name: str, arguments: list[Value], keywords: dict[str, Value], at: Location
) -> Value:
    result = UNKNOWN
    if name in _MODELS and keywords.keys() <= {"default", "package", "hint"}:
        result = _MODELS[name](world, at, *arguments, *keywords.values())
    elif name in _CONVERSIONS and not keywords:
        result = data.apply(_CONVERSIONS[name], *arguments)
    elif name.removeprefix("operator.") in _OPERATOR_NAMES and len(arguments) == 2:
        result = data.compare(world, _OPERATOR_NAMES[name[-2:]], *arguments)
    world.doubts += result is UNKNOWN
    return result


def _find_spec(world: World, at: Location, name: Value = UNKNOWN, *rest: Value) -> Value:
    if not isinstance(name, str) or not name or name.startswith("."):
        return UNKNOWN
    parent, dot, _ = name.rpartition(".")
    if name.partition(".")[0] in world.finder.standard:
        return UNKNOWN
    if dot and not isinstance(world.import_module(parent, at), Module):
        return UNKNOWN
    if world.find(name):
        return OBJECT
    return None if world.finder.sees_everything else UNKNOWN


def _import_module(
    world: World, at: Location, name: Value = UNKNOWN, package: Value = None, *rest: Value
) -> Value:
    if isinstance(name, str) and name.startswith(".") and isinstance(package, str):
        name = Module(package, folders=("",)).absolute(name)
    if not isinstance(name, str) or not re.fullmatch(r"\w+(\.\w+)*", name):
        return UNKNOWN
    return world.import_module(name, at)


def _dunder_import(world: World, at: Location, name: Value = UNKNOWN, *rest: Value) -> Value:
    module = UNKNOWN if rest else _import_module(world, at, name)
    return world.find(module.top) if isinstance(module, Module) else UNKNOWN


def _version(world: World, at: Location, name: Value = UNKNOWN, *rest: Value) -> Value:
    if not isinstance(name, str):
        return UNKNOWN
    name = normalize_name(name)
    if _is_installed(world, name):
        return installed_text(world.site.installed[name].version, name)
    return world.fail(_NOT_FOUND, None, at)


def _metadata(world: World, at: Location, *arguments: Value) -> Value:
    return UNKNOWN if _version(world, at, *arguments) is UNKNOWN else OBJECT


def _packages_distributions(world: World, at: Location, *rest: Value) -> Value:
    """Right for the usual case, a module named like its distribution; the rest stay unknown."""
    installed = (name for name in world.site.installed if name not in world.hidden)
    return Partial({name.replace("-", "_"): [name] for name in installed})


def _require_version(world: World, at: Location, line: Value = UNKNOWN, *rest: Value) -> Value:
    """The check that transformers makes of its dependencies on each import."""
    parts = re.fullmatch(r"([\w.-]+)([!=<>][\w.,!=<>]+)?", line) if isinstance(line, str) else None
    if not parts or parts[1] == "python":
        return UNKNOWN
    name, wanted = normalize_name(parts[1]), parts[2] or ""
    if _is_installed(world, name):
        found = world.site.installed[name].version
        # Its plain comparisons differ from a specifier's for pre-releases and local versions.
        if satisfies(found, wanted) is not False or not re.fullmatch(r"[\d.]+", found):
            return None
    fault = Fault("version", "", wanted, distribution=name)
    return world.fail(("ImportError", "Exception"), fault, at)


def _lookup(world: World, at: Location, owner: Value, name: Value) -> Value:
    if isinstance(owner, Module) and isinstance(name, str):
        return world.names.attribute(owner, name, at)
    return MAYBE


def _hasattr(world: World, at: Location, *arguments: Value) -> Value:
    found = _lookup(world, at, *arguments) if len(arguments) == 2 else MAYBE
    return UNKNOWN if found is MAYBE else found is not ABSENT


def _getattr(world: World, at: Location, *arguments: Value) -> Value:
    found = _lookup(world, at, *arguments[:2]) if len(arguments) > 1 else MAYBE
    if found is ABSENT:
        return arguments[2] if len(arguments) > 2 else UNKNOWN
    return UNKNOWN if found is MAYBE else forced(found)


def _isinstance(world: World, at: Location, *arguments: Value) -> Value:
    if len(arguments) == 2 and is_data(arguments[0]) and isinstance(arguments[1], Library):
        kind = _TYPES.get(arguments[1].name)
        return isinstance(arguments[0], kind) if kind else UNKNOWN
    return UNKNOWN


def _variable(world: World, at: Location, name: Value = UNKNOWN, *default: Value) -> Value:
    if not isinstance(name, str) or _USUALLY_SET.search(name) or name in world.variables_set:
        return UNKNOWN
    return default[0] if default else None


def _map(world: World, at: Location, *arguments: Value) -> Value:
    if len(arguments) == 2 and arguments[0] == Library("int"):
        return data.apply(lambda items: [int(item) for item in items], arguments[1])
    return UNKNOWN


def _str(world: World, at: Location, value: Value = "", *rest: Value) -> Value:
    text = UNKNOWN if rest else data.apply(str, value)
    owner = getattr(value, "distribution", None)
    return installed_text(text, owner) if owner and isinstance(text, str) else text


def _quantifier(stops_at: bool) -> Callable[..., Value]:
    def decide(world: World, at: Location, items: Value = UNKNOWN, *rest: Value) -> Value:
        answers = [truth(item) for item in items] if isinstance(items, list | tuple) else [None]
        return stops_at if stops_at in answers else UNKNOWN if None in answers else not stops_at

    return decide


def _bool(world: World, at: Location, value: Value = False, *rest: Value) -> Value:
    holds = truth(value)
    return UNKNOWN if holds is None else holds


def _findall(world: World, at: Location, *arguments: Value) -> Value:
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
    "parse_version": lambda world, at, text=UNKNOWN, *rest: data.parse_version(text),
    "platform.system": lambda world, at, *rest: _PLATFORMS["platform.system"][world.site.platform],
    "os.getenv": _variable,
    "os.environ.get": _variable,
    "re.findall": _findall,
    "hasattr": _hasattr,
    "getattr": _getattr,
    "isinstance": _isinstance,
    "map": _map,
    "str": _str,
    "bool": _bool,
    "any": _quantifier(True),
    "all": _quantifier(False),
}
