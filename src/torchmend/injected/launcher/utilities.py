"""The functions of Triton's `cuda_utils` module that neither launch nor describe tensors."""

from __future__ import annotations

from ctypes import byref, c_int, c_uint64

from . import libcuda
from .geometry import one_cluster_config
from .interfaces import Interface
from .launch import allow_large_clusters

# CU_DEVICE_ATTRIBUTE_*
_SHARED_MEMORY_PER_MULTIPROCESSOR = 81
_SHARED_MEMORY_PER_BLOCK_OPTIN = 97
_OVERSIZED_SHARED_MEMORY_PER_BLOCK = 150
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_PROPERTIES = {
    "max_num_regs": 12,
    "multiprocessor_count": 16,
    "warpSize": 10,
    "sm_clock_rate": 13,
    "mem_clock_rate": 36,
    "mem_bus_width": 37,
}
# CU_FUNC_ATTRIBUTE_*
_MAX_THREADS_PER_BLOCK, _SHARED_SIZE_BYTES, _LOCAL_SIZE_BYTES, _NUM_REGS = 0, 1, 3, 4
_SHARED_MEMORY_MODE = 17

_FUNC_CACHE_PREFER_SHARED = 1
_LIMIT_PRINTF_FIFO_SIZE = 1
_DEFAULT_SHARED_MEMORY = 48 * 1024
_CAPABILITY_WITH_OVERSIZED_MEMORY = (10, 7)


class Utilities:
    """Method names are Triton's."""

    def __init__(self, interface: Interface) -> None:
        self._interface = interface

    def load_binary(self, name: str, binary: bytes, shared: int, device: int) -> tuple[int, ...]:
        if not libcuda.has_context():
            libcuda.use_primary_context(device)
        # ctypes would pass text as wide characters.
        image = binary.encode() if isinstance(binary, str) else binary
        module = libcuda.get_handle("cuModuleLoadData", image)
        function = libcuda.get_handle("cuModuleGetFunction", module, name.encode())
        facts = [_of_kernel(_NUM_REGS, function), _of_kernel(_LOCAL_SIZE_BYTES, function) // 4]
        if self._interface.reports_max_threads:
            facts.append(_of_kernel(_MAX_THREADS_PER_BLOCK, function))
        limit = _of_device(_SHARED_MEMORY_PER_BLOCK_OPTIN, device)
        if min(shared, limit) > _DEFAULT_SHARED_MEMORY:
            self._allow_large_shared_memory(function, limit, device)
        return (module.value, function.value, *facts)

    def _allow_large_shared_memory(self, function: c_uint64, limit: int, device: int) -> None:
        if self._interface.oversized_shared_memory:
            mode = libcuda.SHARED_MEMORY_MODE_ALLOW_OVERSIZED
            if not libcuda.function("cuFuncSetAttribute")(function, _SHARED_MEMORY_MODE, mode):
                return
        libcuda.call("cuFuncSetCacheConfig", function, _FUNC_CACHE_PREFER_SHARED)
        _of_device(_SHARED_MEMORY_PER_MULTIPROCESSOR, device)  # unused, but Triton asks too
        _allow_shared_memory(function, limit - _of_kernel(_SHARED_SIZE_BYTES, function))

    def unload_module(self, module: int) -> None:
        libcuda.call("cuModuleUnload", c_uint64(module))

    def get_device_properties(self, index: int) -> dict[str, int]:
        device = libcuda.get_int("cuDeviceGet", index)
        oversized = (
            self._interface.oversized_shared_memory
            and _capability(device) == _CAPABILITY_WITH_OVERSIZED_MEMORY
        )
        shared = _OVERSIZED_SHARED_MEMORY_PER_BLOCK if oversized else _SHARED_MEMORY_PER_BLOCK_OPTIN
        attributes = {"max_shared_mem": shared, **_PROPERTIES}
        return {name: _of_device(attribute, device) for name, attribute in attributes.items()}

    def get_device_capability(self, index: int) -> tuple[int, int]:
        return _capability(libcuda.get_int("cuDeviceGet", index))

    def get_current_device(self) -> int:
        if not libcuda.has_context():
            libcuda.use_first_device()
        return libcuda.get_int("cuCtxGetDevice")

    def set_current_device(self, device: int) -> None:
        libcuda.use_primary_context(device)

    def get_default_stream(self, device: int) -> int:
        libcuda.use_primary_context(device)
        return 0

    def is_stream_capturing(self, stream: int) -> bool:
        status = c_int()
        libcuda.call("cuStreamIsCapturing", c_uint64(stream), byref(status))
        return bool(status)

    def cuOccupancyMaxActiveClusters(
        self, function: int, shared: int, x: int, y: int = 1, z: int = 1
    ) -> int:
        handle = c_uint64(function)
        _allow_shared_memory(handle, shared)
        allow_large_clusters(handle)
        config = one_cluster_config(shared, x, y, z)
        return libcuda.get_int("cuOccupancyMaxActiveClusters", handle, config)

    def set_printf_fifo_size(self, size: int) -> None:
        if size < 0:
            raise ValueError("fifo size must be non-negative")
        if not libcuda.has_context():
            libcuda.use_primary_context(0)
        # Once a kernel has printed, the driver refuses even to set the same size again.
        if libcuda.get_handle("cuCtxGetLimit", _LIMIT_PRINTF_FIFO_SIZE).value != size:
            libcuda.call("cuCtxSetLimit", _LIMIT_PRINTF_FIFO_SIZE, c_uint64(size))


def _of_device(attribute: int, device: int) -> int:
    return libcuda.get_int("cuDeviceGetAttribute", attribute, device)


def _of_kernel(attribute: int, function: c_uint64) -> int:
    return libcuda.get_int("cuFuncGetAttribute", attribute, function)


def _capability(device: int) -> tuple[int, int]:
    return _of_device(_CAPABILITY_MAJOR, device), _of_device(_CAPABILITY_MINOR, device)


def _allow_shared_memory(function: c_uint64, size: int) -> None:
    attribute = libcuda.FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    libcuda.call("cuFuncSetAttribute", function, attribute, size)
