"""Finds why a PyTorch + Triton + CUDA stack does not fit together, and mends it.

The names in `__all__` are the public interface; every submodule is private. None of the functions
prompts or prints.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from torchmend.model.about import __version__ as __version__

if TYPE_CHECKING:
    from torchmend.commands.cache import clear_caches_if_changed as clear_caches_if_changed
    from torchmend.commands.check import check as check
    from torchmend.commands.explain import explain as explain
    from torchmend.commands.fix import fix as fix
    from torchmend.commands.install import install as install
    from torchmend.commands.report import report as report
    from torchmend.commands.restore import restore as restore
    from torchmend.commands.run import activate as activate
    from torchmend.commands.undo import undo as undo
    from torchmend.commands.verify import verify as verify
    from torchmend.model.errors import InputError as InputError
    from torchmend.model.errors import TorchmendError as TorchmendError
    from torchmend.model.finding import Diagnosis as Diagnosis
    from torchmend.model.finding import Finding as Finding

_COMMANDS = ("check", "explain", "fix", "install", "report", "restore", "undo", "verify")
# Loaded on first use, so that a command pays only for what it needs.
_HOMES = {
    **dict.fromkeys(("Diagnosis", "Finding"), "model.finding"),
    **dict.fromkeys(("InputError", "TorchmendError"), "model.errors"),
    "activate": "commands.run",
    "clear_caches_if_changed": "commands.cache",
    **{name: f"commands.{name}" for name in _COMMANDS},
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'torchmend' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"torchmend.{_HOMES[name]}"), name)
    return globals()[name]
