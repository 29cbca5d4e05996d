"""The shape of a launch: blocks, clusters and launch attributes."""

from __future__ import annotations

import ctypes
import struct
from typing import NamedTuple

from . import libcuda
from .interfaces import Interface

# CUlaunchConfig: grid, block, shared memory, stream, attributes and their number.
CONFIG_FORMAT = "iii16s4xQ16s"
_BLOCK = struct.Struct("<4i")  # these two parts are packed once for each kernel
_ATTRIBUTE_LIST = struct.Struct("<QI4x")
STREAM_OFFSET = 32

_ATTRIBUTE = struct.Struct("<I4x3I52x")  # CUlaunchAttribute: an id and a union of 64 bytes
_COOPERATIVE = (2, 1, 0, 0)
_CLUSTER_DIMENSION = 4
_SPREAD_CLUSTERS = (5, 1, 0, 0)
_PROGRAMMATIC_STREAM_SERIALIZATION = (6, 1, 0, 0)
_OVERSIZED_SHARED_MEMORY = (18, libcuda.SHARED_MEMORY_MODE_ALLOW_OVERSIZED, 0, 0)

_WARP_SIZE = 32
_LARGEST_ORDINARY_SHARED_MEMORY = 228 * 1024
_NON_PORTABLE_CLUSTER = 16


class Geometry(NamedTuple):
    cluster_x: int
    cluster_y: int
    cluster_z: int
    block: bytes
    attribute_list: bytes
    has_attributes: bool
    non_portable: bool


def geometry(
    interface: Interface, metadata: tuple[int, ...], cooperative: bool, pdl: bool
) -> tuple[object, ...]:
    """A `Geometry` for a kernel's packed metadata, as a plain tuple, which unpacks faster."""
    warps, ctas, shared_memory, *dimensions = metadata  # no dimensions since Triton 3.6
    x, y, z = dimensions if dimensions and ctas != 1 else (ctas, 1, 1)
    modes = []
    if interface.oversized_shared_memory and shared_memory > _LARGEST_ORDINARY_SHARED_MEMORY:
        modes.append(_OVERSIZED_SHARED_MEMORY)
    if pdl:
        modes.append(_PROGRAMMATIC_STREAM_SERIALIZATION)
    if cooperative:
        modes.append(_COOPERATIVE)
    cluster = [(_CLUSTER_DIMENSION, x, y, z), _SPREAD_CLUSTERS] if ctas != 1 else []
    attributes = modes + cluster if interface.prefers_launch_ex else cluster + modes
    non_portable = ctas == _NON_PORTABLE_CLUSTER and not dimensions
    block = _BLOCK.pack(_WARP_SIZE * warps, 1, 1, shared_memory)
    return tuple(Geometry(x, y, z, block, _listed(*attributes), bool(attributes), non_portable))


def one_cluster_config(shared_memory: int, x: int, y: int, z: int) -> bytes:
    """The CUlaunchConfig with which Triton asks how many clusters fit on the GPU."""
    block, attributes = (
        _BLOCK.pack(128, 1, 1, shared_memory),
        _listed((_CLUSTER_DIMENSION, x, y, z)),
    )
    return struct.pack(CONFIG_FORMAT, x, y, z, block, 0, attributes)


_ARRAYS: dict[bytes, ctypes.Array[ctypes.c_char]] = {}


def _listed(*attributes: tuple[int, int, int, int]) -> bytes:
    """The address and length of an array that is kept for ever; there are few different ones."""
    content = b"".join(_ATTRIBUTE.pack(*attribute) for attribute in attributes)
    array = _ARRAYS.setdefault(content, ctypes.create_string_buffer(content))
    return _ATTRIBUTE_LIST.pack(ctypes.addressof(array), len(attributes))
