"""Which compiler each consumer picks, for the summary of `check`."""

from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import Compiler, CudaToolkit


def toolchain_rows(snapshot: Snapshot) -> list[tuple[str, str]]:
    toolchain = snapshot.toolchain
    if not toolchain or not toolchain.examined:
        return []
    rows = []
    if snapshot.tritons:
        picked = "no compiler needed" if snapshot.no_compiler_hook else None
        rows.append(("Triton C", picked or compiler_text(toolchain.triton_c)))
    if snapshot.torch:
        rows.append(("CPU compile", compiler_text(toolchain.inductor_cxx)))
    if snapshot.torch and snapshot.torch.cuda:
        host = toolchain.nvcc_host
        rows.append(("Extensions", _nvcc_text(toolchain.cuda, host.name if host else None)))
    return rows


def compiler_text(compiler: Compiler | None) -> str:
    if compiler is None:
        return "no compiler"
    if compiler.problem:
        return f"{compiler.found_by} {compiler.problem}"
    return f"{compiler.name}, from {compiler.found_by}"


def _nvcc_text(toolkit: CudaToolkit | None, host: str | None) -> str:
    if not toolkit or not toolkit.nvcc:
        return "no nvcc (needed only to build from source)"
    nvcc = f"nvcc {toolkit.version}" if toolkit.version else toolkit.nvcc
    return f"{nvcc}, from {toolkit.found_by}, with {host or 'no host compiler'}"
