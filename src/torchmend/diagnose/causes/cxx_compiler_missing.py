from collections.abc import Iterator

from torchmend.diagnose.causes.cc_misconfigured import bad_variable
from torchmend.diagnose.compilers import install_compiler_step
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot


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


RULES = (missing_cxx_compiler,)
