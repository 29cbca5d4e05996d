"""The steps that apply to an environment, in the order in which they build on each other."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from torchmend.knowledge.probes import package_probes
from torchmend.model.errors import InputError
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers

# Every Triton 3 compiles for this GPU, so it stands in where there is none.
_STAND_IN_SM = 80


@record
class Step:
    name: str
    title: str
    function: str  # in `injected.probe`
    arguments: tuple[object, ...] = ()
    needs: tuple[str, ...] = ()  # steps that must have passed
    after: tuple[str, ...] = ()  # steps that must not have failed
    concerns: tuple[str, ...] = ()  # the packages whose change it tests
    cannot_run: str | None = None
    module: str = ""  # the one that it imports, if that is all that it does
    essential: bool = False  # a release without this feature is of no use
    on_demand: bool = False  # slow, so a change is tried with it only if it bears on the step
    built_on: tuple[str, ...] = ()  # further packages whose change bears on it
    optional: bool = False  # nothing uses it, so its failure does not count
    program: str = ""  # the one that it starts; with no `function`, a plug-in that the start loads
    command: str = ""  # the user's own, run by the shell in place of `function`

    @property
    def runs_alone(self) -> bool:
        return bool(self.command or self.program)


def stack_steps(snapshot: Snapshot, sm: int | None = None) -> list[Step]:
    """`sm` is the GPU to compile for; by default the machine's first."""
    steps = [*_torch_steps(snapshot), *_triton_steps(snapshot, sm), *_compile_steps(snapshot)]
    return steps + list(_package_steps(snapshot))


def import_steps(modules: Iterable[str]) -> list[Step]:
    steps = []
    for module in modules:
        if not re.fullmatch(r"\w+(\.\w+)*", module):
            raise InputError(f"{module!r} is not a module's name, such as diffusers.models.")
        name, title = f"import:{module}", f"import {module}"
        steps.append(Step(name, title, "imports.load_users_module", (module,), module=module))
    return steps


def test_steps(command: str | None) -> list[Step]:
    if command is not None and not command.strip():
        raise InputError('--test needs a command, such as --test "python train.py".')
    return [Step("test", f"run {command}", "", command=command)] if command else []


def with_needs(steps: Sequence[Step], names: Iterable[str]) -> list[Step]:
    wanted = set(names)
    for step in reversed(steps):
        if step.name in wanted:
            wanted.update(step.needs)
    return [step for step in steps if step.name in wanted]


def _torch_steps(snapshot: Snapshot) -> Iterator[Step]:
    machine, backend = snapshot.machine, snapshot.torch and snapshot.torch.backend
    has_gpu = bool(machine.gpus) or "nvidia" in (machine.gpu_vendors or ())
    absent = None if "torch" in snapshot.installed else "torch is not installed"
    on_gpu = ("torch", "cuda")
    yield Step(
        "torch", "import torch", "pytorch.load", concerns=on_gpu, cannot_run=absent, module="torch"
    )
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
    load = Step(
        "triton",
        "import triton",
        "kernels.load",
        concerns=("triton",),
        cannot_run=absent,
        module="triton",
    )
    yield load
    if absent:
        return
    sm = sm or next((gpu.sm for gpu in snapshot.machine.gpus or () if gpu.sm), _STAND_IN_SM)
    other_vendor = snapshot.torch and snapshot.torch.backend in ("rocm", "xpu")
    nvidia = replace(
        load,
        needs=("triton",),
        module="",
        on_demand=True,
        cannot_run="torch is for another GPU" if other_vendor else None,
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
        on_demand=True,
    )


def _compile_steps(snapshot: Snapshot) -> Iterator[Step]:
    if numbers(snapshot.version_of("torch")) < (2,):
        return
    both = ("torch", "triton")
    yield Step(
        "inductor",
        "import torch.compile's backend",
        "pytorch.load_inductor",
        (bool(snapshot.tritons),),
        needs=("torch",),
        after=("triton",),
        concerns=both,
        module="torch._inductor",
    )
    if snapshot.tritons:
        yield Step(
            "torch-compile",
            "torch.compile on the GPU",
            "pytorch.compiled_function",
            ("cuda",),
            needs=("inductor", "triton-run"),
            concerns=both,
            on_demand=True,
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
            on_demand=True,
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
            module="torchvision",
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
