"""The short summary of a stack."""

from collections.abc import Iterator
from typing import Any

from torchmend.commands.output.console import wrap
from torchmend.knowledge.stack import headline_packages
from torchmend.model.architectures import capability
from torchmend.model.environment import TorchBuild
from torchmend.model.machine import Driver, Gpu, Machine
from torchmend.model.serialize import to_data
from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import Compiler, CudaToolkit

_SYSTEMS = {"windows": "Windows", "linux": "Linux", "macos": "macOS", None: "an unknown system"}
_PLACES = {"wsl": " under WSL", "container": " in a container", "wine": " under Wine"}
_BACKENDS = {"cpu": "CPU only", "rocm": "AMD ROCm", "xpu": "Intel XPU", "mps": "Apple Metal"}
_DRIVER_STATES = {"absent": "none", "mismatched": "half updated", "failing": "failing"}


def stack_lines(snapshot: Snapshot) -> list[str]:
    return [line for label, text in stack_rows(snapshot) for line in wrap(text, f"  {label:<12} ")]


def stack_rows(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    absent = "not installed" if snapshot.lists_everything else "not listed"
    yield "Python", _python(snapshot)
    yield "torch", _torch(snapshot.torch) if snapshot.torch else absent
    yield "Triton", ", ".join(f"{t.name} {t.version}" for t in snapshot.tritons) or absent
    others = [f"{n} {v}" for n in headline_packages() if (v := snapshot.version_of(n))]
    if others:
        yield "With", ", ".join(others)
    if not snapshot.torch or snapshot.torch.backend not in ("rocm", "xpu", "mps"):
        yield "NVIDIA GPU", _gpus(snapshot.machine)
        if snapshot.machine.gpus != ():
            yield "Driver", _driver(snapshot.machine.driver)
    yield from toolchain_rows(snapshot)


def stack_data(snapshot: Snapshot) -> dict[str, Any]:
    interpreter, torch = snapshot.interpreter, snapshot.torch
    return {
        "python": interpreter.executable,
        "python_version": interpreter.version,
        "kind": interpreter.kind,
        "application": interpreter.application,
        "platform": snapshot.platform,
        "torch": torch and torch.version,
        "backend": torch and torch.backend,
        "cuda": torch and torch.cuda,
        "triton": snapshot.tritons[0].version if snapshot.tritons else None,
        "gpus": to_data(snapshot.machine.gpus),
        "driver": snapshot.machine.driver.version,
    }


def _python(snapshot: Snapshot) -> str:
    interpreter = snapshot.interpreter
    kind = None if interpreter.kind in ("unknown", "blender") else interpreter.kind
    details = ", ".join(filter(None, (kind, interpreter.application)))
    system = _SYSTEMS[snapshot.platform] + _PLACES.get(snapshot.machine.place or "", "")
    return f"{interpreter.version or 'unknown'}{f' ({details})' if details else ''} on {system}"


def _torch(torch: TorchBuild) -> str:
    build = f"CUDA {torch.cuda}" if torch.cuda else _BACKENDS.get(torch.backend or "")
    return f"{torch.version} ({build})" if build else torch.version


def _gpus(machine: Machine) -> str:
    if machine.gpus is None:
        return "none seen" if machine.driver.state == "absent" else "unknown"
    described = [_gpu(gpu) for gpu in machine.gpus]
    counts = {text: described.count(text) for text in described}
    return ", ".join(f"{n} x {text}" if n > 1 else text for text, n in counts.items()) or "none"


def _gpu(gpu: Gpu) -> str:
    memory = f", {gpu.memory_mib / 1024:.0f} GB" if gpu.memory_mib else ""
    return f"{gpu.name} (compute capability {capability(gpu.sm)}{memory})" if gpu.sm else gpu.name


def _driver(driver: Driver) -> str:
    if driver.version is None:
        return _DRIVER_STATES.get(driver.state, "unknown")
    return driver.version + (f" (runs CUDA up to {driver.max_cuda})" if driver.max_cuda else "")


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
