"""Finds why a PyTorch + Triton + CUDA stack does not fit together, and mends it.

The names in `__all__` are the public interface; every submodule is private. None of the functions
prompts or prints.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from torchmend.model.about import __version__ as __version__

if TYPE_CHECKING:
    from torchmend.commands.api.cache import clear_caches_if_changed as clear_caches_if_changed
    from torchmend.commands.api.check import check as check
    from torchmend.commands.api.explain import explain as explain
    from torchmend.commands.api.history import undo as undo
    from torchmend.commands.api.report import report as report
    from torchmend.commands.api.run import activate as activate
    from torchmend.commands.api.verify import verify as verify
    from torchmend.commands.fix import fix as fix
    from torchmend.commands.install import install as install
    from torchmend.model.errors import InputError as InputError
    from torchmend.model.errors import TorchmendError as TorchmendError
    from torchmend.model.finding import Diagnosis as Diagnosis
    from torchmend.model.finding import Finding as Finding

# Loaded on first use, so that a command pays only for what it needs.
_HOMES = {
    "Diagnosis": "model.finding",
    "Finding": "model.finding",
    "InputError": "model.errors",
    "TorchmendError": "model.errors",
    "activate": "commands.api.run",
    "check": "commands.api.check",
    "clear_caches_if_changed": "commands.api.cache",
    "explain": "commands.api.explain",
    "fix": "commands.fix",
    "install": "commands.install",
    "report": "commands.api.report",
    "undo": "commands.api.history",
    "verify": "commands.api.verify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'torchmend' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"torchmend.{_HOMES[name]}"), name)
    return globals()[name]
