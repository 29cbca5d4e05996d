"""Compilers, CUDA toolkits and the folders that they work in."""

from collections.abc import Iterator

from torchmend.diagnose.rules import compilers, cuda_toolkit, work_folders
from torchmend.model.finding import Unchecked
from torchmend.model.snapshot import Snapshot


def unknown_toolchain(snapshot: Snapshot) -> Iterator[Unchecked]:
    toolchain = snapshot.toolchain
    if toolchain and not toolchain.examined:
        yield Unchecked("compilers", "the environment belongs to another system")
    elif not toolchain and snapshot.origin == "text" and snapshot.tritons:
        yield Unchecked("Triton's C compiler", "a pasted report does not show it")


RULES = (unknown_toolchain, *compilers.RULES, *cuda_toolkit.RULES, *work_folders.RULES)
