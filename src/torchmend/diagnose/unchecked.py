"""Rules that find no cause, and only say what could not be checked."""

from collections.abc import Iterator

from torchmend.knowledge.releases import torch_release, torch_releases
from torchmend.model.finding import Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers


def opaque_start_up(snapshot: Snapshot) -> Iterator[Unchecked]:
    if paths := snapshot.interpreter.opaque_pth_files:
        names = ", ".join(path.replace("\\", "/").rpartition("/")[2] for path in paths)
        yield Unchecked(
            "what start-up code adds to the search path", f"torchmend does not run {names}"
        )


def newer_than_tables(snapshot: Snapshot) -> Iterator[Unchecked]:
    torch, known = snapshot.torch, torch_releases()
    if torch is None or not known or torch_release(torch.version):
        return
    why = f"torchmend's tables hold releases {known[0].version} to {known[-1].version} only"
    if numbers(torch.version) > numbers(known[-1].version):
        why = (
            "it is newer than what torchmend knows: its tables end with torch "
            f"{known[-1].version} of {known[-1].released}; a newer torchmend has newer ones"
        )
    yield Unchecked(f"which versions go with torch {torch.version}", why)


def unknown_machine(snapshot: Snapshot) -> Iterator[Unchecked]:
    machine = snapshot.machine
    other_maker = snapshot.torch and snapshot.torch.backend in ("rocm", "xpu", "mps")
    if other_maker or machine.driver.state not in ("unknown", "working"):
        return
    why = machine.driver.detail or "the text does not show it"
    if snapshot.foreign:
        why = "the environment belongs to another system"
    if machine.gpus is None:
        yield Unchecked("GPU", f"{why}; --gpu states it")
    for gpu in machine.gpus or ():
        if gpu.sm is None:
            yield Unchecked("GPU", f"torchmend does not know the {gpu.name}; --gpu smXY states it")
    if machine.driver.version is None and machine.gpus != ():
        yield Unchecked("driver", f"{why}; --driver states it")


def unknown_toolchain(snapshot: Snapshot) -> Iterator[Unchecked]:
    toolchain = snapshot.toolchain
    if toolchain and not toolchain.examined:
        yield Unchecked("compilers", "the environment belongs to another system")
    elif not toolchain and snapshot.origin == "text" and snapshot.tritons:
        yield Unchecked("Triton's C compiler", "a pasted report does not show it")


RULES = (opaque_start_up, newer_than_tables, unknown_machine, unknown_toolchain)
