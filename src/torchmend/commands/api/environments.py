"""The environments on this machine."""

import os
from collections.abc import Iterator, Sequence

from torchmend.model.errors import InputError
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import collect, open_site
from torchmend.observe.environment.discover import discover
from torchmend.observe.environment.machine import collect_machine


def environments(roots: Sequence[str] = (), examine: bool = False) -> Iterator[Snapshot]:
    """One snapshot for each. Without `examine` it holds the interpreter and packages alone."""
    for root in roots:
        if not os.path.isdir(root):
            raise InputError(f"{root}: there is no such folder.")
    machine = collect_machine() if examine else None
    seen = set()
    for located in discover(roots):
        site = open_site(located)
        prefix = site.interpreter.prefix
        if prefix is None or (key := os.path.normcase(os.path.realpath(prefix))) in seen:
            continue
        seen.add(key)
        if examine:
            yield collect(located, site.view, None if site.foreign else machine)
        else:
            yield Snapshot(
                chosen_because=located.because,
                platform=site.platform,
                interpreter=site.interpreter,
                distributions=site.distributions,
                torch=site.torch,
            )
