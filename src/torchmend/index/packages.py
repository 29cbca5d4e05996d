"""The releases that the user's indexes have for one environment. Each question is asked once."""

import email.parser
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from torchmend.index import http
from torchmend.index.download import cached_download, has_digest
from torchmend.index.http import FetchError
from torchmend.index.links import Link, list_links, local_path
from torchmend.index.pip import build_wheel
from torchmend.index.releases import FileChooser, Release
from torchmend.index.remote_zip import NoRanges, open_remote_zip
from torchmend.index.settings import Settings
from torchmend.model.environment import Distribution
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Progress
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import normalize_name
from torchmend.model.wheel import accepted_tags, wheel_at

T = TypeVar("T")
_THREADS = 16
_SMALL_BYTES = 16 << 20  # a smaller file is downloaded beside others, with no progress shown
_MAX_METADATA_BYTES = 16 << 20
# For releases of one package that must be downloaded or built before their requirements show.
MAX_BYTES_TO_LOOK = 500 << 20
_MAX_BUILDS = 5


class PackageIndex:
    """The main index, the extra ones and `--find-links`, searched together as pip does."""

    def __init__(
        self, target: Snapshot, settings: Settings, folder: Path, progress: Progress | None = None
    ) -> None:
        self.target, self.settings = target, settings
        self.problems: dict[str, str] = {}  # why a source could not be read, by its address
        self._folder, self._progress = folder, progress
        self._chooser = FileChooser(target, settings)
        self._answers: dict[object, Future[Any]] = {}
        self._failures: dict[str, dict[str, FetchError]] = {}  # by package, then by index
        self._silent: dict[str, FetchError] = {}  # indexes that gave no answer at all
        self._hosts_without_ranges: set[str] = set()
        self._looked_into: dict[str, list[Path]] = {}
        self._pool: ThreadPoolExecutor | None = None

    def releases(self, name: str) -> list[Release]:
        """Newest first, each with its best file for the environment."""
        return self._once(name, lambda: self._chooser.releases(name, self._links(name)))

    def versions(self, name: str, uploaded_before: str | None = None) -> list[str]:
        """The final releases that have a wheel, oldest first."""
        found = [
            release.version
            for release in reversed(self.releases(name))
            if release.is_wheel and release.is_final and not release.link.yanked
            if not uploaded_before or (release.uploaded or "9") < uploaded_before
        ]
        if not found:
            self.raise_if_unanswered(name)
        return found

    def failures(self, name: str) -> list[FetchError]:
        """Of the indexes that may have this package and did not say."""
        return list(self._failures.get(name, {}).values())

    def raise_if_unanswered(self, name: str) -> None:
        """A miss means nothing if the main index has failed."""
        for main in self.settings.indexes[:1]:
            if error := self._failures.get(name, {}).get(main):
                raise FetchError(f"The package index failed: {error}.", error.status)

    def metadata(self, release: Release) -> Distribution:
        """From the index's metadata file, else from a part of the wheel, else from all of it."""
        link = release.link
        return self.cheap_metadata(release) or self._once(
            ("whole", link.url), lambda: _read_metadata(partial(self._whole, release), link)
        )

    def cheap_metadata(self, release: Release) -> Distribution | None:
        """None if it would take a download or a build."""
        return self._once(("part", release.link.url), lambda: self._cheap_metadata(release))

    def archive(self, release: Release) -> zipfile.ZipFile:
        """The wheel, of which only the members that are read are fetched, if the server can."""
        with suppress(NoRanges):
            if release.is_wheel:
                return self._in_parts(release.link)
        return self._whole(release)

    def obtain(self, release: Release) -> Path:
        """The wheel on this disk: found, downloaded, or built from its source."""
        return self._obtain(release, self._progress)

    def obtain_all(self, releases: list[Release]) -> list[Path]:
        with self.reading_ahead():
            for release in releases:
                if release.is_wheel and (release.link.size or _SMALL_BYTES) < _SMALL_BYTES:
                    self.ahead(partial(self._obtain, release, None))
            largest_first = sorted(releases, key=lambda r: -(r.link.size or _SMALL_BYTES))
            paths = {release: self.obtain(release) for release in largest_first}
        return [paths[release] for release in releases]

    def prefetch(self, releases: Iterable[Release]) -> None:
        """Read the metadata of these side by side."""
        with self.reading_ahead():
            tasks = [partial(self.cheap_metadata, release) for release in releases]
            for task in tasks:
                self.ahead(task)
            for task in tasks:
                task()

    @contextmanager
    def reading_ahead(self) -> Iterator[None]:
        """Within it, `ahead` runs tasks; those not begun at its end are dropped."""
        self._pool = pool = ThreadPoolExecutor(_THREADS)
        try:
            yield
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def ahead(self, task: Callable[[], object]) -> None:
        """Ask in the background what may be needed soon. A failure shows only once it is needed."""
        with suppress(RuntimeError):  # the pool has been shut down
            if self._pool:
                self._pool.submit(task)

    def _once(self, key: object, compute: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        if (answer := self._answers.setdefault(key, mine)) is mine:
            try:
                mine.set_result(compute())
            except BaseException as error:
                mine.set_exception(error)
        found: T = answer.result()
        return found

    def _links(self, name: str) -> list[Link]:
        wanted = self._chooser.filter_for(name)
        found = [
            link
            for location in self.settings.find_links
            for link in self._once(("links", location), partial(self._linked, location))
            if wanted(link.filename)
        ]
        for index in self.settings.indexes:
            try:
                found += self._project_page(index, name, wanted)
            except FetchError as error:
                self._failures.setdefault(name, {})[index] = error
                self.problems.setdefault(http.without_credentials(index), str(error))
                if error.status is None and not isinstance(error, http.BrokeOff):
                    self._silent[index] = error
        return found

    def _linked(self, location: str) -> list[Link]:
        try:
            return list_links(location, self.settings)
        except FetchError as error:
            self.problems[http.without_credentials(location)] = str(error)
            return []

    def _project_page(self, index: str, name: str, wanted: Callable[[str], bool]) -> list[Link]:
        if index in self._silent:
            raise self._silent[index]
        if (folder := local_path(index.rstrip("/"))) and not os.path.isdir(folder):
            raise FetchError(f"{index} is neither an address nor a folder")
        try:
            return list_links(f"{index.rstrip('/')}/{name}/", self.settings, wanted)
        except FetchError as error:
            # PyTorch's index, a common extra one, answers 403 for a project that it lacks.
            may_be_miss = error.status == 403 and index != self.settings.indexes[0]
            if error.status in (404, 410) or (may_be_miss and self._lets_us_in(index)):
                return []
            raise

    def _lets_us_in(self, index: str) -> bool:
        def front_page_answers() -> bool:
            with suppress(FetchError), http.open_url(f"{index.rstrip('/')}/", self.settings):
                return True
            return False

        return self._once(("front", index), front_page_answers)

    def _cheap_metadata(self, release: Release) -> Distribution | None:
        link = release.link
        if not release.is_wheel:
            return None
        if link.has_metadata and not local_path(link.url):
            with suppress(FetchError):
                return _parse_metadata(http.read(f"{link.url}.metadata", self.settings))
        try:
            return _read_metadata(partial(self._in_parts, link), link)
        except FetchError as error:
            if isinstance(error, NoRanges) or error.status in (400, 405, 416, 501):
                self._hosts_without_ranges.add(urlsplit(link.url).netloc)
            elif not isinstance(error, http.BrokeOff):
                raise
            return None

    def _in_parts(self, link: Link) -> zipfile.ZipFile:
        if path := local_path(link.url):
            return zipfile.ZipFile(path)
        if urlsplit(link.url).netloc in self._hosts_without_ranges:
            raise NoRanges(link.filename)
        return open_remote_zip(link.url, self.settings, link.size)

    def _whole(self, release: Release) -> zipfile.ZipFile:
        earlier = self._looked_into.setdefault(release.name or release.link.url, [])
        spent = sum(path.stat().st_size for path in earlier)
        if spent > MAX_BYTES_TO_LOOK or (not release.is_wheel and len(earlier) >= _MAX_BUILDS):
            raise TorchmendError(
                f"Stopped after {len(earlier)} releases of {release.name} ({spent >> 20} MiB) that "
                "do not fit: its index shows what a release requires only once it is downloaded. "
                f"Name a version, as in {release.name}=={release.version}."
            )
        earlier.append(self.obtain(release))
        return zipfile.ZipFile(earlier[-1])

    def _obtain(self, release: Release, progress: Progress | None) -> Path:
        link = release.link

        def fetch() -> Path:
            if path := local_path(link.url):
                if link.digest and not has_digest(Path(path), link.digest):
                    raise FetchError(
                        f"{link.filename} does not have the hash that its source states"
                    )
                return Path(path)
            return cached_download(link.url, link.filename, link.digest, self.settings, progress)

        def build() -> Path:
            source = link.url if release.is_direct else str(fetch())
            path = build_wheel(source, self.settings, self._folder)
            built = wheel_at(str(path))
            if built is None or accepted_tags(self.target).isdisjoint(built.tags):
                raise TorchmendError(
                    f"{built.name if built else release.name} has no wheel for this environment, "
                    "and has compiled parts. Install it with the environment's own pip, or with "
                    "`torchmend build`."
                )
            return path

        return self._once(("file", link.url), fetch if release.is_wheel else build)


def _read_metadata(open_wheel: Callable[[], zipfile.ZipFile], link: Link) -> Distribution:
    try:
        with open_wheel() as archive:
            names = (name for name in archive.namelist() if name.count("/") == 1)
            with archive.open(
                next(n for n in names if n.endswith(".dist-info/METADATA"))
            ) as member:
                return _parse_metadata(member.read(_MAX_METADATA_BYTES))
    except (zipfile.BadZipFile, zlib.error, StopIteration, EOFError, OSError) as error:
        reason = str(error) or "it has no METADATA"
        raise TorchmendError(f"{link.filename} is not a sound wheel: {reason}.") from None


def _parse_metadata(data: bytes) -> Distribution:
    head = data.replace(b"\r\n", b"\n").partition(b"\n\n")[0].decode("utf-8", "replace")
    fields = email.parser.HeaderParser().parsestr(head)
    return Distribution(
        normalize_name(fields.get("Name", "").strip()),
        fields.get("Version", "").strip(),
        requires=tuple(" ".join(line.split()) for line in fields.get_all("Requires-Dist", [])),
        requires_python=fields.get("Requires-Python"),
        summary=fields.get("Summary"),
    )
