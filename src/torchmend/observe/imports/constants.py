"""The values of built-in and standard names in the examined Python."""

import builtins
import os

from torchmend.model.versions import numbers
from torchmend.observe.imports.modules import MISSING_MODULE
from torchmend.observe.imports.values import UNKNOWN, Class, StandardName, Value
from torchmend.observe.site import Site

NOT_FOUND = ("PackageNotFoundError", *MISSING_MODULE)
_PATH_WORDS = {"os.sep": os.sep, "os.path.sep": os.sep, "os.pardir": "..", "os.path.pardir": ".."}
_PLATFORMS = {
    "sys.platform": {"windows": "win32", "linux": "linux", "macos": "darwin"},
    "os.name": {"windows": "nt", "linux": "posix", "macos": "posix"},
}


def builtin(name: str) -> Value:
    found = getattr(builtins, name, None)
    if isinstance(found, type) and issubclass(found, BaseException):
        return Class(tuple(base.__name__ for base in found.__mro__[:-1]))
    return UNKNOWN if found is None else StandardName(name)


def standard_value(site: Site, name: str) -> Value:
    if name == "typing.TYPE_CHECKING":
        return False
    if name in _PATH_WORDS:
        return _PATH_WORDS[name]
    if name in _PLATFORMS:
        return _PLATFORMS[name][site.platform]
    if name == "sys.version_info":
        python = numbers(site.interpreter.version)
        # Where the patch level is unknown, a late one is the likeliest.
        return (*python, 99)[:3] if len(python) > 1 else UNKNOWN
    if name == "importlib.metadata.PackageNotFoundError":
        return Class(NOT_FOUND)
    return StandardName(name)
