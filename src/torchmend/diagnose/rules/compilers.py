"""The C compiler that Triton needs to run any kernel, and the C++ compiler of torch.compile."""

from collections.abc import Iterator

from torchmend.model.finding import Finding, Fix, Goal, Severity
from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import Compiler, Toolchain, WindowsKit, WindowsTools

TRITON_FEATURES = "every Triton kernel, and torch.compile on the GPU"
BUILD_TOOLS_STEP = (
    'Install the Build Tools for Visual Studio with the workload "Desktop development with C++": '
    "https://visualstudio.microsoft.com/visual-cpp-build-tools/"
)


def install_compiler_step(snapshot: Snapshot) -> str:
    if snapshot.platform == "windows":
        return BUILD_TOOLS_STEP
    if snapshot.platform == "macos":
        return "Install Apple's command line tools: xcode-select --install"
    return (
        "Install gcc and g++: `sudo apt install build-essential` on Debian and Ubuntu, "
        "`sudo dnf install gcc gcc-c++` on Fedora."
    )


def compiling_triton(snapshot: Snapshot) -> Toolchain | None:
    """The toolchain, if a Triton is installed that will call a C compiler."""
    toolchain = snapshot.toolchain
    needed = snapshot.tritons and not snapshot.no_compiler_hook
    return toolchain if needed and toolchain and toolchain.examined else None


def missing_c_compiler(snapshot: Snapshot) -> Iterator[Finding]:
    toolchain = compiling_triton(snapshot)
    if not toolchain or (toolchain.triton_c and not toolchain.triton_c.lacks_libc_headers):
        return
    if toolchain.triton_c:
        evidence = [f"{toolchain.triton_c.path} has no C library headers: no /usr/include/stdlib.h"]
    else:
        names = "cl, gcc or clang" if toolchain.windows else "gcc or clang"
        evidence = [f"CC is not set, and PATH has no {names}"]
    if toolchain.unreachable_tcc:
        evidence.append(
            f"Triton brings {toolchain.unreachable_tcc}, but looks for it only in "
            f"{snapshot.interpreter.site_packages}"
        )
    yield Finding(
        "c-compiler-missing",
        "error",
        "Triton has no C compiler to build its launcher with",
        evidence=tuple(evidence),
        breaks=TRITON_FEATURES,
        fix=_c_compiler_fix(snapshot, toolchain),
    )


def _c_compiler_fix(snapshot: Snapshot, toolchain: Toolchain) -> Fix:
    from torchmend.injected.launcher import supports

    step = install_compiler_step(snapshot)
    if toolchain.unreachable_tcc:
        step = f"Set the variable CC to {toolchain.unreachable_tcc}"
    if not supports(snapshot.tritons[0].version):
        return Fix("Give Triton a C compiler", steps=(step,))
    return Fix(
        "Let Triton launch its kernels without a C compiler",
        goals=(Goal("repair", "no-compiler"),),
        steps=(f"Or instead: {step}",),
    )


def misconfigured_cc(snapshot: Snapshot) -> Iterator[Finding]:
    toolchain = compiling_triton(snapshot)
    if not toolchain:
        return
    compiler = toolchain.triton_c
    if compiler and compiler.problem:
        yield bad_variable(compiler, "error", TRITON_FEATURES)
    elif toolchain.windows and toolchain.windows.half_set_prompt and _searches_msvc(compiler):
        yield Finding(
            "cc-misconfigured",
            "error",
            "A developer prompt's variables are half set",
            evidence=("VCINSTALLDIR is set but VCToolsVersion is not; Triton needs both or none",),
            breaks=TRITON_FEATURES,
            fix=Fix("Remove VCINSTALLDIR", steps=("Remove the variable VCINSTALLDIR.",)),
        )


def _searches_msvc(compiler: Compiler | None) -> bool:
    settled_earlier = compiler and compiler.found_by == "CC"
    return not settled_earlier or _uses_msvc_headers(compiler)


def _uses_msvc_headers(compiler: Compiler | None) -> bool:
    return compiler is not None and compiler.kind in ("msvc", "clang-cl")


def bad_variable(compiler: Compiler, severity: Severity, breaks: str) -> Finding:
    variable = compiler.found_by
    remove = f"Remove the variable {variable}"
    step = f"Set {variable} to {compiler.meant}, or remove it" if compiler.meant else remove
    return Finding(
        "cc-misconfigured",
        severity,
        f"The variable {variable} does not name a compiler",
        evidence=(f"{variable} is [{compiler.path}], which {compiler.problem}",),
        breaks=breaks,
        fix=Fix(f"Correct {variable}", steps=(f"{step}, then open a new terminal.",)),
    )


def missing_windows_sdk(snapshot: Snapshot) -> Iterator[Finding]:
    toolchain = compiling_triton(snapshot)
    if not toolchain or not toolchain.windows or not _uses_msvc_headers(toolchain.triton_c):
        return
    if toolchain.windows.lacks_sdk:
        yield no_sdk(toolchain.windows, TRITON_FEATURES)


def no_sdk(windows: WindowsTools, breaks: str) -> Finding:
    step = "In the Visual Studio Installer choose Modify, and add a Windows 10 or 11 SDK."
    return Finding(
        "windows-sdk-missing",
        "error",
        "MSVC has no complete Windows SDK to compile with",
        evidence=incomplete("Windows SDK", windows.sdks) or ("no Windows SDK is installed",),
        breaks=breaks,
        fix=Fix("Install the Windows SDK", steps=(step,)),
    )


def incomplete(name: str, kits: tuple[WindowsKit, ...]) -> tuple[str, ...]:
    return tuple(
        f"{name} {kit.version} in {kit.root} lacks {kit.missing[0]}" for kit in kits if kit.missing
    )


def missing_cxx_compiler(snapshot: Snapshot) -> Iterator[Finding]:
    """A note only: most people never compile for the CPU."""
    toolchain = snapshot.toolchain
    if not toolchain or not toolchain.examined or "torch" not in snapshot.installed:
        return
    compiler = toolchain.inductor_cxx
    if compiler and compiler.problem:
        yield bad_variable(compiler, "warning", "torch.compile on the CPU")
    if compiler:
        return
    windows = toolchain.windows
    evidence = [f"CXX is not set, and PATH has no {'cl' if windows else 'g++'}"]
    step = install_compiler_step(snapshot)
    if windows and windows.msvc and windows.sdk:
        evidence.append(f"MSVC {windows.msvc.version} is installed, but torch does not look for it")
        step = "Start your program with `torchmend run -- ...`, or from a developer prompt."
    yield Finding(
        "cxx-compiler-missing",
        "note",
        "There is no C++ compiler, which only torch.compile on the CPU needs",
        evidence=tuple(evidence),
        fix=Fix(f"Only if you need that: {step}"),
    )


RULES = (missing_c_compiler, misconfigured_cc, missing_windows_sdk, missing_cxx_compiler)
