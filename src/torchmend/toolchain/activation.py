"""The settings under which a program finds the environment's CUDA libraries and a compiler."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from torchmend.injected.activation import sitecustomize
from torchmend.model.errors import InputError, TorchmendError
from torchmend.model.toolchain import Compiler, Toolchain, WindowsKit
from torchmend.observe.compilers import collect_toolchain
from torchmend.observe.compilers.compilers import CONDA
from torchmend.observe.compilers.cuda import PIP
from torchmend.observe.compilers.search import program_folders
from torchmend.observe.compilers.windows import compiler_of
from torchmend.observe.site import Site
from torchmend.system.disk import write_atomically
from torchmend.system.memo import cache_folder
from torchmend.toolchain import pip_cuda
from torchmend.toolchain.variables import Variables


def activation(site: Site, environ: Mapping[str, str], pip_cuda_first: bool = False) -> Variables:
    """With `pip_cuda_first`, pip's CUDA also replaces Triton's own and any other toolkit."""
    if site.foreign:
        raise InputError("This environment belongs to another system; run torchmend there.")
    toolchain = collect_toolchain(site, environ)
    variables = Variables()
    own = program_folders(site.interpreter, site.platform, environ.get("PATH", ""))
    variables.add_folders("PATH", own)
    libraries = pip_cuda.library_folders(site)
    variables.add_folders("PATH" if site.platform == "windows" else "LD_LIBRARY_PATH", libraries)
    _mend_compilers(variables, toolchain)
    if pip_cuda_first:
        _force_pip_cuda(variables, site)
    try:
        if libraries and site.platform == "windows":
            variables.add_folders("PYTHONPATH", [_startup_folder(sitecustomize(libraries))])
        if not pip_cuda_first and _wants_pip_cuda(site, toolchain):
            use_toolkit(variables, str(pip_cuda.linked_tree(site)))
    except OSError as error:  # most programs do without these, so let this one start
        variables.notes += [f"Some settings are left out; TORCHMEND_CACHE_DIR may help: {error}"]
    return variables


def use_toolkit(variables: Variables, root: str) -> None:
    variables.values["CUDA_HOME"] = variables.values["CUDA_PATH"] = root
    variables.add_folders("PATH", [os.path.join(root, "bin")])


def use_msvc(variables: Variables, toolset: WindowsKit, sdk: WindowsKit) -> None:
    """As a developer prompt would, but without VCINSTALLDIR: Triton keeps its own compiler."""
    headers = os.path.join(sdk.root, "Include", sdk.version)
    libraries = os.path.join(sdk.root, "Lib", sdk.version)
    sdk_tools = os.path.join(sdk.root, "bin", sdk.version, "x64")
    variables.add_folders("PATH", [os.path.dirname(compiler_of(toolset)), sdk_tools])
    variables.add_folders("INCLUDE", [os.path.join(toolset.root, "include")])
    variables.add_folders("INCLUDE", (os.path.join(headers, p) for p in ("ucrt", "um", "shared")))
    variables.add_folders("LIB", [os.path.join(toolset.root, "lib", "x64")])
    variables.add_folders("LIB", (os.path.join(libraries, p, "x64") for p in ("ucrt", "um")))


def _startup_folder(source: str) -> str:
    name = hashlib.sha256(source.encode()).hexdigest()[:10]
    module = Path(cache_folder(), "startup", name, "sitecustomize.py").absolute()
    if not module.exists():
        write_atomically(str(module), source)
    return str(module.parent)


def _mend_compilers(variables: Variables, toolchain: Toolchain) -> None:
    _mend_variable(variables, "CC", toolchain.triton_c)
    _mend_variable(variables, "CXX", toolchain.inductor_cxx)
    if toolchain.unreachable_tcc:
        variables.values["CC"] = toolchain.unreachable_tcc
    windows = toolchain.windows
    if windows and windows.half_set_prompt:
        variables.values["VCINSTALLDIR"] = None
    # Even a cl that is on PATH lacks its headers outside a developer prompt.
    if windows and windows.msvc and windows.sdk and not windows.has_include_path:
        cxx = toolchain.extension_cxx
        own = (kit for kit in windows.toolsets if cxx and kit.version == cxx.version)
        use_msvc(variables, next(own, windows.msvc), windows.sdk)


def _mend_variable(variables: Variables, name: str, compiler: Compiler | None) -> None:
    if compiler and compiler.problem:
        variables.values[name] = compiler.meant
        outcome = f"set to {compiler.meant}" if compiler.meant else "left out"
        variables.notes.append(f"{name} {compiler.problem}, so it is {outcome}.")
    elif compiler and compiler.found_by == CONDA:
        variables.values[name] = compiler.path


def _wants_pip_cuda(site: Site, toolchain: Toolchain) -> bool:
    """Only where it takes nothing away: Triton's own CUDA, the user's choice or an nvcc."""
    roots = [*pip_cuda.toolkit_roots(site), str(pip_cuda.tree_path(site))]
    if pip_cuda.missing_parts(site, roots) or pip_cuda.bundled_import_library(site):
        return False
    current = toolchain.cuda
    if not current or not current.nvcc:
        return not (current and current.exists and current.found_by.startswith("CUDA_"))
    has_nvcc = any(toolkit.found_by == PIP for toolkit in toolchain.toolkits)
    return has_nvcc and not current.found_by.startswith("CUDA_")


def _force_pip_cuda(variables: Variables, site: Site) -> None:
    missing = pip_cuda.missing_parts(site, pip_cuda.toolkit_roots(site))
    if lacking := [part for part in missing if part != pip_cuda.IMPORT_LIBRARY]:
        raise TorchmendError(
            f"pip's CUDA in this environment has no {lacking[0]}. "
            "`torchmend install cuda` completes it."
        )
    tree = pip_cuda.linked_tree(site)
    if pip_cuda.missing_parts(site, [str(tree)]):
        from torchmend.toolchain.import_libraries import add_import_libraries  # slow to import

        add_import_libraries(site, tree)
    use_toolkit(variables, str(tree))
    if site.platform == "windows":
        ptxas = str(tree / "bin" / "ptxas.exe")
        # triton-windows renamed the variable in 3.4.
        variables.values["TRITON_PTXAS_PATH"] = variables.values["TRITON_PTXAS.EXE_PATH"] = ptxas
    else:
        variables.values["TRITON_PTXAS_PATH"] = str(tree / "bin" / "ptxas")
