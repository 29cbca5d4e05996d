"""The choices that the page offers, and the planner's answer to each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any
from urllib.parse import unquote

from torchmend.commands.output.outcome import exact_requirement, index_of
from torchmend.index.settings import Settings
from torchmend.knowledge.cuda import cuda_release, oldest_driver
from torchmend.knowledge.triton import triton_windows_releases
from torchmend.mend.install import outline_install, read_requests, target_snapshot
from torchmend.model.environment import Platform
from torchmend.model.plan import Pin, Plan
from torchmend.model.quoting import command_line
from torchmend.observe.environment.machine import with_stated_facts

# One GPU for each architecture that the builds tell apart, and the cards that it stands for.
GPUS = {
    "RTX 5090": "RTX 50 series, RTX PRO",
    "RTX 4090": "RTX 40 series, L4, L40",
    "RTX 3090": "RTX 30 series, RTX A series, A10",
    "RTX 2080": "RTX 20 series, GTX 16 series, T4",
    "GTX 1080": "GTX 10 series, P40",
    "B200": "B200",
    "H100": "H100, H200",
    "A100": "A100",
    "V100": "V100",
    "none": "No NVIDIA GPU",
}
ALWAYS = ("torch", "torchvision", "torchaudio")
PACKAGES = ("triton", "sageattention", "flash-attn", "xformers")
# The page offers the drivers of these CUDA releases, and the oldest that runs the last of them.
# A plan for one driver holds for all later ones, and each step adds minutes to the build.
_CUDA_STEPS = ("13.0", "12.8", "12.6")


@dataclass(frozen=True)
class Choice:
    platform: str
    gpu: str
    driver: str | None
    python: str
    packages: tuple[str, ...]


def axes() -> dict[str, Any]:
    pythons = triton_windows_releases()[-1].pythons
    return {
        "drivers": {platform: _drivers(platform) for platform in ("windows", "linux")},
        "gpus": GPUS,
        "pythons": pythons,
        "always": ALWAYS,
        "packages": PACKAGES,
    }


def _drivers(platform: Platform) -> list[str | None]:
    steps = [cuda_release(cuda).driver_on(platform) for cuda in _CUDA_STEPS]
    return [None, *steps, oldest_driver(_CUDA_STEPS[-1], platform)]


def choices(offered: dict[str, Any]) -> Iterator[Choice]:
    """In the order in which the page's script counts them."""
    names = offered["packages"]
    sets = [
        (*offered["always"], *(name for bit, name in enumerate(names) if mask >> bit & 1))
        for mask in range(1 << len(names))
    ]
    for platform, drivers in offered["drivers"].items():
        for driver, gpu, python, packages in product(
            drivers, offered["gpus"], offered["pythons"], sets
        ):
            yield Choice(platform, gpu, None if gpu == "none" else driver, python, packages)


def answer(choice: Choice) -> dict[str, Any]:
    empty = target_snapshot(choice.platform, choice.python)
    target = replace(empty, machine=with_stated_facts(empty.machine, choice.gpu, choice.driver))
    requests, settings = read_requests(choice.packages, (), target, Settings())
    outcome = outline_install(requests, target, settings)
    if outcome.problem:
        return {"problem": outcome.problem}
    shell = "cmd" if choice.platform == "windows" else "posix"
    return {
        "packages": [[pin.name, pin.version or "", _origin(pin)] for pin in outcome.plan.pins],
        "commands": [command_line(command, shell) for command in _commands(outcome.plan)],
    }


def _origin(pin: Pin) -> str:
    if pin.wheel:
        return pin.wheel.source + (" (a community build)" if pin.wheel.community else "")
    return f"PyTorch's {pin.builds[0]} index" if pin.builds[0] else "PyPI"


def _commands(plan: Plan) -> Iterator[list[str]]:
    """One for each index, so that no package can come from the wrong one."""
    by_index: dict[tuple[str, ...], list[str]] = {}
    for pin in plan.pins:
        # PyTorch's index has the dependencies of its packages too; the others do not.
        option = "--extra-index-url" if pin.wheel else "--index-url"
        index = (option, url) if (url := index_of(pin)) else ()
        by_index.setdefault(index, []).append(unquote(exact_requirement(pin)))
    for index, requirements in by_index.items():
        yield ["python", "-m", "pip", "install", *requirements, *index]
