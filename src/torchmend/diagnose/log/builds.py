"""The output of a build: what was built, for which GPUs, and what its tools complained of."""

import re
from collections.abc import Iterator

from torchmend.knowledge.signatures import markers
from torchmend.knowledge.sources import prebuilt_package
from torchmend.model.architectures import capability, runs_on
from torchmend.model.finding import Finding, Fix
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import normalize_name
from torchmend.observe.text.log import Log

_DIAGNOSTICS = {
    "the MSVC linker": r"(?:fatal )?error LNK\d{4}",
    "MSVC": r"(?:fatal )?error [CD]\d{4}",
    "nvcc": r"^nvcc (?:fatal|error)|\.cuh?\(\d+\): (?:catastrophic )?error",
    "ptxas": r"^ptxas\b.{0,300}\b(?:fatal|error) ?:",
    "TinyCC": r"^tcc: error",
    "the linker": r"\bld(?:\.\w{1,4})?: (?:error|cannot)|undefined reference to",
    "the C or C++ compiler": r":\d+(?::\d+)?: (?:fatal )?error:",
}
_BUILT = re.compile(
    r"(?:building wheel for|failed to build|building editable for) `?([a-z][\w.-]{0,60})"
    r"|building '(\w{1,60})[\w.]{0,100}' extension"
)
_JOBS = re.compile(r"max_jobs\W{1,6}(\d{1,4})")
_TARGET = re.compile(r"code=\[?((?:sm|compute)_?\d{2,3}[af]?)")
_STATED_TARGETS = re.compile(r"target compute capabilities: (.{1,100})")
_MANY_JOBS = 8  # a job that compiles attention kernels takes several GB


@record
class ToolError:
    tool: str
    line: int


def first_tool_error(log: Log) -> ToolError | None:
    """The first complaint of a compiler or linker; the later ones mostly follow from it."""
    for index, line in enumerate(log.lines):
        if "error" in line or "fatal" in line or "ld" in line:
            for tool, pattern in _DIAGNOSTICS.items():
                if re.search(pattern, line):
                    return ToolError(tool, index)
    return None


def build_remarks(log: Log, snapshot: Snapshot) -> Iterator[Finding]:
    """What would go wrong next, or would spare the build."""
    text = log.whole.lowered
    built = _BUILT.search(text)
    if not built:
        return
    package = normalize_name(built[1] or built[2])
    targets = _targets(text)
    unserved = [
        gpu
        for gpu in snapshot.machine.gpus or ()
        if targets and gpu.sm and not runs_on(targets, gpu.sm)
    ]
    if unserved:
        yield _wrong_target(package, targets, unserved[0].name, unserved[0].sm or 0)
    if remarks := tuple(_remarks(log, package, [] if snapshot.machine.gpus else targets)):
        yield Finding("build-advice", "note", f"More on this build of {package}", (), remarks)


def _targets(text: str) -> list[str]:
    targets = [re.sub(r"_?(?=\d)", "_", target, count=1) for target in _TARGET.findall(text)]
    stated = _STATED_TARGETS.search(text)
    if stated and not targets:
        targets = [f"sm_{high}{low}" for high, low in re.findall(r"(\d\d?)\.(\d)", stated[1])]
    return list(dict.fromkeys(targets))


def _listed(targets: list[str]) -> str:
    numbers = sorted({int(re.sub(r"\D", "", target)) for target in targets})
    return ", ".join(map(capability, numbers))


def _wrong_target(package: str, targets: list[str], name: str, sm: int) -> Finding:
    return Finding(
        "gpu-unsupported-by-package",
        "warning",
        f"{package} is being built for another GPU",
        (package,),
        (f"The build targets compute capability {_listed(targets)}; {name} is {capability(sm)}.",),
        fix=Fix(f"Set TORCH_CUDA_ARCH_LIST to {capability(sm)} and build again"),
        confidence="likely",
    )


def _remarks(log: Log, package: str, unjudged_targets: list[str]) -> Iterator[str]:
    if prebuilt_package(package):
        yield f"A prebuilt wheel avoids the build; `torchmend install {package}` looks for one."
    if log.whole.contains_any(markers("no-ninja")):
        yield "ninja is not installed, so the files compile one by one. Install it with pip."
    jobs = _JOBS.search(log.whole.lowered)
    if jobs and int(jobs[1]) > _MANY_JOBS:
        yield f"MAX_JOBS={jobs[1]} can exhaust the memory: each job may take several GB."
    if unjudged_targets:
        yield (
            f"The build targets compute capability {_listed(unjudged_targets)}. "
            "Give --gpu to learn whether that suits your GPU."
        )
