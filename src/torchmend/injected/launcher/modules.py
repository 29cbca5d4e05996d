"""Stand-ins for the two C modules that Triton would compile, with their calling conventions."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from . import tensor_maps
from .arguments import CONSTEXPR, Type
from .interfaces import Interface
from .launch import Launch, launch_function
from .utilities import Utilities


class SignatureModule:
    """`__triton_launcher`, which Triton up to 3.6 compiles for each signature."""

    def __init__(self, interface: Interface, signature: tuple[Type, ...]) -> None:
        self._interface, self.signature = interface, signature

    def launch(self, *args: Any) -> None:
        self._function(*args)

    @functools.cached_property
    def _function(self) -> Launch:
        """Made late, because most kernels take the shortcut."""
        return launch_function(self._interface, self.signature)


class EarlyUtilsModule(Utilities):
    """`cuda_utils` of Triton up to 3.4."""

    fill_1d_tma_descriptor = staticmethod(tensor_maps.fill_1d)
    fill_2d_tma_descriptor = staticmethod(tensor_maps.fill_2d)
    fill_tma_descriptor = staticmethod(tensor_maps.fill)


class UtilsModule(Utilities):
    """`cuda_utils` of Triton 3.5 and 3.6."""

    PyCUtensorMap = tensor_maps.TensorMap
    fill_tma_descriptor = tensor_maps.TiledMap


class _Annotation(NamedTuple):
    nested_tuple: Sequence[_Annotation] | None
    type: int


class _FlatSignature:
    """A kernel's types without tuples and constants, which the annotations tell apart."""

    def __init__(self, types: Iterable[str]) -> None:
        self.types = tuple(types)
        self.annotations: object = None
        self.launch: Launch


class LaunchingUtilsModule(Utilities):
    """`cuda_utils` of Triton 3.7 and later."""

    ARG_CONSTEXPR, ARG_KERNEL, ARG_TUPLE = range(3)
    PyKernelArg = _Annotation
    PyCUtensorMap = tensor_maps.TensorMap
    build_signature_metadata = _FlatSignature
    fill_tma_descriptor_tiled = tensor_maps.MendedTiledMap
    fill_tma_descriptor_im2col = staticmethod(tensor_maps.im2col)

    def launch(self, *args: Any) -> None:
        annotations, flat, kernel_arguments = args[-3:]
        if flat.annotations is not annotations:
            flat.launch = launch_function(self._interface, self.signature(annotations, flat))
            flat.annotations = annotations
        # Since 3.7 the two scratch buffers come after the metadata and hooks, not before them.
        flat.launch(*args[:-9], *args[-5:-3], *args[-9:-5], *kernel_arguments)

    def signature(
        self, annotations: Sequence[_Annotation], flat: _FlatSignature
    ) -> tuple[Type, ...]:
        return self._nest(annotations, iter(flat.types))

    def _nest(self, annotations: Sequence[_Annotation], types: Iterator[str]) -> tuple[Type, ...]:
        nested: list[Type] = []
        for annotation in annotations:
            if annotation.type == self.ARG_TUPLE:
                nested.append(self._nest(annotation.nested_tuple or (), types))
            else:
                nested.append(next(types) if annotation.type == self.ARG_KERNEL else CONSTEXPR)
        return tuple(nested)


def utils_module(interface: Interface) -> Utilities:
    if interface.one_module:
        return LaunchingUtilsModule(interface)
    return (UtilsModule if interface.padded_descriptors else EarlyUtilsModule)(interface)
