from collections.abc import Iterator

from torchmend.diagnose.compilers import TRITON_FEATURES, compiling_triton, uses_msvc_headers
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import WindowsKit, WindowsTools


def missing_windows_sdk(snapshot: Snapshot) -> Iterator[Finding]:
    toolchain = compiling_triton(snapshot)
    if not toolchain or not toolchain.windows or not uses_msvc_headers(toolchain.triton_c):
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


RULES = (missing_windows_sdk,)
