"""The environment that a log comes from, as far as the log and the user tell it."""

from dataclasses import replace

from torchmend.knowledge.signatures import markers
from torchmend.model.machine import Driver
from torchmend.model.snapshot import Snapshot
from torchmend.observe.text.facts import read_facts
from torchmend.observe.text.log import Log
from torchmend.observe.text.packages import announced_packages, read_packages


def snapshot_of(log: Log, given: Snapshot | None) -> Snapshot:
    """The given environment, or else what the log says, amended by the given machine."""
    if given and (given.distributions or given.origin == "files"):
        return given
    given, says = given or Snapshot(origin="text"), log.whole.contains_any
    listed = read_packages(log.lines if says(markers("report")) else [])
    packages = listed if listed.distributions else announced_packages(log.whole.lowered)
    told = read_facts(log.whole.text.split("\n"), packages)
    stated, read = given.machine, told.machine
    in_container, in_wsl = says(markers("container")), says(markers("wsl"))
    machine = replace(
        read,
        gpus=read.gpus if stated.gpus is None else stated.gpus,
        gpu_vendors=stated.gpu_vendors or (("amd",) if says(markers("amd")) else read.gpu_vendors),
        driver=read.driver if stated.driver == Driver() else stated.driver,
        place=stated.place or ("container" if in_container else "wsl" if in_wsl else None),
    )
    interpreter = given.interpreter if given.interpreter.version else told.interpreter
    platform = given.platform or told.platform
    return replace(told, platform=platform, interpreter=interpreter, machine=machine)
