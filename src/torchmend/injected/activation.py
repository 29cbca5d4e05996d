"""Makes CUDA libraries loadable by name in a Python that is already running."""

import ctypes
import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress

# In the order in which they need each other. Profilers and NVBLAS act when loaded, so they wait.
_LIBRARIES = (
    "cudart nvJitLink nvrtc-builtins nvrtc cublasLt cublas cufft curand cusparse cusolver "
    r"cudnn cudnn_graph cudnn_ops\w* cudnn_\w+ nccl nvjpeg"
)

_SITECUSTOMIZE = """\
# Written by torchmend. Python does not search PATH for DLLs, so it is given these folders.
import os
import sys

for folder in {folders}:
    if hasattr(os, "add_dll_directory") and os.path.isdir(folder):
        os.add_dll_directory(folder)

# Step aside for the sitecustomize that this one hides; Python does not mind if there is none.
here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
del sys.modules[__name__]
import sitecustomize
"""


def sitecustomize(folders: Iterable[str]) -> str:
    """The source of a start-up module that does `expose` for a Python on Windows."""
    return _SITECUSTOMIZE.format(folders=ascii(list(folders)))


def expose(folders: Iterable[str]) -> None:
    if sys.platform == "win32":
        for folder in folders:
            os.add_dll_directory(folder)
    else:
        _preload([os.path.join(folder, name) for folder in folders for name in os.listdir(folder)])


def _preload(paths: list[str]) -> None:
    """Linux reads LD_LIBRARY_PATH only at the start, but finds a loaded library by its name."""
    for library in _LIBRARIES.split():
        for path in paths:
            name = os.path.basename(path)
            if re.fullmatch(rf"lib{library}\.so\.[\d.]+", name) and not _is_loaded(name):
                with suppress(OSError):  # whoever needs it will report why it does not load
                    ctypes.CDLL(path)


def _is_loaded(name: str) -> bool:
    try:
        ctypes.CDLL(name, getattr(os, "RTLD_NOLOAD", 0))
    except OSError:
        return False
    return True
