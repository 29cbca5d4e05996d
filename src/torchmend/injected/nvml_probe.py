"""Asks NVIDIA's management library about the GPUs, and prints the answer as JSON.

It runs as a process of its own, because a broken driver can hang or crash whoever calls it.
"""

import ctypes
import json
import sys
from typing import Any


def _load(names: list[str]) -> ctypes.CDLL | None:
    for name in names:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


def _call(nvml: ctypes.CDLL, name: str, *arguments: Any) -> int:
    function = getattr(nvml, f"{name}_v2", None) or getattr(nvml, name, None)
    return int(function(*arguments)) if function else -1


def _text(nvml: ctypes.CDLL, name: str, *arguments: Any) -> str | None:
    buffer = ctypes.create_string_buffer(256)
    failed = _call(nvml, name, *arguments, buffer, len(buffer))
    return None if failed else buffer.value.decode("utf-8", "replace")


def _gpu(nvml: ctypes.CDLL, index: int) -> dict[str, Any]:
    handle, major, minor = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
    if _call(nvml, "nvmlDeviceGetHandleByIndex", index, ctypes.byref(handle)):
        return {}
    _call(nvml, "nvmlDeviceGetCudaComputeCapability", handle, *map(ctypes.byref, (major, minor)))
    total_free_used = (ctypes.c_ulonglong * 3)()
    # Not through _call: the _v2 form of this function takes another structure.
    if hasattr(nvml, "nvmlDeviceGetMemoryInfo"):
        nvml.nvmlDeviceGetMemoryInfo(handle, total_free_used)
    return {
        "name": _text(nvml, "nvmlDeviceGetName", handle),
        "sm": major.value * 10 + minor.value or None,
        "memory_mib": total_free_used[0] >> 20 or None,
    }


def ask(library_names: list[str]) -> dict[str, Any]:
    nvml = _load(library_names)
    if nvml is None:
        return {}
    if status := _call(nvml, "nvmlInit"):
        return {"status": status}
    count, cuda = ctypes.c_uint(), ctypes.c_int()
    status = _call(nvml, "nvmlDeviceGetCount", ctypes.byref(count))
    _call(nvml, "nvmlSystemGetCudaDriverVersion", ctypes.byref(cuda))
    return {
        "status": status,
        "driver": _text(nvml, "nvmlSystemGetDriverVersion"),
        "cuda": f"{cuda.value // 1000}.{cuda.value % 1000 // 10}" if cuda.value else None,
        "gpus": [_gpu(nvml, index) for index in range(min(count.value, 64))],
    }


if __name__ == "__main__":
    print(json.dumps(ask(sys.argv[1:])))
