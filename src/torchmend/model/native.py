"""What the loader models found."""

from torchmend.model.fault import LoadFault
from torchmend.model.finding import Unchecked
from torchmend.model.record import record


@record
class GpuCode:
    """The targets that any of a package's kernels were compiled for."""

    package: str
    files: tuple[str, ...]
    targets: tuple[str, ...]  # "sm_86" is machine code, "compute_90" PTX
    essential: bool = False  # the package is known to have no other way to do its job


@record
class NativeReport:
    """The outcome of loading the stack's native modules on paper."""

    faults: tuple[LoadFault, ...] = ()
    sound: tuple[str, ...] = ()  # the packages whose modules link to torch, and all resolve
    torch_architectures: tuple[str, ...] = ()  # empty if unknown, or not a CUDA build
    gpu_code: tuple[GpuCode, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    libraries_read: int = 0
