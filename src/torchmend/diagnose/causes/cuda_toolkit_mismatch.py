from collections.abc import Iterator

from torchmend.diagnose.causes.compiler_cuda_mismatch import rejected_compiler
from torchmend.diagnose.compilers import BUILDS
from torchmend.model.finding import Finding, Fix, Severity
from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import CudaToolkit
from torchmend.model.versions import numbers


def toolkit_fix(cuda: str) -> Fix:
    """How to get an nvcc for torch's CUDA release. NVIDIA's wheels hold one from CUDA 13 on."""
    if numbers(cuda) >= (13,):
        step = f"Run `torchmend install cuda=={cuda}`."
    else:
        step = (
            f"Install the CUDA Toolkit {cuda} (https://developer.nvidia.com/cuda-toolkit-archive), "
            f"or `conda install -c conda-forge cuda-nvcc cuda-cudart-dev cuda-version={cuda}`, "
            "and set CUDA_HOME to its folder."
        )
    return Fix(f"To build extensions, get nvcc {cuda}", steps=(step,))


def other_major(toolkit: CudaToolkit, cuda: str) -> bool:
    return toolkit.version is not None and numbers(toolkit.version)[:1] != numbers(cuda)[:1]


def wrong_toolkit(toolkit: CudaToolkit, cuda: str, severity: Severity, fix: Fix) -> Finding:
    return Finding(
        "cuda-toolkit-mismatch",
        severity,
        f"The CUDA toolkit is {toolkit.version}, but torch was built with {cuda}",
        evidence=(
            f"torch takes {toolkit.root} (from {toolkit.found_by}), and builds extensions only "
            "with its own major version",
        ),
        breaks=BUILDS,
        fix=fix,
    )


def unusable_toolkit(snapshot: Snapshot) -> Iterator[Finding]:
    toolchain, cuda = snapshot.toolchain, snapshot.torch and snapshot.torch.cuda
    if not toolchain or not toolchain.cuda or not cuda:
        return
    toolkit = toolchain.cuda
    fix = toolkit_fix(cuda)
    fitting = (kit for kit in toolchain.toolkits if kit.version and not other_major(kit, cuda))
    if other := next(fitting, None):
        step = f"Set CUDA_HOME to {other.root}, or use `torchmend build`, which picks it."
        fix = Fix(f"To build extensions, use CUDA {other.version}", steps=(step,))
    if not toolkit.exists:
        yield Finding(
            "cuda-toolkit-missing",
            "note",
            f"{toolkit.found_by} names a folder that does not exist",
            evidence=(f"{toolkit.found_by} is [{toolkit.root}]",),
            breaks=BUILDS,
            fix=fix,
        )
    elif toolkit.nvcc and other_major(toolkit, cuda):
        yield wrong_toolkit(toolkit, cuda, "note", fix)
    elif toolkit.nvcc and toolchain.nvcc_host:
        yield from rejected_compiler(toolkit, toolchain.nvcc_host, "note")


RULES = (unusable_toolkit,)
