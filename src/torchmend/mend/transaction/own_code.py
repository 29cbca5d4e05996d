"""torchmend may be running from the very packages that it is about to replace."""

import importlib
import os
import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

from torchmend.mend.transaction.moves import Move
from torchmend.mend.transaction.paths import relative_to
from torchmend.system.disk import plain_path

_OUR_PACKAGES = ("torchmend", "packaging", "installer", "platformdirs", "tomli", "tomlkit")


def load_what_will_move(moves: Sequence[Move]) -> None:
    """Import now whatever of ours a later, lazy import would find replaced or missing."""
    places = {os.path.realpath(plain_path(place)) for _, place, _ in moves}
    for name in _OUR_PACKAGES:
        spec = find_spec(name)
        folders = list(spec.submodule_search_locations or ()) if spec else []
        ours = [os.path.realpath(folder) for folder in folders]
        if any(relative_to(folder, place) is not None for folder in ours for place in places):
            for module in pkgutil.walk_packages(folders, f"{name}.", onerror=lambda _: None):
                if not module.name.endswith("__main__"):
                    with suppress(ImportError):  # modules for another system
                        importlib.import_module(module.name)
