"""The wheels on offer outside the package index, each list read once and only when needed."""

from collections.abc import Iterator
from dataclasses import replace

from torchmend.index.http import FetchError, without_credentials
from torchmend.index.links import local_path
from torchmend.index.offers import offered_wheels
from torchmend.index.packages import PackageIndex
from torchmend.index.settings import Settings
from torchmend.knowledge.publishers import Publisher, known_wheels, publishers
from torchmend.knowledge.sources import labels_its_variant
from torchmend.mend.plan.fit import fitting_wheels, is_labelled_for
from torchmend.model.environment import TorchBuild
from torchmend.model.plan import Pin
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import cuda_of_variant, numbers, parse_version, satisfies
from torchmend.model.wheel import Wheel, accepted_tags, wheel_at


class Sources:
    """Without an `index`, only folders on this machine and the tables are read."""

    def __init__(self, settings: Settings, index: PackageIndex | None = None) -> None:
        # Another source may do, so one that is blocked is given up soon.
        self._settings, self._index = replace(settings, retries=min(settings.retries, 1)), index
        self._lists: dict[tuple[str, str, str], list[Wheel] | None] = {}
        self._silent: set[str] = set()
        self.problems = index.problems if index else {}  # why a source could not be read

    def catalog(self, name: str, snapshot: Snapshot, torch: TorchBuild) -> Iterator[Wheel]:
        """The wheels of a package whose names fit, best first.

        A name that says too little comes last: only the binary can tell whether it fits.
        """
        yield from fitting_wheels(self._linked(name), snapshot, torch)
        doubtful = []
        for wheels in self._offers(name, snapshot, torch):
            for wheel in fitting_wheels(wheels, snapshot, torch):
                if is_labelled_for(wheel, torch):
                    yield wheel
                else:
                    doubtful.append(wheel)
        yield from doubtful

    def variant_wheel(self, pin: Pin, variant: str, snapshot: Snapshot) -> Wheel | None:
        """The newest wheel of that variant within the pin's range."""

        def newest(wheels: list[Wheel], labels: tuple[str, ...]) -> Wheel | None:
            fitting = (
                wheel
                for wheel in wheels
                if wheel.name == pin.name and satisfies(wheel.version, pin.specifier)
                if not labels_its_variant(pin.name) or wheel.version.partition("+")[2] in labels
                if not accepted_tags(snapshot).isdisjoint(wheel.tags)
            )
            return max(fitting, key=lambda wheel: parse_version(wheel.version) or (), default=None)

        at_hand = newest(self._linked(pin.name), (variant,))
        if at_hand or self._settings.no_index:
            return at_hand
        pytorch = Publisher(f"PyTorch's {variant} index", "index", "{pytorch}", (), community=False)
        listed = self._read(pytorch, pin.name, variant) or []
        return newest(listed, (variant,) if pin.labelled else (variant, ""))

    def _offers(self, name: str, snapshot: Snapshot, torch: TorchBuild) -> Iterator[list[Wheel]]:
        if self._settings.no_index:
            return
        if self._index:
            # A pure wheel on the user's index is a namesake, or a release from before the kernels.
            links = (release.link for release in self._index.releases(name))
            usable = (
                link for link in links if not (link.yanked or link.filename.endswith("-any.whl"))
            )
            found = (wheel_at(link.url, link.digest, "the package index") for link in usable)
            yield list(filter(None, found))
        best_gpu = max((gpu.sm or 0 for gpu in snapshot.machine.gpus or ()), default=0)
        for publisher in publishers(name, snapshot.platform):
            if not best_gpu or best_gpu >= publisher.oldest_sm:
                yield self._published(publisher, name, torch)

    def _published(self, publisher: Publisher, name: str, torch: TorchBuild) -> list[Wheel]:
        is_local = publisher.kind != "releases" and local_path(publisher.address())
        if self._index is None and not is_local:
            return list(known_wheels(publisher, name))
        major = numbers(torch.cuda)[:1]
        variants = (v for v in publisher.variants if numbers(cuda_of_variant(v))[:1] in ((), major))
        lists = [self._read(publisher, name, variant) for variant in variants]
        wheels = [wheel for listed in lists for wheel in listed or () if wheel.name == name]
        if None in lists:
            wheels += [wheel for wheel in known_wheels(publisher, name) if wheel.index is None]
        return wheels

    def _linked(self, name: str) -> list[Wheel]:
        found: list[Wheel] = []
        for location in self._settings.find_links:
            if self._index or local_path(location):
                own = Publisher(
                    without_credentials(location), "links", location, (), community=False
                )
                found += self._read(own, name, "") or ()
        return [wheel for wheel in found if wheel.name == name]

    def _read(self, publisher: Publisher, name: str, variant: str) -> list[Wheel] | None:
        """None if the list is out of reach."""
        key = publisher.location, name if publisher.kind == "index" else "", variant
        if key not in self._lists and publisher.location not in self._silent:
            try:
                self._lists[key] = offered_wheels(publisher, name, variant, self._settings)
            except FetchError as error:
                self._silent.add(publisher.location)
                if str(error) not in self.problems.values():
                    self.problems[without_credentials(publisher.location)] = str(error)
        return self._lists.get(key)


known_catalog = Sources(Settings()).catalog  # the tables alone
