from collections.abc import Iterator

from torchmend.diagnose.gpu import known_gpus
from torchmend.knowledge.triton import triton_series
from torchmend.model.architectures import capability
from torchmend.model.finding import Finding, Fix, Severity
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import series

# torch.compile refuses anything older.
_OLDEST_FOR_ANY_TRITON = 70


def unsupported_by_triton(snapshot: Snapshot) -> Iterator[Finding]:
    if not snapshot.tritons:
        return
    triton, gpus = snapshot.tritons[0], known_gpus(snapshot)
    known = triton_series(triton.version)
    for sm, gpu in gpus.items():
        severity: Severity = "error" if len(gpus) == 1 else "warning"
        if sm < _OLDEST_FOR_ANY_TRITON:
            limit, advice = "7.0 and later", "Use this GPU without Triton and torch.compile"
            # On Linux torch brings Triton unasked, and works without it.
            severity = severity if triton.name == "triton-windows" else "warning"
        elif known and sm < known.oldest_sm:
            limit, severity = f"{capability(known.oldest_sm)} and later", "warning"
            advice = "If kernels fail to compile, use torch 2.6 with Triton 3.2"
        elif known and known.newest_sm and sm > known.newest_sm:
            limit = f"up to {capability(known.newest_sm)}"
            advice = "Move to torch 2.7 or later, with the Triton that goes with it"
        else:
            continue
        yield Finding(
            "gpu-unsupported-by-triton",
            severity,
            f"Triton {series(triton.version)} does not support the GPU",
            (triton.name,),
            (gpu, f"{triton.name} {triton.version} supports {limit}"),
            "Triton kernels and torch.compile on that GPU",
            Fix(advice),
            "likely",
        )


RULES = (unsupported_by_triton,)
