"""The steps that apply to an environment, in the order in which they build on each other."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from torchmend.knowledge.probes import package_probes
from torchmend.model.errors import InputError
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers
from torchmend.system.files import FileView

# Every Triton 3 compiles for this GPU, so it stands in where there is none.
_STAND_IN_SM = 80
_COMPILED = re.compile(r"^(\w+)(?:/[^,\n]*|\.[\w-]+)?\.(?:so|pyd),", re.MULTILINE)


@dataclass(frozen=True)
class Step:
    name: str
    title: str
    function: str  # in `runtime.probe`
    arguments: tuple[object, ...] = ()
    needs: tuple[str, ...] = ()  # steps that must have passed
    after: tuple[str, ...] = ()  # steps that must not have failed
    concerns: tuple[str, ...] = ()  # the packages whose change it tests
    cannot_run: str | None = None


def stack_steps(snapshot: Snapshot, sm: int | None = None) -> list[Step]:
    """`sm` is the GPU to compile for; by default the machine's first."""
    steps = [*_torch_steps(snapshot), *_triton_steps(snapshot, sm), *_compile_steps(snapshot)]
    return steps + list(_package_steps(snapshot))


def import_steps(modules: Iterable[str]) -> list[Step]:
    steps = []
    for module in modules:
        if not re.fullmatch(r"\w+(\.\w+)*", module):
            raise InputError(f"{module!r} is not a module's name, such as diffusers.models.")
        steps.append(Step(f"import:{module}", f"import {module}", "pytorch.load_module", (module,)))
    return steps


def extension_steps(snapshot: Snapshot, packages: Iterable[str]) -> Iterator[Step]:
    """Imports of whatever holds compiled code, for the packages that are linked against torch."""
    linked = snapshot.native.sound if snapshot.native else ()
    known = {"torch", "torchvision", *(probe.name for probe in package_probes())}
    for name in (name for name in packages if name in linked and name not in known):
        record = os.path.join(snapshot.installed[name].metadata_path or "", "RECORD")
        for module in dict.fromkeys(_COMPILED.findall(FileView().read_text(record) or "")):
            step = import_steps([module])[0]
            yield replace(
                step, function="pytorch.load_extension", needs=("torch",), concerns=(name,)
            )


def _torch_steps(snapshot: Snapshot) -> Iterator[Step]:
    machine, backend = snapshot.machine, snapshot.torch and snapshot.torch.backend
    has_gpu = bool(machine.gpus) or "nvidia" in (machine.gpu_vendors or ())
    absent = None if "torch" in snapshot.installed else "torch is not installed"
    on_gpu = ("torch", "cuda")
    yield Step("torch", "import torch", "pytorch.load", concerns=on_gpu, cannot_run=absent)
    if "numpy" in snapshot.installed:
        title, concerns = "exchange data with NumPy", ("torch", "numpy")
        yield Step("numpy", title, "pytorch.numpy_bridge", needs=("torch",), concerns=concerns)
    arguments = (has_gpu and backend not in ("rocm", "xpu"),)
    yield Step(
        "gpu", "compute on the GPU", "pytorch.gpu_operation", arguments, ("torch",), concerns=on_gpu
    )
    yield Step("cublas", "multiply with cuBLAS", "pytorch.cublas", needs=("gpu",), concerns=on_gpu)
    yield Step("cudnn", "convolve with cuDNN", "pytorch.cudnn", needs=("gpu",), concerns=on_gpu)


def _triton_steps(snapshot: Snapshot, sm: int | None) -> Iterator[Step]:
    absent = None if snapshot.tritons else "Triton is not installed"
    load = Step("triton", "import triton", "kernels.load", concerns=("triton",), cannot_run=absent)
    yield load
    if absent:
        return
    sm = sm or next((gpu.sm for gpu in snapshot.machine.gpus or () if gpu.sm), _STAND_IN_SM)
    other_vendor = snapshot.torch and snapshot.torch.backend in ("rocm", "xpu")
    nvidia = replace(
        load, needs=("triton",), cannot_run="torch is for another GPU" if other_vendor else None
    )
    yield replace(
        nvidia,
        name="triton-helper",
        title="build Triton's C helper",
        function="kernels.build_helper",
    )
    yield replace(
        nvidia,
        name="triton-compile",
        title="compile a Triton kernel",
        function="kernels.compile_kernel",
        arguments=(sm,),
    )
    yield Step(
        "triton-run",
        "run a Triton kernel",
        "kernels.run_kernel",
        needs=("triton", "gpu"),
        after=("triton-helper", "triton-compile"),
        concerns=("triton", "torch"),
    )


def _compile_steps(snapshot: Snapshot) -> Iterator[Step]:
    if numbers(snapshot.version_of("torch")) < (2,):
        return
    both = ("torch", "triton")
    if snapshot.tritons:
        title = "import torch.compile's backend"
        yield Step("inductor", title, "pytorch.load_inductor", needs=both, concerns=both)
        yield Step(
            "torch-compile",
            "torch.compile on the GPU",
            "pytorch.compiled_function",
            ("cuda",),
            needs=("inductor", "triton-run"),
            concerns=both,
        )
    if not snapshot.machine.gpus:
        has_compiler = snapshot.toolchain and snapshot.toolchain.inductor_cxx
        yield Step(
            "torch-compile-cpu",
            "torch.compile on the CPU",
            "pytorch.compiled_function",
            ("cpu",),
            needs=("torch",),
            after=("inductor",),
            cannot_run=None if has_compiler else "there is no C++ compiler",
        )


def _package_steps(snapshot: Snapshot) -> Iterator[Step]:
    if "torchvision" in snapshot.installed:
        yield Step(
            "import:torchvision",
            "import torchvision",
            "pytorch.vision_operator",
            needs=("torch",),
            concerns=("torch", "torchvision"),
        )
    for probe in package_probes():
        if probe.name not in snapshot.installed:
            continue
        concerns = ("torch", probe.name)
        load = replace(import_steps([probe.module])[0], needs=("torch",), concerns=concerns)
        yield load
        if probe.attention:
            yield Step(
                f"attention:{probe.name}",
                f"attention with {probe.name}",
                "pytorch.attention",
                (probe.module, probe.attention, probe.heads_first, probe.tolerance),
                needs=(load.name, "gpu"),
                concerns=concerns,
            )
