"""The requirements that a launcher installs again at each start."""

from collections.abc import Iterator, Mapping

from torchmend.model.record import record
from torchmend.model.requirements import split_requirement
from torchmend.model.snapshot import Snapshot
from torchmend.model.text import decode
from torchmend.model.versions import satisfies
from torchmend.observe.environment.kept_files import launcher_files
from torchmend.system.files import FileView


@record
class EnforcedPin:
    name: str
    specifier: str
    launcher: str
    path: str


def enforced_pins(snapshot: Snapshot) -> Iterator[EnforcedPin]:
    for launcher, path in launcher_files("enforced", snapshot.interpreter):
        for line in (decode(FileView().read_bytes(path) or b"") or "").splitlines():
            name, rest = split_requirement(line.partition("#")[0].partition(" --")[0])
            if name:
                yield EnforcedPin(
                    name, rest.partition(";")[0].rpartition("]")[2].strip(), launcher, path
                )


def reversing_pins(snapshot: Snapshot, moved: Mapping[str, str | None]) -> list[EnforcedPin]:
    """Those that the new versions do not meet. None stands for a removal."""
    pins = (pin for pin in enforced_pins(snapshot) if pin.name in moved)
    return [
        pin
        for pin in pins
        if not moved[pin.name] or satisfies(moved[pin.name], pin.specifier) is False
    ]
