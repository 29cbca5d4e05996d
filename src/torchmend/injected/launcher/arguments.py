"""Kernel arguments: their types, and the slow conversions for those out of the ordinary."""

from __future__ import annotations

import ctypes
import operator
import re
import struct
from collections.abc import Iterable, Sequence
from typing import Any, Union

from . import libcuda
from .interfaces import Interface

# A Triton type name such as "*fp32" or "i64", or a tuple of these.
Type = Union[str, tuple["Type", ...]]  # noqa: UP007 (evaluated on Python 3.9)

CONSTEXPR = "constexpr"
TENSOR_MAP = "nvTmaDesc"

_INTEGERS = {"i8": "b", "i16": "h", "i32": "i", "i64": "q"}
_UNSIGNED = {"u8": "B", "u16": "H", "u32": "I", "u64": "Q"}
_FLOATS = {"fp16": "e", "bf16": "f", "fp32": "f", "f32": "f", "fp64": "d"}
_LONG_BITS = 8 * ctypes.sizeof(ctypes.c_long)


def scalar_layout(interface: Interface, name: str) -> tuple[str, int]:
    """The `struct` code that stores a scalar, and where in those bytes the parameter starts."""
    if name in ("i1", "u1"):
        name = name[0] + ("8" if interface.byte_bools else "32")
    if name in ("fp16", "bf16") and not interface.half_scalars:
        name = "fp32"
    code = {**_INTEGERS, **_UNSIGNED, **_FLOATS}.get(name)
    if code is None:
        raise RuntimeError(f"Unknown data type: {name!r}")
    return code, 2 if name == "bf16" else 0  # Triton's bf16 is the upper half of an fp32


def convert(interface: Interface, code: str, value: Any) -> float:
    """Do with a value that `struct` refuses what Triton's C does: wrap it around, or raise."""
    if code in "efd":
        return (ctypes.c_float if code == "f" else ctypes.c_double)(value).value
    number, bits, signed = operator.index(value), 8 * struct.calcsize(f"<{code}"), code.islower()
    if interface.one_module:  # read as a C long, then cut to size
        span = 1 << max(bits, _LONG_BITS)
        fits = -span // 2 <= number < span // 2 if signed else 0 <= number < span
    elif signed:  # a byte may be given as unsigned
        fits = -(1 << bits - 1) <= number < (256 if bits == 8 else 1 << bits - 1)
    else:
        fits = True
    if not fits:
        raise OverflowError(f"{number} does not fit a kernel argument of {bits} bits")
    low = -(1 << bits - 1) if signed else 0
    return (number - low) % (1 << bits) + low


def raw_address(value: object) -> int:
    """The address of a pointer argument that is no tensor."""
    if value is None:
        return 0
    if isinstance(value, int):
        return value
    raise TypeError("Pointer argument must be either uint64 or have data_ptr method")


def pointer_error(status: int, position: int | None) -> Exception:
    if status != libcuda.ERROR_INVALID_VALUE:
        return libcuda.error(status)
    at = "" if position is None else f" (at {position})"
    return ValueError(f"Pointer argument{at} cannot be accessed from Triton (cpu tensor?)")


def tensor_map_address(value: Any) -> int:
    if not hasattr(value, "tma_desc_cpu_ptr"):
        raise TypeError(f"object must be a tensor map, got {type(value).__name__}")
    address = operator.index(value.tma_desc_cpu_ptr())
    if not address or address % 64:
        raise ValueError("tma_desc_cpu_ptr() must be 64-byte aligned and not NULL")
    return address


def is_descriptor(kind: Type) -> bool:
    return isinstance(kind, str) and kind.startswith("tensordesc")


def expand_descriptors(
    interface: Interface, types: Iterable[Type], lowered: Sequence[object] | None = None
) -> tuple[Type, ...]:
    """Replace each tensor descriptor by the arguments that Triton 3.4 to 3.6 pass for it.

    `lowered` has an entry for each descriptor, or none where the GPU has no tensor maps.
    """
    entries = iter(lowered or ())
    expanded: list[Type] = []
    for name in types:
        if not is_descriptor(name):
            expanded.append(name)
            continue
        rank = re.split(r"[][]", str(name))[1].count(",") + 1
        if next(entries, None) is not None:
            expanded.append(TENSOR_MAP)
        else:
            padding = ["i1"] if interface.padded_descriptors else []
            expanded += ["*i8", *["i64"] * 2 * rank, *padding]
        expanded += ["i32"] * rank + ["i64"] * rank
    return tuple(expanded)
