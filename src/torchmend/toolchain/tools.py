"""Picks an nvcc that matches torch, and a host compiler that this nvcc accepts."""

import os
from dataclasses import replace
from pathlib import Path

from torchmend.diagnose.causes.cc_misconfigured import bad_variable
from torchmend.diagnose.causes.compiler_cuda_mismatch import rejected_compiler
from torchmend.diagnose.causes.cuda_toolkit_mismatch import other_major, toolkit_fix, wrong_toolkit
from torchmend.diagnose.causes.windows_sdk_missing import incomplete, no_sdk
from torchmend.diagnose.compilers import install_compiler_step
from torchmend.model.finding import Finding, Fix
from torchmend.model.toolchain import Compiler, CudaToolkit, Toolchain, WindowsTools
from torchmend.model.versions import numbers, series
from torchmend.observe.compilers.compilers import describe
from torchmend.observe.compilers.cuda import PIP
from torchmend.observe.compilers.search import Search
from torchmend.observe.compilers.windows import compiler_of
from torchmend.toolchain import pip_cuda
from torchmend.toolchain.activation import use_msvc, use_toolkit
from torchmend.toolchain.build_setup import BuildSetup

_GCC_VARIABLES = ("CPATH", "LIBRARY_PATH")
_LIBRARY_HEADERS = ("cublas.h", "cusparse.h", "cusolverDn.h", "cufft.h", "curand.h", "nvrtc.h")
_OLDEST_GCC = 9  # torch's headers refuse an older one


def choose_toolkit(build: BuildSetup, toolchain: Toolchain, cuda: str) -> CudaToolkit | None:
    def fit(toolkit: CudaToolkit) -> tuple[bool, ...]:
        same_major = not other_major(toolkit, cuda)
        return bool(toolkit.include_dir), same_major, toolkit.version == series(cuda)

    toolkit = max(toolchain.toolkits, key=fit, default=None)
    if toolkit and other_major(toolkit, cuda):
        build.findings.append(wrong_toolkit(toolkit, cuda, "error", toolkit_fix(cuda)))
    elif toolkit and toolkit.include_dir:
        build.choices["nvcc"] = f"{toolkit.version or 'unknown version'} in {toolkit.root}"
        _use_toolkit(build, toolkit)
        return toolkit
    else:
        lack = f"{toolkit.root} has nvcc, but no cuda_runtime.h" if toolkit else None
        evidence = lack or "no nvcc in CUDA_HOME, CUDA_PATH, PATH, the environment or usual folders"
        title = "There is no complete CUDA compiler"
        build.findings.append(
            Finding("cuda-toolkit-missing", "error", title, (), (evidence,), fix=toolkit_fix(cuda))
        )
    return None


def _use_toolkit(build: BuildSetup, toolkit: CudaToolkit) -> None:
    site, variables = build.site, build.variables
    if toolkit.found_by == PIP:
        use_toolkit(variables, str(pip_cuda.linked_tree(site)))
        return
    use_toolkit(variables, toolkit.root)
    headers, libraries = ("INCLUDE", "LIB") if site.platform == "windows" else _GCC_VARIABLES
    own = Path(toolkit.include_dir or "")
    if own.parent != Path(toolkit.root):  # conda's layout, which torch does not know
        variables.add_folders(headers, [str(own)])
    if (own.parent / "lib").is_dir() and toolkit.root != "/usr":
        variables.add_folders(libraries, [str(own.parent / "lib")])
    # torch's headers need those of cuBLAS and cuSPARSE, which a small toolkit lacks and pip has.
    for folder in (Path(root, "include") for root in pip_cuda.toolkit_roots(site)):
        if any((folder / name).exists() and not (own / name).exists() for name in _LIBRARY_HEADERS):
            variables.add_folders(headers, [str(folder)])


def choose_compiler(build: BuildSetup, toolchain: Toolchain, toolkit: CudaToolkit | None) -> None:
    search = Search(build.site, build.environ)
    if toolchain.windows:
        compiler = _choose_msvc(build, search, toolchain, toolchain.windows, toolkit)
    else:
        compiler = _choose_gcc(build, search, toolchain, toolkit)
    if compiler:
        build.choices["Compiler"] = f"{compiler.name}, {compiler.path}"
        build.findings.extend(rejected_compiler(toolkit, compiler, "error") if toolkit else ())


def _accepted(toolkit: CudaToolkit | None, compiler: Compiler) -> bool:
    return not toolkit or toolkit.accepts(compiler.kind, numbers(compiler.version)) is not False


def _choose_msvc(
    build: BuildSetup,
    search: Search,
    toolchain: Toolchain,
    windows: WindowsTools,
    toolkit: CudaToolkit | None,
) -> Compiler | None:
    variables, on_path = build.variables, toolchain.extension_cxx
    installed = {
        kit: describe(search, compiler_of(kit), "Visual Studio")
        for kit in windows.toolsets
        if not kit.missing
    }
    if not on_path:
        lacks = incomplete("MSVC", windows.toolsets) or ("no Visual Studio has the C++ tools",)
        _report_no_compiler(build, ("PATH has no cl.exe", *lacks))
        return None
    if windows.lacks_sdk:
        build.findings.append(no_sdk(windows, build.breaks))
    # Without these, setuptools and torch would each set up the newest MSVC again.
    variables.values.update(DISTUTILS_USE_SDK="1", VSCMD_ARG_TGT_ARCH="x64")
    in_x64_prompt = windows.has_include_path and on_path.path.lower().endswith(f"x64{os.sep}cl.exe")
    if in_x64_prompt and on_path.found_by == "PATH" and _accepted(toolkit, on_path):
        return on_path
    fitting = (kit for kit, compiler in installed.items() if _accepted(toolkit, compiler))
    toolset = next(fitting, windows.msvc)
    if toolset and windows.sdk:
        use_msvc(variables, toolset, windows.sdk)
    return installed[toolset] if toolset else on_path


def _choose_gcc(
    build: BuildSetup, search: Search, toolchain: Toolchain, toolkit: CudaToolkit | None
) -> Compiler | None:
    pair = {"CC": toolchain.nvcc_host, "CXX": toolchain.extension_cxx}
    faulty = [compiler for compiler in pair.values() if compiler and compiler.problem]
    build.findings.extend(bad_variable(compiler, "error", build.breaks) for compiler in faulty)
    host, cxx = pair.values()
    if faulty:
        return None
    if not host or not cxx or cxx.lacks_libc_headers:
        lack = "there is no /usr/include/stdlib.h" if host and cxx else "PATH lacks gcc or g++"
        _report_no_compiler(build, (lack,))
        return None
    rejected = next((each for each in (host, cxx) if not _accepted(toolkit, each)), None)
    if rejected and toolkit:
        for major in range(toolkit.newest_gcc or 0, _OLDEST_GCC - 1, -1):
            gcc, gxx = search.which(f"gcc-{major}"), search.which(f"g++-{major}")
            if gcc and gxx:
                build.variables.values.update(CC=gcc, CXX=gxx)
                return replace(describe(search, gxx, "PATH"), version=str(major))
    for name, compiler in (("CC", host), ("CXX", cxx)):
        if name not in build.environ:
            build.variables.values[name] = compiler.path
    return rejected or cxx


def _report_no_compiler(build: BuildSetup, evidence: tuple[str, ...]) -> None:
    fix = Fix("Install a C++ compiler", steps=(install_compiler_step(build.snapshot),))
    build.findings.append(
        Finding("cxx-compiler-missing", "error", "There is no C++ compiler", (), evidence, fix=fix)
    )
