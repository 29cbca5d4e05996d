"""Builds and steers driver_stand_in.c. Also imported by the Pythons under test."""

import ctypes
import subprocess
from pathlib import Path

MINGW = "x86_64-w64-mingw32-gcc"
GPU_ADDRESS = 0x7F00_0000_0000
CPU_ADDRESS = 0x1000
PINNED_SHIFT = 1 << 48


def build(compiler, library):
    source = Path(__file__).with_name("driver_stand_in.c")
    naming = [] if library.suffix == ".dll" else ["-fPIC", f"-Wl,-soname,{library.name}"]
    subprocess.run([compiler, "-shared", *naming, "-o", library, source], check=True)
    return library


class Tensor:
    dtype = "float32"

    def __init__(self, address):
        self.address = address

    def data_ptr(self):
        return self.address


class Driver:
    def __init__(self, library):
        self.library = ctypes.CDLL(str(library))
        self.library.take_record.restype = ctypes.c_char_p

    def set(self, **values):
        for name, value in values.items():
            wide = name in ("current_context", "during_launch")
            (ctypes.c_uint64 if wide else ctypes.c_int).in_dll(self.library, name).value = value

    def fail(self, function):
        (ctypes.c_char * 64).in_dll(self.library, "failing_function").value = function.encode()

    def expect(self, sizes):
        (ctypes.c_int * 512).in_dll(self.library, "parameter_sizes")[: len(sizes) + 1] = [*sizes, 0]

    def calls(self):
        """The calls since this was last asked."""
        return self.library.take_record().decode().splitlines()
