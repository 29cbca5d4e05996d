from collections.abc import Iterator

from torchmend.diagnose.compilers import BUILDS
from torchmend.model.finding import Finding, Fix, Severity
from torchmend.model.toolchain import Compiler, CudaToolkit
from torchmend.model.versions import numbers


def rejected_compiler(
    toolkit: CudaToolkit, compiler: Compiler, severity: Severity
) -> Iterator[Finding]:
    if toolkit.accepts(compiler.kind, numbers(compiler.version)) is not False:
        return
    if compiler.kind == "msvc" and toolkit.msvc_range:
        lowest, highest = (f"14.{number - 1900}" for number in toolkit.msvc_range)
        accepted = f"MSVC {lowest} to {highest}"
        step = f"In the Visual Studio Installer, under Individual components, add {accepted}."
    else:
        newest = toolkit.newest_gcc if compiler.kind == "gcc" else toolkit.newest_clang
        accepted = f"{compiler.kind} {newest} or older"
        step = f"Install {accepted} with its C++ compiler, and set CC and CXX to them."
    yield Finding(
        "compiler-cuda-mismatch",
        severity,
        f"nvcc {toolkit.version} does not accept {compiler.name}",
        evidence=(
            f"crt/host_config.h in {toolkit.include_dir} accepts {accepted}",
            f"the host compiler is {compiler.path} (from {compiler.found_by})",
        ),
        breaks=BUILDS,
        fix=Fix(f"To build extensions, use {accepted}", steps=(step,)),
    )
