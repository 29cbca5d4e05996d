"""Whether a prebuilt wheel fits an environment, going by its name."""

import re
from collections.abc import Iterable

from torchmend.knowledge.gpus import family_of
from torchmend.knowledge.labels import BuildLabel, label_of
from torchmend.knowledge.sources import prebuilt_package, uses_cxx11_abi
from torchmend.model.environment import TorchBuild
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, series, variant_of_cuda
from torchmend.model.wheel import Wheel, accepted_tags, platform_tags, python_abi


def misfits(wheel: Wheel, snapshot: Snapshot, torch: TorchBuild | None) -> list[str]:
    """One phrase for each part of the name that is wrong here, beside that torch."""
    found = _wrong_tags(wheel, snapshot)
    if torch is not None and wheel.name != "torch":
        found += _wrong_label(label_of(wheel), snapshot, torch)
    return found


def fitting_wheels(wheels: Iterable[Wheel], snapshot: Snapshot, torch: TorchBuild) -> list[Wheel]:
    """Best first: a local file, a name that says all, the newest release, the nearest CUDA."""
    wanted = sum(numbers(torch.cuda)[1:2])

    def preference(wheel: Wheel) -> tuple[object, ...]:
        rebuild = re.search(r"\+.*post(\d+)", wheel.version)
        ahead = sum(numbers(label_of(wheel).cuda)[1:2]) - wanted
        return (
            "://" not in wheel.url,
            is_labelled_for(wheel, torch),
            numbers(wheel.version),
            int(rebuild[1]) if rebuild else 0,
            (ahead <= 0, -abs(ahead)),  # a later CUDA may use what torch's libraries lack
            wheel.version,
        )

    def has_the_backend(wheel: Wheel) -> bool:
        label = label_of(wheel)
        return label.backend in (None, torch.backend) or (label.backend, label.torch) == (
            "cpu",
            None,
        )

    accepted = accepted_tags(snapshot)
    usable = (wheel for wheel in wheels if not accepted.isdisjoint(wheel.tags))
    fitting = (wheel for wheel in usable if not misfits(wheel, snapshot, torch))
    return sorted(filter(has_the_backend, fitting), key=preference, reverse=True)


def is_labelled_for(wheel: Wheel, torch: TorchBuild) -> bool:
    """Whether its name promises a fit, and does not merely fail to rule one out."""
    label, package = label_of(wheel), prebuilt_package(wheel.name)
    if package and not package.needs_torch:
        return label.backend in (None, torch.backend)
    return label.torch is not None


def _wrong_tags(wheel: Wheel, snapshot: Snapshot) -> list[str]:
    accepted = accepted_tags(snapshot)
    if not accepted.isdisjoint(wheel.tags):
        return []
    here = platform_tags(snapshot)
    pythons, platforms = zip(*(tag.rsplit("-", 1) for tag in wheel.tags), strict=True)
    found = []
    if accepted.isdisjoint(f"{python}-{here[0]}" for python in pythons):
        version = series(snapshot.interpreter.version)
        found.append(f"{pythons[-1]} is not for Python {version} ({python_abi(snapshot)})")
    if {"any", *here}.isdisjoint(platforms):
        found.append(f"{platforms[-1]} is not for this system ({here[0]})")
    return found or [f"{wheel.tags[-1]} is not a tag that this Python accepts"]


def _wrong_label(label: BuildLabel, snapshot: Snapshot, torch: TorchBuild) -> list[str]:
    found = []
    if label.fits_torch(torch.version) is False:
        built = f"{label.torch}{' or higher' if label.or_higher else ''}"
        found.append(f"it is built for torch {built}, not {torch.version}")
    if label.cuda and torch.backend not in ("cuda", None):
        found.append(f"it is built for CUDA {label.cuda}, and torch is not a CUDA build")
    elif label.cuda and torch.cuda and numbers(label.cuda)[0] != numbers(torch.cuda)[0]:
        found.append(f"it is built for CUDA {label.cuda}, and torch for CUDA {torch.cuda}")
    if label.cxx11_abi is not None and snapshot.platform == "linux":
        wanted = uses_cxx11_abi(torch.version, variant_of_cuda(torch.cuda or ""))
        if label.cxx11_abi != wanted:
            found.append(f"this torch needs a cxx11abi{str(wanted).upper()} build")
    for gpu in snapshot.machine.gpus or ():
        family = family_of(gpu.sm) if gpu.sm and gpu.sm >= 100 else None
        # Blackwell runs no extension of torch that was compiled for an earlier family.
        if (
            family
            and label.torch
            and series(label.cuda)
            and numbers(label.cuda) < numbers(family.first_cuda)
        ):
            found.append(f"CUDA {label.cuda} predates the {gpu.name}")
    return found
