"""What is installed in site-packages, and whose each file is.

This is read under the lock, not taken from a snapshot, which another installer may have overtaken.
"""

import os
import posixpath
import re
from collections.abc import Collection, Iterable
from functools import cached_property

from torchmend.mend.transaction.layout import Layout
from torchmend.mend.transaction.paths import below, is_safe, key, relative_to
from torchmend.mend.transaction.staging import Tree, digest_of
from torchmend.model.errors import TorchmendError
from torchmend.model.record import record
from torchmend.model.versions import normalize_name
from torchmend.observe.environment.journal import STORE_NAME
from torchmend.observe.site import parse_record
from torchmend.system import disk
from torchmend.system.files import MAX_TEXT_BYTES, FileView, identity

_MARKS_OF_A_GENERATED_SCRIPT = (b"sys.argv[0] = ", b"sys.exit(")


@record
class Installed:
    layout: Layout
    entry: str  # the name of its .dist-info or .egg-info

    @cached_property
    def name(self) -> str:
        stated = re.search(r"(?m)^Name: *(\S+)", self._read("METADATA", 4096))
        return normalize_name(stated[1] if stated else self.entry.rpartition(".")[0].split("-")[0])

    @property
    def is_leftover(self) -> bool:
        """What pip renamed in order to delete it, and did not: `~riton-3.5.1.dist-info`."""
        return not self.entry[0].isalnum()

    @property
    def version(self) -> str:
        return (*self.entry.lstrip("~-").rpartition(".")[0].split("-"), "unknown")[1]

    @property
    def path(self) -> str:
        return below(self.layout.prefix, f"{self.layout.site_packages}/{self.entry}")

    @property
    def by_conda(self) -> bool:
        # conda's own record decides: some of its packages keep the INSTALLER of their build.
        records = os.path.join(self.layout.prefix, "conda-meta")
        if not os.path.isdir(records):
            return False
        if self._read("INSTALLER").strip() == "conda":
            return True
        view, mention = FileView(), f"site-packages/{self.entry}"
        versioned = (name for name in view.entries(records) if f"-{self.version}-" in name)
        return any(mention in (view.read_text(below(records, name)) or "") for name in versioned)

    @cached_property
    def listing(self) -> str:
        """Its list of files, unparsed."""
        return self._read("RECORD") or self._read("installed-files.txt")

    @cached_property
    def files(self) -> set[str]:
        """Relative to the prefix. What its list names outside the environment is left out."""
        folder = self.layout.site_packages
        if self.entry.endswith(".egg-info"):
            folder, listed = f"{folder}/{self.entry}", self.listing.replace("\\", "/").splitlines()
        else:
            listed = [row.path for row in parse_record(self.listing)]
        prefix = disk.long_path(self.layout.prefix)
        metadata = (file for file, _ in disk.files_below(disk.long_path(self.path)))
        found = {
            *(self._from_prefix(folder, path) for path in listed),
            *(relative_to(prefix, file) or "" for file in metadata),
        }
        return {path for path in found if is_safe(path) and not path.startswith(STORE_NAME)}

    def _from_prefix(self, folder: str, path: str) -> str:
        if os.path.isabs(path):
            return relative_to(self.layout.prefix, path) or ""
        return posixpath.normpath(f"{folder}/{path}")

    def _read(self, name: str, limit: int = MAX_TEXT_BYTES) -> str:
        return FileView().read_text(os.path.join(self.path, name), limit) or ""


def installed_in(layout: Layout) -> list[Installed]:
    entries = FileView().entries(below(layout.prefix, layout.site_packages))
    return [
        Installed(layout, name) for name in entries if name.endswith((".dist-info", ".egg-info"))
    ]


def stamp_of(layout: Layout) -> dict[str, object]:
    """It changes whenever an installer adds, removes or replaces a package."""
    found = {each.entry: identity(below(each.path, "RECORD")) for each in installed_in(layout)}
    return {entry: record and record[:2] for entry, record in found.items()}


def owners_of(paths: Collection[str], candidates: Iterable[Installed]) -> dict[str, Installed]:
    """For those of the paths that a candidate lists, that candidate."""
    by_key = {key(path): path for path in paths}
    found = {}
    hints: set[str] | None = None
    for candidate in candidates:
        if hints is None:
            hints = {_hint(path, candidate.layout) for path in paths}
        listing = candidate.listing.lower()
        if any(hint in listing for hint in hints):  # far cheaper than parsing every RECORD
            for shared in by_key.keys() & map(key, candidate.files):
                found[by_key[shared]] = candidate
    return found


def _hint(path: str, layout: Layout) -> str:
    """A piece of the path that any list which names it must contain."""
    inside = path.removeprefix(layout.site_packages + "/")
    return (posixpath.basename(path) if inside == path else inside.partition("/")[0]).lower()


def leave_to_conda(package: Installed) -> None:
    if package.by_conda:
        raise TorchmendError(
            f"{package.name} {package.version} was installed by conda, and torchmend leaves "
            f"conda's files alone. Change it with `conda install` or `conda remove`."
        )


def check_overwrites(
    tree: Tree, layout: Layout, installed: list[Installed], replaced: list[Installed]
) -> None:
    """Refuse a wheel that would displace conda's files, or one that may be the user's own."""
    prefix = disk.long_path(layout.prefix)
    own = {key(path) for package in replaced for path in package.files}
    taken = [
        path for path in tree.files if key(path) not in own and os.path.lexists(below(prefix, path))
    ]
    owners = owners_of(taken, installed)
    for owner in set(owners.values()):
        leave_to_conda(owner)
    for path in taken:
        if path in owners or _is_debris(path, layout, bool(replaced)):
            continue
        if digest_of(below(prefix, path)) != tree.files[path]:
            raise TorchmendError(
                f"{below(layout.prefix, path)} is in the way. No package owns it, so it may be "
                "yours: move it, then try again."
            )


def _is_debris(path: str, layout: Layout, was_installed: bool) -> bool:
    """Whether an unowned file is plainly what a damaged install of this package left behind."""
    folder = posixpath.dirname(path)
    if folder == layout.scripts:
        script = FileView().read_bytes(below(layout.prefix, path)) or b""
        return all(mark in script for mark in _MARKS_OF_A_GENERATED_SCRIPT)
    if folder == layout.site_packages:
        return was_installed
    return path.startswith(layout.site_packages + "/")
