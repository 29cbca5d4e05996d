"""Each consumer's search for a C or C++ compiler."""

import os
import re

from torchmend.model.toolchain import Compiler, CompilerKind, WindowsTools
from torchmend.observe.compilers.search import Search
from torchmend.observe.compilers.windows import compiler_of, prompt_toolset

CONDA = "conda's activation"
_KINDS: tuple[tuple[CompilerKind, str], ...] = (
    ("msvc", r"^cl$"),
    ("clang-cl", r"^clang-cl"),
    ("clang", r"clang"),
    ("tcc", r"^tcc$"),
    ("gcc", r"gcc|g\+\+|gnu-cc|gnu-c\+\+|^c\+\+$|^cc$"),
)
_COMPILERS_IN_A_FOLDER = ("cl", "gcc", "clang", "tcc")


def for_triton(search: Search) -> Compiler | None:
    """The order of `triton/runtime/build.py`."""
    if "CC" in search.variables:
        return _from_variable(search, "CC")
    if not search.on_windows:
        return _on_path(search, "gcc", "clang") or _of_conda(search, "gcc")
    source = search.triton_source("build.py")
    site_packages = search.site.interpreter.site_packages or ""
    rocm = os.path.join(site_packages, "_rocm_sdk_core", "lib", "llvm", "bin", "clang-cl.exe")
    if "_rocm_sdk_core" in source and search.view.is_file(rocm):
        return describe(search, rocm, "the ROCm wheels")
    toolset = prompt_toolset(search)
    if "env_only=True" in source and toolset and not toolset.missing:
        return describe(search, compiler_of(toolset), "the developer prompt")
    if tcc := bundled_tcc(search, os.path.join(site_packages, "triton")):
        return describe(search, tcc, "Triton's own files")
    return _on_path(search, "cl", "gcc", "clang")


def bundled_tcc(search: Search, triton_folder: str | None) -> str | None:
    return triton_folder and search.view.find(triton_folder, "runtime", "tcc", "tcc.exe")


def for_inductor(search: Search) -> Compiler | None:
    """The order of `torch/_inductor/cpp_builder.py`, which does not look for Visual Studio."""
    if "CXX" in search.variables:
        return _from_variable(search, "CXX")
    name = {"windows": "cl", "macos": "clang++", "linux": "g++"}[search.site.platform]
    return _on_path(search, name) or _of_conda(search, "g++")


def for_extensions(search: Search, windows: WindowsTools | None) -> Compiler | None:
    """The order of `torch/utils/cpp_extension.py`; on Windows setuptools finds Visual Studio."""
    if not windows:
        if "CXX" in search.variables:
            return _from_variable(search, "CXX", takes_arguments=True)
        return _on_path(search, "c++", "g++") or _of_conda(search, "g++")
    if on_path := _on_path(search, "cl"):
        return on_path
    return describe(search, compiler_of(windows.msvc), "Visual Studio") if windows.msvc else None


def for_nvcc(search: Search) -> Compiler | None:
    """Outside Windows torch hands CC to nvcc as its host compiler."""
    for variable in ("CC", "NVCC_CCBIN"):
        if variable in search.variables:
            return _from_variable(search, variable)
    return _on_path(search, "gcc") or _of_conda(search, "gcc")


def describe(search: Search, path: str, found_by: str) -> Compiler:
    real = os.path.realpath(path)
    kind = _kind(real) or _kind(path) or "other"
    bare_system = (
        search.site.platform == "linux"
        and real.startswith("/usr/bin/")
        and not search.view.is_file("/usr/include/stdlib.h")
    )
    version = _version(search, real, kind)
    return Compiler(path, kind, found_by, version, lacks_libc_headers=bare_system)


def _on_path(search: Search, *names: str) -> Compiler | None:
    path = next(filter(None, map(search.which, names)), None)
    return describe(search, path, "PATH") if path else None


def _of_conda(search: Search, name: str) -> Compiler | None:
    """conda's compilers have long names, which activating the environment puts in CC and CXX."""
    interpreter = search.site.interpreter
    if interpreter.kind != "conda" or not interpreter.prefix:
        return None
    found = search.glob(interpreter.prefix, "bin", f"*-conda*-linux-gnu-{name}")
    return describe(search, found[0], CONDA) if found else None


def _from_variable(search: Search, variable: str, takes_arguments: bool = False) -> Compiler:
    value = search.variables[variable]
    if path := _resolve(search, value):
        return describe(search, path, variable)
    problem, meant = _fault(search, value)
    if takes_arguments and meant and problem == "holds more than a program's name":
        return describe(search, meant, variable)
    return Compiler(value, "other", variable, problem=problem, meant=meant)


def _resolve(search: Search, value: str) -> str | None:
    if not value:
        return None
    return search.program(value) if os.path.dirname(value) else search.which(value)


def _fault(search: Search, value: str) -> tuple[str, str | None]:
    """What is wrong with a variable that should name a program, and what it probably meant."""
    cleaned = value.strip("\"'; ")
    if not cleaned:
        return "is empty", None
    if search.view.is_dir(cleaned):
        inside = (search.program(os.path.join(cleaned, name)) for name in _COMPILERS_IN_A_FOLDER)
        return "is a folder", next(filter(None, inside), None)
    if meant := _resolve(search, cleaned):
        return "has quotes, spaces or a semicolon around it", meant
    if search.view.is_file(cleaned):
        return "is not a program", None
    programs = [_resolve(search, word) for word in cleaned.split()]
    if programs[0]:
        compilers = (path for path in programs if path and _kind(path))
        return "holds more than a program's name", next(compilers, None)
    return "does not exist" if os.path.dirname(cleaned) else "is not on PATH", None


def _kind(path: str) -> CompilerKind | None:
    name = os.path.basename(path).lower().removesuffix(".exe")
    return next((kind for kind, pattern in _KINDS if re.search(pattern, name)), None)


def _version(search: Search, real: str, kind: CompilerKind) -> str | None:
    """As the folders tell it: starting a compiler would cost more than the whole check."""
    if kind == "msvc":
        match = re.search(r"[\\/]MSVC[\\/](14\.[\d.]+)[\\/]", real, re.IGNORECASE)
        return match[1] if match else None
    if match := re.search(r"-(\d+(?:\.\d+)*)(?:\.exe)?$", real):
        return match[1]
    if _kind(real) != kind or kind not in ("gcc", "clang"):
        return None  # a wrapper such as ccache
    layout = ("gcc", "*", "[0-9]*") if kind == "gcc" else ("clang", "[0-9]*")
    folders = search.glob(os.path.dirname(os.path.dirname(real)), "lib", *layout)
    versions = {os.path.basename(folder) for folder in folders}
    return versions.pop() if len(versions) == 1 else None
