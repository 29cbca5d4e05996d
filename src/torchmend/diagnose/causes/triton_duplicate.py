from collections.abc import Iterator

from torchmend.diagnose.advice import triton_fix
from torchmend.model.fault import importing
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import series


def duplicate(snapshot: Snapshot) -> Iterator[Finding]:
    tritons = snapshot.tritons
    # AMD's and Intel's builds of torch bring pairs of Triton packages themselves.
    if len(tritons) < 2 or (snapshot.torch and snapshot.torch.backend in ("rocm", "xpu")):
        return
    names = tuple(triton.name for triton in tritons)
    listed = " and ".join(f"{triton.name} {triton.version}" for triton in tritons)
    harmless = "triton-windows" not in names and len({series(t.version) for t in tritons}) == 1
    fix = triton_fix(snapshot)
    yield Finding(
        "triton-duplicate",
        "warning" if harmless else "error",
        "Two Triton packages are installed over each other",
        names[::-1],
        (f"{listed} write the same files, and removing either takes the other's with it",),
        "import triton, or its kernels, depending on which files were written last",
        Fix(f"Keep one Triton. {fix.summary}", fix.goals, fix.steps),
        "likely",
        broken=importing("triton"),
    )


RULES = (duplicate,)
