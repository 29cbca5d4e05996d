"""What a wheel's local version says it was built for, as in 2.2.0+cu128torch2.7.1.post3."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from torchmend.model.record import record
from torchmend.model.versions import numbers

if TYPE_CHECKING:
    from torchmend.model.wheel import Wheel

_CUDA = re.compile(r"cu(?:da)?\.?(1\d)(?:\.?(\d))?(?!\d)")
_TORCH = re.compile(
    r"(?:torch|pt)\.?([12])(?:\.(\d{1,2})(?:\.(\d))?|(\d{1,3}))(?!\d)(\.?andhigher)?"
)
_BACKEND = re.compile(r"cpu|rocm|xpu")
_ABI = re.compile(r"cxx11\.?abi(true|false|1|0)")


@record
class BuildLabel:
    torch: str | None = None  # "2.7" or "2.7.1"
    or_higher: bool = False  # built on libtorch's stable ABI
    cuda: str | None = None  # "12.8" or "12"
    cxx11_abi: bool | None = None
    backend: str | None = None  # "cpu", "rocm" or "xpu"; a CUDA build has `cuda` instead

    def fits_torch(self, version: str) -> bool | None:
        built, installed = numbers(self.torch)[:2], numbers(version)[:2]
        if not built or not installed:
            return None
        return installed >= built if self.or_higher else installed == built


@lru_cache(maxsize=4096)
def read_label(version: str) -> BuildLabel:
    local = version.partition("+")[2].lower()
    cuda, torch, abi = _CUDA.search(local), _TORCH.search(local), _ABI.search(local)
    return BuildLabel(
        torch=_torch_version(torch) if torch else None,
        or_higher=bool(torch and torch[5]),
        cuda=".".join(filter(None, cuda.groups())) if cuda else None,
        cxx11_abi=abi[1] in ("true", "1") if abi else None,
        backend=next(iter(_BACKEND.findall(local)), None),
    )


def label_of(wheel: "Wheel") -> BuildLabel:
    """Its name comes before what its publisher states: catalogues have mistakes."""
    named, stated = read_label(wheel.version), read_label(f"+{wheel.label}")
    if not wheel.label:
        return named
    torch = named if named.torch else stated
    device = named if named.cuda or named.backend else stated
    return BuildLabel(torch.torch, torch.or_higher, device.cuda, named.cxx11_abi, device.backend)


def _torch_version(match: re.Match[str]) -> str | None:
    major, minor, patch, packed = match.groups()[:4]
    if packed and len(packed) == 2 and packed[0] == "1":
        # "torch211" is 2.1.1 or 2.11, and a wrong guess would blame a wheel that fits.
        return None
    if packed and len(packed) > 1:
        minor, patch = packed[:-1], packed[-1]
    return ".".join(filter(None, (major, minor or packed, patch)))
