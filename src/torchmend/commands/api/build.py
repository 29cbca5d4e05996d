"""Build a CUDA extension from source against the environment's own torch."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from torchmend.index.settings import Settings
from torchmend.knowledge.sources import prebuilt_package
from torchmend.mend.plan.fit import best_wheel
from torchmend.mend.plan.requests import real_name
from torchmend.mend.plan.sources import Sources
from torchmend.model.errors import InputError
from torchmend.model.snapshot import Snapshot
from torchmend.model.wheel import Wheel
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import Located
from torchmend.observe.environment.machine import with_stated_facts
from torchmend.observe.probes.child import runnable_python
from torchmend.toolchain.compile import Built, Listener, build_wheel
from torchmend.toolchain.draft import Preflight
from torchmend.toolchain.preflight import preflight
from torchmend.toolchain.sources import clone, open_source


class Build:
    def __init__(
        self, source: str, located: Located, snapshot: Snapshot, jobs: int | None, scratch: Path
    ) -> None:
        self._site, self._snapshot = open_site(located), snapshot
        self._jobs, self._scratch = jobs, scratch
        self._source = open_source(source, scratch)

    def prebuilt(self, settings: Settings) -> Wheel | None:
        """A published wheel that would spare the build, going by the tables and --find-links."""
        snapshot, name = self._snapshot, real_name(self._source.name, self._snapshot)
        package = prebuilt_package(name)
        unserved = package and any(g.sm in package.unserved_sm for g in snapshot.machine.gpus or ())
        if unserved or not snapshot.torch:
            return None
        wheels = Sources(settings, offline=True).catalog(name, snapshot)
        return best_wheel(wheels, snapshot, snapshot.torch)

    def check(self, may_clone: bool) -> Preflight:
        """A repository is cloned only once nothing else stands in the way."""
        flight = preflight(self._source, self._site, self._snapshot, os.environ, self._jobs)
        if flight.ok and may_clone and self._source.folder is None:
            self._source = clone(self._source, self._scratch)
            return self.check(may_clone)
        return flight

    def compile(self, flight: Preflight, on_progress: Listener) -> Built:
        return build_wheel(flight, self._scratch, on_progress)


@contextmanager
def open_build(
    source: str, located: Located, snapshot: Snapshot, gpu: str | None, jobs: int | None
) -> Iterator[Build]:
    runnable_python(snapshot)
    if jobs is not None and jobs < 1:
        raise InputError("--jobs must be at least 1.")
    target = replace(snapshot, machine=with_stated_facts(snapshot.machine, gpu, None))
    with tempfile.TemporaryDirectory(prefix="tm", ignore_cleanup_errors=True) as scratch:
        yield Build(source, located, target, jobs, Path(scratch))
