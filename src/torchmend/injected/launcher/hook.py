"""Waits for Triton to be imported, and does nothing until then."""

import sys

TYPE_CHECKING = False  # importing `typing` would take longer than all the rest
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# Not the NVIDIA driver module itself: Triton 3.2 and 3.3 load that behind the import system.
_WATCHED = "triton.backends"


def attach() -> None:
    """Adapt Triton when it is imported, or now if it has been."""
    if _WATCHED in sys.modules:
        _adapt(sys.modules[_WATCHED])
    # Told by attribute, not class: the hook in place may come from another copy of this package.
    elif not any(hasattr(finder, "is_torchmend_hook") for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


def _adapt(backends: "ModuleType") -> None:
    try:
        from .adapters import adapt

        adapt(backends)
    except Exception as error:  # no fault of ours may break `import triton`
        import logging

        logging.getLogger("torchmend").warning(
            "torchmend: Triton keeps its own launcher, which needs a C compiler: %s", error
        )


class _Finder:
    is_torchmend_hook = True
    _asking = False  # another finder may well ask us in turn; the import lock keeps threads out

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name != _WATCHED or self._asking:
            return None
        self._asking = True
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(
                filter(None, (each.find_spec(name, path, target) for each in finders)), None
            )
        finally:
            self._asking = False
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _adapt(module)
