"""How each Triton series talks to the CUDA driver, and how to tell that one really does.

The source of each row is `backends/nvidia/driver.py` and `driver.c` in that series' wheels.
"""

from __future__ import annotations

import re
import zlib
from typing import NamedTuple


class Interface(NamedTuple):
    fingerprint: str
    # What the C launch function takes beside the grid, the kernel's metadata and its arguments.
    options: tuple[str, ...] = ()
    one_module: bool = False  # `cuda_utils` launches too: there is no module for each signature
    prefers_launch_ex: bool = True  # else `cuLaunchKernel` serves launches with no attributes
    half_scalars: bool = True  # else fp16 and bf16 scalars are passed as fp32
    byte_bools: bool = False  # else i1 and u1 take four bytes
    reports_max_threads: bool = True
    padded_descriptors: bool = True  # else the caller brings the tensor map's memory
    oversized_shared_memory: bool = False


_SCRATCH = ("cooperative", "pdl", "scratch")
_PROFILE = (*_SCRATCH, "profile_scratch")
_EARLY = Interface(
    "",
    prefers_launch_ex=False,
    half_scalars=False,
    reports_max_threads=False,
    padded_descriptors=False,
)

INTERFACES = {
    "3.2": _EARLY._replace(fingerprint="825da26d"),
    "3.3": _EARLY._replace(fingerprint="9b88a194", options=("cooperative", "scratch")),
    "3.4": Interface("94cdd26f", _SCRATCH, padded_descriptors=False),
    "3.5": Interface("82f7e6ee", _PROFILE, byte_bools=True),
    "3.6": Interface("a9c30430", _PROFILE, byte_bools=True),
    "3.7": Interface("1c3c3353", _PROFILE, one_module=True),
    "3.8": Interface("87d7b5bf", _PROFILE, one_module=True, oversized_shared_memory=True),
    "3.9": Interface("db2e6ff6", _PROFILE, one_module=True, oversized_shared_memory=True),
}

_CONTRACT = re.compile(
    r"""\b(?:cu[A-Z]\w+(?=\() | CU_\w+)  # the driver's functions and constants
    | "i{3}[\w()*]*" | "[Ks][A-Za-z\#]*"(?=,\s*&)  # formats of arguments
    | "[iubf]\w?\d+":\ "\w+"  # C types of scalars
    | "&\w+"  # hidden kernel parameters
    """,
    re.VERBOSE,
)


def release_series(version: str) -> str | None:
    """`3.5` for `3.5.1` or `3.5.1.post22`; None for a nightly or private build."""
    match = re.fullmatch(r"(\d+\.\d+)(\.\d+)*(\.post\d+)?", version)
    return match[1] if match else None


def fingerprint(source: str) -> str:
    """A digest of what a Triton's driver sources pass to the CUDA driver.

    Nightly builds and forks bear a release's version while they pass something else. The digest
    is blind to what differs between the builds of one release: layout, comments, the platform.
    """
    terms = sorted(set(_CONTRACT.findall(source)))
    return f"{zlib.crc32(' '.join(terms).encode()):08x}"
