"""What a project's files must say for a change to stay."""

import os
from collections.abc import Iterator
from contextlib import suppress

from torchmend.index.http import without_credentials
from torchmend.knowledge.builds import torch_index
from torchmend.knowledge.sources import labels_its_variant
from torchmend.mend.draft import Draft
from torchmend.model.errors import InputError
from torchmend.model.record import record
from torchmend.model.requirements import marker_environment, split_requirement
from torchmend.model.snapshot import is_stand_in
from torchmend.observe.environment.project import Project
from torchmend.observe.text.project_files import read_project_file
from torchmend.system.files import FileView

_MAX_LOCK_BYTES = 64 << 20


@record
class Wish:
    name: str
    version: str | None  # None: it is to be gone
    origin: str | None = None
    is_asked_for: bool = False  # and not only brought along
    is_new: bool = False  # to the lock file

    @property
    def requirement(self) -> str:
        return f"{self.name} @ {self.origin}" if self.origin else f"{self.name}=={self.version}"

    @property
    def index(self) -> str | None:
        variant = (self.version or "").partition("+")[2]
        published = variant and labels_its_variant(self.name) and not self.origin
        return without_credentials(torch_index(variant)) if published else None

    @property
    def index_name(self) -> str:
        return f"pytorch-{(self.version or '').partition('+')[2]}"


def wishes_of(draft: Draft, project: Project) -> Iterator[Wish]:
    """For the packages that the draft changes, and that a uv lock does not have so already."""
    locked = _locked(draft, project)
    for name in sorted(draft.changed):
        found, wheel = draft.snapshot.installed.get(name), draft.wheels.get(name)
        if found is None or wheel is None:
            yield from [Wish(name, None)] if name in locked or project.tool != "uv" else []
        elif not is_stand_in(found):
            wish = Wish(name, found.version, found.origin, wheel.requested, name not in locked)
            yield from (
                [] if locked.get(name) in (wish.requirement, f"{name}=={found.version}") else [wish]
            )


def _locked(draft: Draft, project: Project) -> dict[str, str]:
    markers = marker_environment(draft.snapshot.platform, draft.snapshot.interpreter)
    path = os.path.join(project.folder or "", "uv.lock")
    with suppress(InputError):
        if project.tool == "uv":
            found = read_project_file(
                FileView().read_text(path, _MAX_LOCK_BYTES) or "", path, markers
            )
            return {split_requirement(line)[0]: line for line in found.lines}
    return {}
