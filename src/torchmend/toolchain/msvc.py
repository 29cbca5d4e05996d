"""What a developer prompt would set for MSVC, worked out from the folders in no time."""

import os

from torchmend.model.toolchain import WindowsKit
from torchmend.observe.compilers.windows import compiler_of
from torchmend.toolchain.settings import Settings


def use_msvc(settings: Settings, toolset: WindowsKit, sdk: WindowsKit) -> None:
    """VCINSTALLDIR stays unset, so that Triton keeps the compiler that it has."""
    headers = os.path.join(sdk.root, "Include", sdk.version)
    libraries = os.path.join(sdk.root, "Lib", sdk.version)
    sdk_tools = os.path.join(sdk.root, "bin", sdk.version, "x64")
    settings.add_folders("PATH", [os.path.dirname(compiler_of(toolset)), sdk_tools])
    settings.add_folders("INCLUDE", [os.path.join(toolset.root, "include")])
    settings.add_folders("INCLUDE", (os.path.join(headers, p) for p in ("ucrt", "um", "shared")))
    settings.add_folders("LIB", [os.path.join(toolset.root, "lib", "x64")])
    settings.add_folders("LIB", (os.path.join(libraries, p, "x64") for p in ("ucrt", "um")))
