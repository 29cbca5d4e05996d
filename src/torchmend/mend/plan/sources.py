"""The wheels on offer outside the package index, each listing read once."""

from collections.abc import Callable
from functools import partial

from torchmend.index import listings
from torchmend.index.http import FetchError
from torchmend.index.links import local_path
from torchmend.index.settings import Settings
from torchmend.knowledge.sources import known_wheels, labels_its_variant, release_pages
from torchmend.mend.plan.fit import misfits
from torchmend.model.plan import Pin
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import parse_version, satisfies
from torchmend.model.wheel import Wheel, accepted_tags


class Sources:
    """With `offline`, only folders on this machine and the tables are read."""

    def __init__(
        self, settings: Settings, offline: bool = False, problems: dict[str, str] | None = None
    ) -> None:
        self._settings, self._offline = settings, offline
        self._listings: dict[object, list[Wheel] | None] = {}
        self.problems = (
            {} if problems is None else problems
        )  # why a source could not be read, by its name

    def catalog(self, name: str, snapshot: Snapshot) -> list[Wheel]:
        """The prebuilt wheels of a package."""
        found = self._linked(name)
        at_hand = snapshot.torch and any(not misfits(w, snapshot, snapshot.torch) for w in found)
        if self._settings.no_index or at_hand:
            return found
        for page in release_pages(name, snapshot.platform):
            read = partial(listings.released_wheels, page, self._settings)
            listed = None if self._offline else self._read(page, page.title, read)
            offered = known_wheels(page) if listed is None else listed
            found += [wheel for wheel in offered if wheel.name == name]
        return found

    def variant_wheel(self, pin: Pin, variant: str, snapshot: Snapshot) -> Wheel | None:
        """The newest wheel of that variant within the pin's range."""

        def newest(wheels: list[Wheel]) -> Wheel | None:
            fitting = (
                wheel
                for wheel in wheels
                if wheel.name == pin.name and satisfies(wheel.version, pin.specifier)
                if not labels_its_variant(pin.name) or wheel.version.endswith(f"+{variant}")
                if not accepted_tags(snapshot).isdisjoint(wheel.tags)
            )
            return max(fitting, key=lambda wheel: parse_version(wheel.version) or (), default=None)

        at_hand = newest(self._linked(pin.name))
        if at_hand or self._settings.no_index or "PyTorch's index" in self.problems:
            return at_hand
        read = partial(listings.pytorch_wheels, pin.name, variant, self._settings)
        return newest(self._read((pin.name, variant), "PyTorch's index", read) or [])

    def _linked(self, name: str) -> list[Wheel]:
        found: list[Wheel] = []
        for location in self._settings.find_links:
            if not self._offline or local_path(location):
                read = partial(listings.linked_wheels, location, self._settings)
                found += self._read(location, "--find-links", read) or ()
        return [wheel for wheel in found if wheel.name == name]

    def _read(self, key: object, title: str, read: Callable[[], list[Wheel]]) -> list[Wheel] | None:
        if key not in self._listings:
            try:
                self._listings[key] = read()
            except FetchError as error:
                self._listings[key] = None
                # PyTorch's index answers 403 for a page that it does not have.
                if not (isinstance(key, tuple) and error.status in (403, 404)):
                    self.problems[title] = str(error)
        return self._listings[key]


known_catalog = Sources(Settings(), offline=True).catalog  # the tables alone
