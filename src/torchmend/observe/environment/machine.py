"""Gathers the facts about the machine, and applies those that the user states."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from torchmend.knowledge.gpus import gpu_named
from torchmend.model.errors import InputError
from torchmend.model.machine import Driver, Machine, RuntimeLibrary
from torchmend.observe.binaries import pe
from torchmend.observe.site import Site
from torchmend.system import hardware
from torchmend.system.host import system32
from torchmend.system.nvidia import query_driver


def collect_machine() -> Machine:
    driver, gpus = query_driver()
    vendors = hardware.gpu_vendors()
    if gpus:
        vendors = tuple(dict.fromkeys(("nvidia", *(vendors or ()))))
    elif driver.state == "absent" and vendors is not None and "nvidia" not in vendors:
        gpus = ()
    return Machine(
        gpus=gpus,
        gpu_vendors=vendors,
        driver=driver,
        place=hardware.place(),
        glibc=hardware.glibc_version(),
        fabric_manager_missing=hardware.fabric_manager_missing(),
    )


def with_stated_facts(machine: Machine, gpu: str | None, driver: str | None) -> Machine:
    """Apply --gpu and --driver."""
    if gpu is not None and gpu.strip().lower() == "none":
        machine = replace(machine, gpus=(), gpu_vendors=(), driver=Driver("absent"))
    elif gpu is not None:
        named = gpu_named(gpu)
        if named is None:
            raise InputError(
                f"--gpu {gpu}: torchmend does not know this NVIDIA GPU. "
                "Give its compute capability instead, such as sm89."
            )
        # What this machine's driver said is not about a GPU that the user names.
        seen = machine.driver if machine.driver.state != "absent" else Driver()
        machine = replace(machine, gpus=(named,), gpu_vendors=("nvidia",), driver=seen)
    if driver is not None:
        if not re.fullmatch(r"\d{3}(\.\d{1,3}){0,2}", driver.strip()):
            raise InputError(f"--driver {driver}: expected a driver version such as 580.88.")
        gpus = machine.gpus if gpu is not None else machine.gpus or None
        machine = replace(machine, gpus=gpus, driver=Driver("working", driver.strip()))
    return machine


def vc_runtimes(site: Site) -> Iterator[RuntimeLibrary]:
    """The copies of msvcp140.dll, in the order in which Windows would pick them."""
    interpreter = site.interpreter
    host, base = interpreter.host_program, interpreter.base_prefix
    folders: dict[Literal["host", "python", "conda", "system"], str | None] = {
        "host": host and site.view.find(os.path.dirname(host), "blender.crt"),
        "python": os.path.dirname(interpreter.base_executable or ""),
        "conda": base and site.view.find(base, "Library", "bin"),
        "system": system32(),
    }
    for place, folder in folders.items():
        if folder and (path := site.view.find(folder, "msvcp140.dll")):
            yield RuntimeLibrary(path, pe.file_version(site.view.real_path(path)), place)
