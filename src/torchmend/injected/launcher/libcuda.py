"""The CUDA driver library. Constants bear their names from cuda.h, without the prefix.

No function declares its argument types, which would double the cost of a call. So a Python int
travels as a C int, and whatever is wider must be passed as a ctypes object.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

ERROR_INVALID_VALUE = 1
POINTER_ATTRIBUTE_DEVICE_POINTER = 3
FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
SHARED_MEMORY_MODE_ALLOW_OVERSIZED = 3

_NAME = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_VERSION = ctypes.c_int()  # threads may share it: they all get the same answer
_VERSION_ADDRESS = ctypes.byref(_VERSION)


@functools.cache
def function(name: str, *, brief: bool = False) -> Any:
    """A driver function. A `brief` one keeps the GIL, as it does when Triton calls it."""
    try:
        return (ctypes.PyDLL if brief else ctypes.CDLL)(_NAME)[name]
    except OSError as error:
        raise RuntimeError(f"Failed to open {_NAME}: {error}") from None
    except AttributeError:
        raise RuntimeError(f"Failed to retrieve {name} from {_NAME}") from None


def error(status: int, context: str = "") -> RuntimeError:
    """The exception that Triton raises for a driver status; Inductor reads its text."""
    text = ctypes.c_char_p()
    function("cuGetErrorString")(status, ctypes.byref(text))
    reason = text.value.decode(errors="replace") if text.value else f"error {status}"
    return RuntimeError(f"Triton Error [CUDA]: {context}{reason}")


def call(name: str, *args: object) -> None:
    status = function(name)(*args)
    if status:
        raise error(status)


def get_int(name: str, *args: object) -> int:
    """Call a function whose first parameter receives an int."""
    result = ctypes.c_int()
    call(name, ctypes.byref(result), *args)
    return result.value


def get_handle(name: str, *args: object) -> ctypes.c_uint64:
    """Call a function whose first parameter receives a handle or a size."""
    result = ctypes.c_uint64()
    call(name, ctypes.byref(result), *args)
    return result


def use_primary_context(device: int) -> None:
    call("cuCtxSetCurrent", get_handle("cuDevicePrimaryCtxRetain", device))


def use_first_device() -> None:
    use_primary_context(get_int("cuDeviceGet", 0))


def has_context() -> bool:
    return bool(get_handle("cuCtxGetCurrent"))


def version() -> int:
    """Asked for each tensor map, so without the layers of `get_int`."""
    function("cuDriverGetVersion", brief=True)(_VERSION_ADDRESS)
    return _VERSION.value
