"""One way to get a snapshot, whatever it is taken from."""

import os
from dataclasses import replace
from typing import cast, get_args

from torchmend.model.environment import Platform
from torchmend.model.errors import InputError
from torchmend.model.snapshot import Snapshot
from torchmend.observe.environment.machine import with_stated_facts

PathText = str | os.PathLike[str]


def take_snapshot(
    python: PathText | None = None,
    source: PathText | None = None,
    gpu: str | None = None,
    driver: str | None = None,
    platform: str | None = None,
    text: str | None = None,
    program: PathText | None = None,
) -> Snapshot:
    """From an environment, from the file `source` ("-" is standard input), or from `text`."""
    if sum(given is not None for given in (python or program, source, text)) > 1:
        raise InputError("Give either an environment (--python) or a report (--from), not both.")
    system = platform_named(platform)
    if source is None and text is None:
        from torchmend.observe.collect import collect
        from torchmend.observe.environment.locate import locate

        snapshot = collect(locate(python, program))
    else:
        from torchmend.observe.text.reports import snapshot_from_file, snapshot_from_text

        snapshot = (
            snapshot_from_text(text or "", platform=system)
            if source is None
            else snapshot_from_file(source, system)
        )
    if platform and snapshot.origin == "files" and platform != snapshot.platform:
        raise InputError(f"--platform {platform}: this is a {snapshot.platform} environment.")
    machine = with_stated_facts(snapshot.machine, gpu, driver)
    return replace(snapshot, platform=system or snapshot.platform, machine=machine)


def platform_named(name: str | None) -> Platform | None:
    if name not in (None, *get_args(Platform)):
        raise InputError(f"The platform {name!r} is none of {', '.join(get_args(Platform))}.")
    return cast(Platform | None, name)
