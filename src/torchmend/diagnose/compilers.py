"""What the causes about compilers and their folders share."""

from collections.abc import Iterator

from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import (
    Compiler,
    Toolchain,
    WorkFolder,
)

TRITON_FEATURES = "every Triton kernel, and torch.compile on the GPU"
BUILD_TOOLS_STEP = (
    'Install the Build Tools for Visual Studio with the workload "Desktop development with C++": '
    "https://visualstudio.microsoft.com/visual-cpp-build-tools/"
)
BUILDS = "building CUDA extensions from source"
CACHE_OWNERS = {"triton": "Triton's cache", "inductor": "torch.compile's cache"}
CACHE_FEATURES = {"triton": TRITON_FEATURES, "inductor": "torch.compile"}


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


def uses_msvc_headers(compiler: Compiler | None) -> bool:
    return compiler is not None and compiler.kind in ("msvc", "clang-cl")


def caches_in_use(snapshot: Snapshot) -> Iterator[WorkFolder]:
    used = {"triton": bool(snapshot.tritons), "inductor": "torch" in snapshot.installed}
    folders = snapshot.toolchain.folders if snapshot.toolchain else ()
    return (folder for folder in folders if used.get(folder.role))
