from collections.abc import Iterator

from torchmend.diagnose.compilers import TRITON_FEATURES, compiling_triton, uses_msvc_headers
from torchmend.model.finding import Finding, Fix, Severity
from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import Compiler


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
    return not settled_earlier or uses_msvc_headers(compiler)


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


RULES = (misconfigured_cc,)
