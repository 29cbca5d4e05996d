"""The GPUs that torch and its extensions were compiled for, from their fat binaries."""

from torchmend.knowledge.libraries import module_use
from torchmend.model.native import GpuCode
from torchmend.model.versions import numbers
from torchmend.observe.native.by_name import variant_in_use
from torchmend.observe.native.package import Package
from torchmend.observe.native.process import AnyProcess

_TORCH_LIBRARIES = ("libtorch_cuda.so", "torch_cuda.dll")
_SAMPLED_TORCH_FILES = 32
_MAX_EXTENSION_FILES = 1000


def torch_architectures(process: AnyProcess) -> tuple[str, ...]:
    """The targets of torch's ordinary kernels; a few special ones have others."""
    for name in _TORCH_LIBRARIES:
        if pick := process.loaded.get(name):
            counts = pick.library.gpu_targets(_SAMPLED_TORCH_FILES)
            for targets, count in counts.most_common(1):
                return _in_order(targets) if 2 * count > counts.total() else ()
    return ()


def package_code(package: Package) -> GpuCode | None:
    """Everything that any of its kernels can run on, so that a GPU outside this has none."""
    variant = variant_in_use(package)
    files, targets, essential = [], set[str](), variant is not None
    for module in [variant] if variant else package.extensions:
        counts = module.gpu_targets(_MAX_EXTENSION_FILES)
        if counts.total() >= _MAX_EXTENSION_FILES:
            return None
        if any(counts):
            files.append(package.process.site.short(module.path))
            targets.update(*counts)
            row = module_use(package.name, module.name)
            essential = essential or (row is not None and row.need in ("import", "main"))
    return GpuCode(package.name, tuple(files), _in_order(targets), essential) if files else None


def _in_order(targets: frozenset[str] | set[str]) -> tuple[str, ...]:
    def place(target: str) -> tuple[bool, tuple[int, ...], str]:
        kind, _, number = target.partition("_")
        return kind != "sm", numbers(number), number

    return tuple(sorted(targets, key=place))
