"""Which GPUs to compile for, and how many files at a time."""

import re

from torchmend.knowledge.gpus import family_of
from torchmend.model.architectures import capability, runs_on
from torchmend.model.finding import Finding, Fix
from torchmend.model.machine import Gpu
from torchmend.model.toolchain import CudaToolkit
from torchmend.model.versions import numbers
from torchmend.system.processes import usable_cores
from torchmend.system.resources import free_memory
from torchmend.toolchain.build_setup import BuildSetup

_LIST = "TORCH_CUDA_ARCH_LIST"
_ENTRY = re.compile(r"(\d\d?)\.(\d)([af]?)(\+PTX)?")
# One nvcc on attention kernels; each further architecture that it works on at once takes as much.
_GIB_PER_COMPILER = 4


def choose_architectures(build: BuildSetup, toolkit: CudaToolkit | None) -> int:
    """Returns how many there are."""
    gpus = [gpu for gpu in build.snapshot.machine.gpus or () if gpu.sm]
    own = ";".join(dict.fromkeys(capability(gpu.sm or 0) for gpu in gpus))
    chosen = build.environ.get(_LIST, "").strip() or own
    if not chosen:
        fix = Fix("Name the GPU to build for", steps=('Add, for instance, --gpu "RTX 4090".',))
        evidence = (f"no NVIDIA GPU was found, and {_LIST} is not set",)
        title = "There is no GPU to build for"
        build.findings.append(Finding("driver-missing", "error", title, (), evidence, fix=fix))
        return 1
    build.variables.values[_LIST] = build.choices["Architectures"] = chosen
    words = re.findall(r"[^;,\s]+", chosen)
    entries = [match for word in words if (match := _ENTRY.fullmatch(word))]
    if len(entries) == len(words):  # names such as "Ampere" are torch's to interpret
        targets = [f"sm_{e[1]}{e[2]}{e[3]}" for e in entries]
        targets += [f"compute_{e[1]}{e[2]}{e[3]}" for e in entries if e[4]]
        for gpu in (gpu for gpu in gpus if not runs_on(targets, gpu.sm or 0)):
            build.findings.append(_wrong_target(build, chosen, gpu, own))
    for entry in entries:
        _check_nvcc_knows(build, toolkit, int(entry[1] + entry[2]))
    return len(words)


def _wrong_target(build: BuildSetup, chosen: str, gpu: Gpu, own: str) -> Finding:
    return Finding(
        "gpu-unsupported-by-package",
        "error",
        f"{build.source.name} would be built for another GPU",
        evidence=(f"{_LIST} is {chosen}, but the {gpu.name} is {capability(gpu.sm or 0)}",),
        fix=Fix(
            f"Build for {own}",
            steps=(f"Remove the variable {_LIST}, or name the GPU that you mean with --gpu.",),
        ),
    )


def _check_nvcc_knows(build: BuildSetup, toolkit: CudaToolkit | None, sm: int) -> None:
    family = family_of(sm)
    if (
        toolkit
        and toolkit.version
        and family
        and numbers(toolkit.version) < numbers(family.first_cuda)
    ):
        build.findings.append(
            Finding(
                "cuda-toolkit-mismatch",
                "error",
                f"nvcc {toolkit.version} cannot compile for {capability(sm)}",
                evidence=(f"{family.name} GPUs need CUDA {family.first_cuda} or later",),
                fix=Fix(f"Use a torch and an nvcc of CUDA {family.first_cuda} or later"),
            )
        )


def choose_jobs(build: BuildSetup, architectures: int, wanted: int | None) -> None:
    """`wanted` is taken as it is; MAX_JOBS, often copied from a guide, only if memory allows."""
    environ, memory = build.environ, free_memory()
    threads = re.search(r"--threads[ =](\d{1,4})", environ.get("NVCC_APPEND_FLAGS", ""))
    per_job = min(int(threads[1]) or architectures, architectures) if threads else 1
    per_job *= _count(environ.get("EXT_PARALLEL")) or 1
    free = f"{memory >> 30} GiB of memory are free" if memory else "the free memory is unknown"
    affordable = max(1, (memory >> 30) // (_GIB_PER_COMPILER * per_job)) if memory else 2
    asked = _count(environ.get("MAX_JOBS"))
    jobs = wanted or min(asked or usable_cores(), affordable)
    build.variables.values["MAX_JOBS"] = str(jobs)
    build.choices["Jobs"] = f"{jobs} ({free})"
    if asked and asked > jobs and not wanted:
        build.findings.append(
            Finding(
                "build-out-of-memory",
                "warning",
                f"MAX_JOBS={asked} could exhaust the memory, so the build uses {jobs}",
                evidence=(f"a job may take {_GIB_PER_COMPILER * per_job} GiB, and {free}",),
                fix=Fix("To overrule this, add --jobs"),
                confidence="likely",
            )
        )


def _count(text: str | None) -> int | None:
    return next(iter(numbers(text)), None)
