"""Lets an ordinary kernel's launcher call the generated function with no step between.

Triton's own steps stay in place for every other kernel. The time saved on them pays for most of
what ctypes costs.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

from .arguments import expand_descriptors, is_descriptor
from .descriptors import expander
from .interfaces import Interface
from .launch import Direct, Launch, launch_function

# A launcher on which one of these is set has work of its own to do at each launch.
_SPECIAL = ("profile_scratch_size", "gsan_enabled")


def take_shortcuts(interface: Interface, driver: Mapping[str, Any]) -> None:
    """`driver` is the namespace of Triton's driver.py."""
    launcher_class = driver["CudaLauncher"]
    initialise, call = launcher_class.__init__, launcher_class.__call__

    @functools.lru_cache(maxsize=256)
    def direct_class(launch: Launch) -> type:
        return type(launcher_class.__name__, (launcher_class,), {"__call__": staticmethod(launch)})

    @functools.wraps(initialise)
    def __init__(self: Any, src: Any, metadata: Any) -> None:
        initialise(self, src, metadata)
        # A profiler that has put itself in the way must stay there.
        if type(self) is not launcher_class or launcher_class.__call__ is not call:
            return
        with contextlib.suppress(AttributeError):  # then it has wrapped our module's `launch`
            if launch := _direct_launch(interface, driver, self, src, metadata):
                self.__class__ = direct_class(launch)

    launcher_class.__init__ = __init__


def _direct_launch(
    interface: Interface, driver: Mapping[str, Any], launcher: Any, src: Any, metadata: Any
) -> Launch | None:
    types = list(src.signature.values())
    nested = any(isinstance(kind, tuple) and "tensordesc" in str(kind) for kind in types)
    if nested or any(getattr(launcher, name, 0) for name in _SPECIAL):
        return None
    scratch = None
    if size := getattr(launcher, "global_scratch_size", 0):
        if "profile_scratch" not in interface.options:  # before 3.5 it is allocated differently
            return None
        scratch = (launcher.num_ctas * size, launcher.global_scratch_align)
    lowered = getattr(metadata, "tensordesc_meta", None)
    if interface.one_module:
        module = driver["CudaUtils"].instance.launch.__self__
        signature = module.signature(launcher.arg_annotations, launcher.kernel_signature)
    elif any(map(is_descriptor, types)):
        signature = expand_descriptors(interface, types, lowered)
    else:
        signature = launcher.launch.__self__.signature
    entries = iter(lowered or ())
    expanders = tuple(
        functools.partial(expander, driver["make_tensordesc_arg"], next(entries, None))
        if is_descriptor(kind)
        else None
        for kind in types
    )
    direct = Direct(
        bool(getattr(launcher, "launch_cooperative_grid", False)),
        bool(getattr(launcher, "launch_pdl", False)),
        scratch,
        expanders if any(expanders) else (),
    )
    return launch_function(interface, signature, direct)
