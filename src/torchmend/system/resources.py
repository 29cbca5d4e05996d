"""How much of the machine a build may use."""

import re
import sys
from contextlib import suppress
from pathlib import Path


def free_memory() -> int | None:
    """In bytes; inside a container, at most its limit."""
    if sys.platform == "win32":
        import ctypes
        import struct

        size = 64  # of MEMORYSTATUSEX, whose fourth field is the available physical memory
        status = ctypes.create_string_buffer(struct.pack("<I", size), size)
        answered = ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(struct.unpack_from("<IIQQ", status.raw)[3]) if answered else None
    amounts = (
        _number_in("/proc/meminfo", r"MemAvailable:\s*(\d+)", 1024),
        _number_in("/sys/fs/cgroup/memory.max", r"(\d+)", 1),
        _number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", r"(\d+)", 1),
    )
    return min(filter(None, amounts), default=None)


def _number_in(path: str, pattern: str, unit: int) -> int | None:
    with suppress(OSError):
        if match := re.search(pattern, Path(path).read_text()):
            return int(match[1]) * unit
    return None
