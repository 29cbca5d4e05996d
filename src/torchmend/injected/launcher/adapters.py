"""Hands Triton our modules where it would compile its own. The rest of its driver stays."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from .arguments import CONSTEXPR, Type, expand_descriptors
from .cache_key import hash_ahead
from .interfaces import INTERFACES, Interface, fingerprint, release_series
from .modules import SignatureModule, utils_module
from .shortcut import take_shortcuts

_MARK = "_adapted_by_torchmend"


class Unsupported(Exception):
    """Why Triton is left as it is."""


def adapt(backends: ModuleType) -> None:
    """Adapt the NVIDIA backend in `triton.backends`, or raise with nothing changed."""
    backend = backends.backends.get("nvidia")
    if backend is None:
        return
    driver = backend.driver.get_current_target.__globals__
    if _MARK in driver:
        return
    interface = _interface_of(driver)
    if hasattr(getattr(driver["CudaUtils"], "instance", None), "load_binary"):
        raise Unsupported("it was in use before torchmend's launcher was turned on")
    take_shortcuts(interface, driver)
    driver.update(_replacements(interface, driver), **{_MARK: True})


def _interface_of(driver: Mapping[str, Any]) -> Interface:
    version = sys.modules["triton"].__version__
    # A local label is no reason to refuse: the fingerprint decides.
    interface = INTERFACES.get(release_series(version.partition("+")[0]) or "")
    if interface is None:
        first, *_, last = INTERFACES
        raise Unsupported(f"this is Triton {version}, and torchmend knows {first} to {last}")
    script = Path(driver["__file__"])
    source = script.read_bytes() + script.with_suffix(".c").read_bytes()
    if fingerprint(source.decode(errors="replace")) != interface.fingerprint:
        raise Unsupported(f"this build calls the driver differently from the release {version}")
    return interface


class _LauncherSource(str):
    """Triton's C source for a launcher, which tells us the signature that it was made for."""

    types: tuple[Type, ...]


def _replacements(interface: Interface, driver: Mapping[str, Any]) -> dict[str, Any]:
    """Other packages import these functions too, and get from them what they always did."""

    def compile_module(own: Any, *args: Any, **options: Any) -> object:
        source = args[0] if args else options.get("src")
        if isinstance(source, _LauncherSource):
            return SignatureModule(interface, source.types)
        if "cuda_utils" in (*args, options.get("name")) and sys._getframe(1).f_globals is driver:
            hash_ahead()  # not sooner: many programs import Triton and never use it
            return utils_module(interface)
        return own(*args, **options)

    def make_launcher(own: Any, constants: Any, signature: Mapping[int, Type], *rest: Any) -> str:
        source = _LauncherSource(own(constants, signature, *rest))
        if interface.options:
            source.types = expand_descriptors(interface, signature.values(), *rest)
        else:  # Triton 3.2 leaves the constants their types
            source.types = tuple(CONSTEXPR if i in constants else signature[i] for i in signature)
        return source

    wrappers: dict[str, Callable[..., object]] = {
        "compile_module_from_src": compile_module,
        "compile_module_from_file": compile_module,
        "make_launcher": make_launcher,
        "library_dirs": _library_dirs,
    }
    return {
        name: functools.partial(wrapper, driver[name])
        for name, wrapper in wrappers.items()
        if name in driver
    }


@functools.cache
def _library_dirs(own: Callable[[], list[str]]) -> list[str]:
    """Triton asks ldconfig for the linker's folders. Slim images lack it, and we link nothing."""
    try:
        return own()
    except Exception:
        return []
