"""The CUDA toolkits in reach, with their versions and limits as their own files state them."""

import os
import re
from collections.abc import Iterator

from torchmend.model.toolchain import CudaToolkit
from torchmend.model.versions import series
from torchmend.observe.compilers.search import Search

PIP = "pip"
_USUAL = "its usual folder"
_LINUX_TOOLKITS = ("/usr/local", "/opt")
_LINUX_DEFAULT = "/usr/local/cuda"
_HEADER_HEAD = 32 * 1024
_WINDOWS_TOOLKITS = ("NVIDIA GPU Computing Toolkit", "CUDA", "v*.*")


def extension_toolkit(search: Search) -> CudaToolkit | None:
    """The choice of `_find_cuda_home` in `torch/utils/cpp_extension.py`."""
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        if root := search.variables.get(variable):
            return read_toolkit(search, root, variable)
    if nvcc := search.which("nvcc"):
        return read_toolkit(search, _root_of(nvcc), "PATH")
    usual = (root for root in _usual_roots(search) if search.on_windows or root == _LINUX_DEFAULT)
    root = next(usual, None)
    return read_toolkit(search, root, _USUAL) if root else None


def find_toolkits(search: Search) -> tuple[CudaToolkit, ...]:
    found: dict[str, CudaToolkit] = {}
    for root, found_by in _candidates(search):
        real = os.path.realpath(root)
        if real not in found and search.program(os.path.join(root, "bin", "nvcc")):
            found[real] = read_toolkit(search, root, found_by)
    return tuple(found.values())


def _candidates(search: Search) -> Iterator[tuple[str, str]]:
    for name in ("CUDA_HOME", "CUDA_PATH"):
        if root := search.variables.get(name):
            yield root, name
    for entry in search.site.interpreter.search_path:
        for root in search.glob(os.path.join(entry, "nvidia"), "cu[0-9]*"):
            yield root, PIP
    for nvcc in search.each_on_path("nvcc"):
        yield _root_of(nvcc), "PATH"
        yield _root_of(os.path.realpath(nvcc)), "PATH"
    for name, root in search.variables.items():
        if name.startswith("CUDA_PATH_V") and root:
            yield root, name
    for root in _usual_roots(search):
        yield root, _USUAL


def _usual_roots(search: Search) -> list[str]:
    if search.on_windows:
        return search.in_program_files(*_WINDOWS_TOOLKITS)
    return [root for parent in _LINUX_TOOLKITS for root in search.glob(parent, "cuda*")]


def _root_of(nvcc: str) -> str:
    return os.path.dirname(os.path.dirname(nvcc))


def read_toolkit(search: Search, root: str, found_by: str) -> CudaToolkit:
    # conda keeps a Linux toolkit's headers under targets/ only.
    folders = [os.path.join(root, "include")]
    folders += search.glob(os.path.join(root, "targets"), "*", "include")
    has_headers = (f for f in folders if search.view.is_file(os.path.join(f, "cuda_runtime.h")))
    include_dir = next(has_headers, None)
    limits = _header(search, include_dir, "crt", "host_config.h")
    too_new_clang = _number(r"__clang_major__ >= +(\d+)", limits)
    msvc = re.search(r"_MSC_VER < (\d{4}) \|\| _MSC_VER >= (\d{4})", limits)
    return CudaToolkit(
        root=root,
        found_by=found_by,
        exists=search.view.is_dir(root),
        nvcc=search.program(os.path.join(root, "bin", "nvcc")),
        version=_version(search, root, include_dir),
        include_dir=include_dir,
        newest_gcc=_number(r"#if __GNUC__ > (\d+)", limits),
        newest_clang=too_new_clang and too_new_clang - 1,
        msvc_range=(int(msvc[1]), int(msvc[2]) - 1) if msvc else None,
    )


def _version(search: Search, root: str, include_dir: str | None) -> str | None:
    # In a conda environment nvcc and the headers are separate packages, and torch asks nvcc.
    for record in search.glob(os.path.join(root, "conda-meta"), "cuda-nvcc-*.json"):
        return series(os.path.basename(record).rsplit("-", 2)[1])
    header = _header(search, include_dir, "cuda_runtime_api.h")
    number = _number(r"#define CUDART_VERSION +(\d+)", header)
    return f"{number // 1000}.{number % 1000 // 10}" if number else None


def _header(search: Search, include_dir: str | None, *parts: str) -> str:
    text = include_dir and search.view.read_text(os.path.join(include_dir, *parts), _HEADER_HEAD)
    return text or ""


def _number(pattern: str, text: str) -> int | None:
    match = re.search(pattern, text)
    return int(match[1]) if match else None
