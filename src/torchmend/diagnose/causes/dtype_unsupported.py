from collections.abc import Iterator

from torchmend.diagnose.gpu import known_gpus
from torchmend.knowledge.gpus import family_of
from torchmend.knowledge.triton import (
    triton_windows_releases,
    windows_fix,
)
from torchmend.model.finding import Finding, Fix, Goal
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import parse_version, series


def no_fp8(snapshot: Snapshot) -> Iterator[Finding]:
    version, added = parse_version(snapshot.version_of("triton-windows")), windows_fix("fp8")
    if version is None or version.post is None or added is None or version.post >= added.post:
        return
    for sm, gpu in known_gpus(snapshot).items():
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


def newest_windows_fix(snapshot: Snapshot, post: int) -> Goal | None:
    """The installed series of triton-windows with at least that post-release's fixes."""
    installed = series(snapshot.version_of("triton-windows"))
    for release in reversed(triton_windows_releases()):
        version = parse_version(release.version)
        if series(release.version) == installed and version and (version.post or 0) >= post:
            return Goal("install", "triton-windows", f"=={release.version}")
    return None


RULES = (no_fp8,)
