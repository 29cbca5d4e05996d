from collections.abc import Iterator

from torchmend.diagnose.compilers import TRITON_FEATURES, compiling_triton, install_compiler_step
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import Toolchain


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


RULES = (missing_c_compiler,)
