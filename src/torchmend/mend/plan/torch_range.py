"""What else bears on the choice of torch. Better asked before gigabytes are downloaded."""

from contextlib import suppress

from torchmend.index.listings import local_path
from torchmend.index.pip import Pip
from torchmend.index.settings import Settings
from torchmend.mend.plan.companions import goes_with_torch
from torchmend.mend.plan.limits import wanted_range
from torchmend.mend.plan.requests import read_requirements
from torchmend.model.change import CONSTRAINTS_NAME
from torchmend.model.errors import InputError
from torchmend.model.plan import Plan
from torchmend.model.snapshot import Snapshot


def torch_range(
    plan: Plan, snapshot: Snapshot, pip: Pip, settings: Settings, wheels_only: str
) -> str:
    """What the user's constraints and the other named packages allow. Raises if one is missing."""
    others = [
        pin.requirement
        for pin in plan.pins
        if not (pin.name == "torch" or goes_with_torch(pin.name) or pin.wheel or pin.url)
        if pin.name not in snapshot.installed
    ]
    found = pip.resolve(others, wheels_only=wheels_only, dependencies=False) if others else []
    ranges = [wanted_range("torch", [item.distribution for item in found], snapshot)]
    paths = (local_path(name) for name in settings.constraints if CONSTRAINTS_NAME not in name)
    for path in filter(None, paths):
        with suppress(InputError):  # pip reads the file too, and says what is wrong with it
            listed = read_requirements([path], snapshot).requests
            ranges += [request.specifier for request in listed if request.name == "torch"]
    return ",".join(filter(None, ranges))
