"""The GPU, against what torch, Triton and the attention packages were built for."""

from collections.abc import Iterator
from dataclasses import replace

from torchmend.diagnose.advice import driver_steps, move_torch, other_build
from torchmend.diagnose.rules.driver import wants_nvidia
from torchmend.diagnose.rules.triton import newest_windows_fix
from torchmend.knowledge.builds import best_variant, variant_architectures
from torchmend.knowledge.gpus import family_of
from torchmend.knowledge.releases import torch_release, torch_releases
from torchmend.knowledge.stack import package_facts
from torchmend.knowledge.triton import triton_series, windows_fix
from torchmend.model.architectures import capability, runs_on
from torchmend.model.environment import TorchBuild
from torchmend.model.finding import Finding, Fix, Severity, Unchecked
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, parse_version, satisfies, series, variant_of_cuda

# torch.compile refuses anything older.
_OLDEST_FOR_ANY_TRITON = 70


def _known_gpus(snapshot: Snapshot) -> dict[int, str]:
    """Each architecture in the machine, with words for it."""
    return {
        gpu.sm: f"the {gpu.name} has compute capability {capability(gpu.sm)}"
        for gpu in snapshot.machine.gpus or ()
        if gpu.sm
    }


def cpu_torch(snapshot: Snapshot) -> Iterator[Finding]:
    torch, machine = snapshot.torch, snapshot.machine
    if torch is None or torch.backend != "cpu":
        return
    visible = machine.place != "container" and "nvidia" in (machine.gpu_vendors or ())
    if machine.gpus or visible:
        gpu = machine.gpus[0].name if machine.gpus else "an NVIDIA GPU"
        yield Finding(
            "torch-cpu-build",
            "error",
            "This torch cannot use the GPU: it is the CPU-only build",
            ("torch",),
            (f"torch {torch.version} was built without CUDA; the machine has {gpu}",),
            "everything on the GPU, with 'Torch not compiled with CUDA enabled'",
            _fitting_torch(snapshot),
        )
    elif machine.gpus is None and machine.driver.state != "absent":
        fix = other_build(snapshot)
        yield Finding(
            "torch-cpu-build",
            "note",
            "This torch is the CPU-only build; it cannot use an NVIDIA GPU",
            ("torch",),
            (f"torch {torch.version} was built without CUDA",),
            fix=fix and replace(fix, summary=f"If the machine has one: {fix.summary}"),
        )


def unsupported_by_torch(snapshot: Snapshot) -> Iterator[Finding | Unchecked]:
    torch, gpus = snapshot.torch, _known_gpus(snapshot)
    if torch is None or not gpus or not wants_nvidia(snapshot):
        return
    targets, floor_confirmed = _torch_targets(torch, snapshot)
    if not targets:
        yield Unchecked("the GPU against torch", "nothing shows what this torch was built for")
        return
    unserved = [sm for sm in gpus if not runs_on(targets, sm)]
    if not unserved:
        return
    certain = floor_confirmed or min(unserved) > max(numbers(t.split("_")[1])[0] for t in targets)
    fatal = certain and len(unserved) == len(gpus)
    yield Finding(
        "gpu-unsupported-by-torch",
        "error" if fatal else "warning",
        "This build of torch has no code for the GPU",
        ("torch",),
        (*(gpus[sm] for sm in unserved), f"torch {torch.version} has {' '.join(targets)}"),
        "everything on that GPU, with 'no kernel image is available'",
        _fitting_torch(snapshot),
        "proven" if certain else "likely",
    )


def _torch_targets(torch: TorchBuild, snapshot: Snapshot) -> tuple[tuple[str, ...], bool]:
    if own := (snapshot.native and snapshot.native.torch_architectures) or torch.architectures:
        return own, True
    release = torch_release(torch.version)
    # The tables describe PyTorch's own x86-64 wheels, not conda's or anyone else's.
    by_conda = any(d.name == "torch" and d.installer == "conda" for d in snapshot.distributions)
    if release is None or by_conda or snapshot.interpreter.architecture == "aarch64":
        return (), False
    if torch.cuda is None:
        return (release.architectures, True) if snapshot.platform == "linux" else ((), False)
    known = variant_architectures(release.version, variant_of_cuda(torch.cuda))
    return (known.targets, known.floor_confirmed) if known else ((), False)


def _fitting_torch(snapshot: Snapshot) -> Fix:
    """Another build of this release, else the nearest release with a build that suits."""
    if fix := other_build(snapshot):
        return fix
    installed = numbers(snapshot.torch.version if snapshot.torch else None)
    python = series(snapshot.interpreter.version)
    newest_patches = {series(release.version): release for release in torch_releases()}.values()
    for release in sorted(
        newest_patches, key=lambda r: abs(numbers(r.version)[1] - (*installed, 0, 0)[1])
    ):
        variant = best_variant(release.version, snapshot.platform, snapshot.machine)
        if variant and python in (None, *release.pythons_on(snapshot.platform)):
            goals = move_torch(snapshot, release.version, variant)
            return Fix(f"Install the {variant} build of torch {release.version}", goals)
    summary = "torchmend knows no torch that suits this GPU, driver and Python together"
    return Fix(summary, steps=("A newer driver may allow one:", *driver_steps(snapshot)))


def unsupported_by_triton(snapshot: Snapshot) -> Iterator[Finding]:
    if not snapshot.tritons:
        return
    triton, gpus = snapshot.tritons[0], _known_gpus(snapshot)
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


def unsupported_by_package(snapshot: Snapshot) -> Iterator[Finding]:
    gpus = _known_gpus(snapshot)
    for fact in package_facts("gpu_floor"):
        version = snapshot.version_of(fact.name)
        if gpus and max(gpus) < fact.sm and satisfies(version, fact.versions):
            step = f"Switch it off in your program; `torchmend why {fact.name}` shows what uses it."
            yield Finding(
                "gpu-unsupported-by-package",
                "error",
                f"{fact.name} does not support the GPU",
                (fact.name,),
                (gpus[max(gpus)], f"{fact.name} {version} needs {capability(fact.sm)} or later"),
                f"the kernels of {fact.name}",
                Fix(f"Work without {fact.name}", steps=(step,)),
                "likely",
            )


def no_fp8(snapshot: Snapshot) -> Iterator[Finding]:
    version, added = parse_version(snapshot.version_of("triton-windows")), windows_fix("fp8")
    if version is None or version.post is None or added is None or version.post >= added.post:
        return
    for sm, gpu in _known_gpus(snapshot).items():
        family = family_of(sm)
        if sm >= 75 and family and "fp8" not in family.data_types:
            goal = newest_windows_fix(snapshot, added.post)
            fix = Fix("Use fp16 or bf16 weights, or move to torch 2.6 or later")
            yield Finding(
                "dtype-unsupported",
                "warning",
                "This Triton cannot compile fp8 models for the GPU",
                ("triton-windows",),
                (f"{gpu}, which has no fp8", f"post{added.post} {added.change}; this is {version}"),
                "compiling a model with fp8 weights, with 'type fp8e4nv not supported'",
                Fix(f"Install triton-windows {goal.specifier[2:]}", (goal,)) if goal else fix,
            )


RULES = (cpu_torch, unsupported_by_torch, unsupported_by_triton, unsupported_by_package, no_fp8)
