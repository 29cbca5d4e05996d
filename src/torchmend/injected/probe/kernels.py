"""The steps that exercise Triton. Each returns what it saw, or raises."""

from __future__ import annotations

import ctypes
import inspect
import os
import shutil
import sys
import tempfile
from importlib import import_module
from typing import Any
from unittest.mock import patch

from . import Skip
from .pytorch import compare, seeded_torch

tl: Any = None  # Triton looks a kernel's names up among its module's globals


def load() -> str:
    import_module("triton.language")
    return str(import_module("triton").__version__)


def build_helper() -> str:
    if any(hasattr(finder, "is_torchmend_hook") for finder in sys.meta_path):
        raise Skip("not needed: torchmend's launcher replaces it")
    driver = _nvidia_module("driver")
    scratch = tempfile.mkdtemp(dir=os.path.dirname(__file__))
    # A cached helper would hide a missing compiler.
    with patch.dict(os.environ, TRITON_CACHE_DIR=scratch):
        if _has_driver():
            driver.CudaUtils()
            return ""
        _build_without_driver(driver, scratch)
    return "built, but not loaded: there is no NVIDIA driver"


def _has_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _build_without_driver(driver: Any, scratch: str) -> None:
    """Triton's own source and command line; on Linux the driver's symbols stay unresolved."""
    build = import_module("triton.runtime.build")._build
    source = os.path.join(scratch, "cuda_utils.c")
    shutil.copyfile(os.path.join(driver.dirname, "driver.c"), source)
    includes = getattr(driver, "include_dirs", None) or driver.include_dir
    links_driver = sys.platform == "win32"
    folders, libraries = (driver.library_dirs(), driver.libraries) if links_driver else ([], [])
    flags: dict[str, list[str]] = {}
    if "ccflags" in inspect.signature(build).parameters:
        flags["ccflags"] = []
    build("cuda_utils", source, scratch, folders, includes, libraries, **flags)


def _nvidia_module(name: str) -> Any:
    backends = os.path.join(import_module("triton").__path__[0], "backends")
    if not os.path.isfile(os.path.join(backends, "nvidia", f"{name}.py")):
        raise Skip("this Triton is older than 3.0, or not for NVIDIA GPUs")
    return import_module(f"triton.backends.nvidia.{name}")


def _kernel() -> Any:
    global tl
    tl = import_module("triton.language")

    def torchmend_probe(source, target):  # type: ignore[no-untyped-def]
        offsets = tl.program_id(0) * 128 + tl.arange(0, 128)
        tl.store(target + offsets, tl.load(source + offsets) * 2 + 1)

    return import_module("triton").jit(torchmend_probe)


def compile_kernel(sm: int) -> str:
    kernel, triton = _kernel(), import_module("triton")
    _nvidia_module("compiler")
    by_position = triton.__version__.startswith(("3.0.", "3.1."))
    signature = dict.fromkeys((0, 1) if by_position else ("source", "target"), "*fp32")
    source = import_module("triton.compiler").ASTSource(kernel, signature)
    target = import_module("triton.backends.compiler").GPUTarget("cuda", sm, 32)
    if not triton.compile(source, target=target).asm["cubin"]:
        raise AssertionError("ptxas wrote an empty kernel")
    return f"for sm_{sm}"


def run_kernel() -> str:
    torch = seeded_torch()
    source = torch.randn(1024, device="cuda")
    target = torch.zeros_like(source)
    _kernel()[(8,)](source, target)
    compare("The Triton kernel", target, source * 2 + 1, 1e-5)
    return "agrees with torch"
