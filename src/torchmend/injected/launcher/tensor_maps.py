"""Tensor maps: the descriptors through which Hopper and later GPUs copy tiles of a tensor.

Triton lists dimensions from the outermost, the driver from the innermost.
"""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Sequence
from ctypes import c_uint64
from typing import Any

from . import libcuda

_SIZE = _ALIGNMENT = 128
_MAX_RANK = 5
_Memory = c_uint64 * ((_SIZE + _ALIGNMENT) // 8)

_UNIT_STRIDES = struct.pack(f"<{_MAX_RANK}i", *[1] * _MAX_RANK)
_pointer = ctypes.c_void_p.from_param

_NO_INTERLEAVE = _NO_SWIZZLE = _NO_PROMOTION = _ZERO_FILL = 0
_L2_PROMOTION_128B = 2
_NAN_FILL = 1
_UNSIGNED_TYPES = {1: 0, 2: 1, 4: 2}  # by element size

_LAST_DRIVER_WITH_SMALL_TENSOR_FAULT = 13010
_SMALL_TENSOR_BYTES = 128 * 1024
_SMALL_TENSOR_FAULT_BIT = 1 << 21


class TensorMap:
    """Stands in for Triton's `PyCUtensorMap`."""

    __slots__ = ("address", "memory")

    def __init__(self) -> None:
        self.memory = memory = _Memory()
        self.address = (ctypes.addressof(memory) + _ALIGNMENT - 1) & -_ALIGNMENT

    def tma_desc_cpu_ptr(self) -> int:
        """Inductor's own launcher takes any object that tells its address by this name."""
        return self.address


class TiledMap(TensorMap):
    """A map that can be encoded again, for another tensor of the same layout."""

    __slots__ = ("_base", "_call", "_encode", "_layout")

    def __init__(self, address: int, *layout: Any) -> None:
        TensorMap.__init__(self)
        self._base, self._layout = c_uint64(), layout
        self._encode, self._call = _tiled_call(self.address, self._base, *layout)
        TiledMap.point_at(self, address)

    def point_at(self, address: int) -> None:
        self._base.value = address
        status = self._encode(*self._call)
        if status:
            raise _refusal(status, address, *self._layout[3:6])


class MendedTiledMap(TiledMap):
    """With Triton 3.7's mend for what some drivers encode for small tensors."""

    __slots__ = ("_small", "_word")

    def __init__(self, address: int, *layout: Any) -> None:
        TiledMap.__init__(self, address, *layout)
        _, element_size, _, _, shape, strides, _ = layout
        self._small = _is_small(element_size, tuple(shape), tuple(strides))
        self._word = (self.address - ctypes.addressof(self.memory)) // 8 + 1
        self._mend()

    def point_at(self, address: int) -> None:
        TiledMap.point_at(self, address)
        self._mend()

    def _mend(self) -> None:
        if libcuda.version() <= _LAST_DRIVER_WITH_SMALL_TENSOR_FAULT and self._small:
            self.memory[self._word] &= ~_SMALL_TENSOR_FAULT_BIT


def fill(target: int, address: int, *layout: Any) -> None:
    """Encode a tiled tensor map into the memory at `target`."""
    encode, call = _tiled_call(target, c_uint64(address), *layout)
    status = encode(*call)
    if status:
        raise _refusal(status, address, *layout[3:6])


def _tiled_call(
    target: int,
    base: c_uint64,
    swizzle: int,
    element_size: int,
    element_type: int,
    block: Sequence[int],
    shape: Sequence[int],
    strides: Sequence[int],
    padding: int = 0,
    promotion: int = _L2_PROMOTION_128B,
) -> tuple[Any, tuple[object, ...]]:
    """The driver's function and its arguments. A `layout` is the parameters from `swizzle` on."""
    arrays = _tiled_arrays(element_size, tuple(block), tuple(shape), tuple(strides))
    modes = (_NO_INTERLEAVE, swizzle, promotion, _NAN_FILL if padding == 1 else _ZERO_FILL)
    encode = libcuda.function("cuTensorMapEncodeTiled", brief=True)
    return encode, (_pointer(target), element_type, len(block), base, *arrays, *modes)


@functools.lru_cache(maxsize=1024)  # a map is encoded at every launch, mostly for the same shape
def _tiled_arrays(
    element_size: int, block: Sequence[int], shape: Sequence[int], strides: Sequence[int]
) -> tuple[bytes, ...]:
    return *_extents(len(block), element_size, shape, strides), _all_axes(block), _UNIT_STRIDES


@functools.lru_cache(maxsize=1024)
def _is_small(element_size: int, shape: Sequence[int], strides: Sequence[int]) -> bool:
    last = shape[-1] - 1 + sum((size - 1) * strides[axis] for axis, size in enumerate(shape[:-1]))
    # Triton counts in a C int, so it gives some huge tensors the mend as well.
    return ctypes.c_int(last * element_size).value + 1 < _SMALL_TENSOR_BYTES


def im2col(
    address: int,
    swizzle: int,
    element_size: int,
    element_type: int,
    block: Sequence[int],
    shape: Sequence[int],
    strides: Sequence[int],
    padding: int,
    lower_corner: Sequence[int],
    upper_corner: Sequence[int],
    *rest: Any,
) -> TensorMap:
    """`rest` is the element strides; Triton 3.7 gives the channels and pixels before them."""
    *counts, steps = rest
    channels, pixels = counts or block[::-1]
    rank = len(shape)
    if len(lower_corner) != len(upper_corner) or len(steps) != rank:
        raise RuntimeError("Rank mismatch")
    result = TensorMap()
    status = libcuda.function("cuTensorMapEncodeIm2col", brief=True)(
        _pointer(result.address),
        element_type,
        rank,
        _pointer(address),
        *_extents(rank, element_size, shape, strides),
        _all_axes(lower_corner),
        _all_axes(upper_corner),
        channels,
        pixels,
        _all_axes(steps),
        _NO_INTERLEAVE,
        swizzle,
        _L2_PROMOTION_128B,
        _NAN_FILL if padding == 1 else _ZERO_FILL,
    )
    if status:
        raise _refusal(status, address, block, shape, strides)
    return result


def fill_1d(address: int, length: int, block: int, element_size: int, target: int) -> None:
    """The experimental descriptor of Triton 3.2 and 3.3."""
    description = (element_size, _unsigned_type(element_size), [block], [length], [1])
    fill(target, address, _NO_SWIZZLE, *description, _ZERO_FILL, _NO_PROMOTION)


def fill_2d(
    address: int, rows: int, columns: int, height: int, width: int, element_size: int, target: int
) -> None:
    """The experimental descriptor of Triton 3.2 and 3.3, whose swizzle the kernel presumes."""
    element_type = _unsigned_type(element_size)
    row_bytes = min(width * element_size, 128)
    if row_bytes < 32:
        raise ValueError("block size too small: a row needs 32 bytes")
    swizzle = (row_bytes // 32).bit_length()  # 1, 2 and 3 stand for 32, 64 and 128 bytes
    block = [height, row_bytes // element_size]
    fill(target, address, swizzle, element_size, element_type, block, [rows, columns], [columns, 1])


def _unsigned_type(element_size: int) -> int:
    if element_size not in _UNSIGNED_TYPES:
        raise ValueError("elementSize must be 1, 2, or 4")
    return _UNSIGNED_TYPES[element_size]


def _extents(
    rank: int, element_size: int, shape: Sequence[int], strides: Sequence[int]
) -> tuple[bytes, bytes]:
    """The driver's arrays of dimensions, and of strides in bytes from the second dimension on."""
    if not 0 < rank == len(shape) == len(strides) <= _MAX_RANK:
        raise RuntimeError("Rank mismatch")
    steps = [element_size * stride for stride in strides[-2::-1]]
    steps.append(shape[0] * (steps[-1] if steps else element_size))
    try:
        return struct.pack(f"<{rank}Q", *shape[::-1]), struct.pack(f"<{rank}Q", *steps)
    except struct.error:
        raise TypeError(f"shape {shape} and strides {strides} must be ints, not negative") from None


def _all_axes(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(values)}i", *values[::-1]).ljust(4 * _MAX_RANK, b"\0")


def _refusal(
    status: int, address: int, block: Sequence[int], shape: Sequence[int], strides: Sequence[int]
) -> RuntimeError:
    error = libcuda.error(status, "Failed to create tensor map descriptor: ")
    return RuntimeError(f"{error}\naddress={address:#x} {shape=} {strides=} {block=}")
