"""pip as the resolver: run in a child process, for the patient, and never allowed to install."""

import json
import os
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from torchmend.index.download import cached_download
from torchmend.index.http import FetchError
from torchmend.index.listings import local_path
from torchmend.index.pip_output import PipError, failure, report_progress
from torchmend.index.settings import Settings, load_settings
from torchmend.model.environment import Distribution
from torchmend.model.errors import TorchmendError
from torchmend.model.plan import Progress
from torchmend.model.record import record
from torchmend.model.requirements import marker_environment
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import normalize_name, numbers
from torchmend.model.wheel import accepted_tags, platform_tags, python_abi, wheel_at
from torchmend.system import log

_OLDEST_PIP = "25.1"
# Settings of the user's that would change what a dry run of ours means.
_SWITCHED_OFF = ["USER", "REQUIRE_VIRTUALENV", "REQUIRE_VENV", "UPGRADE", "FORCE_REINSTALL"]
_SWITCHED_OFF += ["IGNORE_INSTALLED", "NO_DEPS", "QUIET", "VERBOSE"]
_NOT_INHERITED = ("PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON")


@record
class Resolved:
    """A release that pip chose."""

    distribution: Distribution
    url: str
    digest: str | None
    requirement: str  # names this very file or source to pip


class Pip:
    def __init__(
        self, target: Snapshot, settings: Settings, folder: Path, progress: Progress | None = None
    ) -> None:
        self._target, self._settings = target, settings
        self._folder, self._progress = folder, progress
        self._markers = marker_environment(target.platform, target.interpreter)
        del self._markers["extra"]

    def resolve(
        self,
        requirements: Sequence[str],
        *,
        constraints: Sequence[str] = (),
        installed: Iterable[Distribution] = (),
        wheels_only: str = ":all:",
        dependencies: bool = True,
    ) -> list[Resolved]:
        """What must be added to `installed` to meet the requirements."""
        job = self._new_job(installed)
        (job / "constraints.txt").write_text("\n".join(constraints), encoding="utf-8-sig")
        # --no-clean keeps the wheels that pip had to download in order to read their metadata.
        arguments = ["install", "--dry-run", "--no-clean", "--report", str(job / "report.json")]
        arguments += ["--constraint", str(job / "constraints.txt"), "--progress-bar", "raw"]
        arguments += ["--target="]  # one in the user's settings would hide what is installed
        arguments += ["--prefer-binary", "--only-binary", wheels_only, *self._target_options()]
        self._run(job, [*arguments, *([] if dependencies else ["--no-deps"]), "--", *requirements])
        report = json.loads((job / "report.json").read_text(encoding="utf-8"))
        return [_resolved(item) for item in report["install"]]

    def obtain(self, resolved: Resolved) -> Path:
        """The wheel on this disk: found, downloaded, or built from its source."""
        wheel = wheel_at(resolved.url)
        if wheel is None:
            return self._build(resolved)
        if path := local_path(wheel.url):
            return Path(path)
        for kept in self._folder.glob("*/pip-unpack-*/*.whl"):
            if kept.name == wheel.filename and (kept.parents[1] / "report.json").exists():
                return kept
        try:
            return cached_download(
                wheel.url, wheel.filename, resolved.digest, self._settings, self._progress
            )
        except FetchError as error:
            if error.status not in (401, 403, 407):
                raise
        # pip knows more ways to log in.
        options = ["download", *self._target_options(), "--only-binary", ":all:", "--dest"]
        return self._one_wheel(options, resolved)

    def versions(self, name: str, uploaded_before: str | None = None) -> list[str]:
        """The releases that have a wheel for the patient, oldest first."""
        arguments = ["index", "versions", "--json", "--only-binary", ":all:"]
        arguments += ["--uploaded-prior-to", uploaded_before] if uploaded_before else []
        output = self._run(self._new_job(), [*arguments, *self._target_options(), "--", name])
        answer = next(line for line in reversed(output) if line.startswith("{"))
        return list(reversed(json.loads(answer)["versions"]))

    def _build(self, resolved: Resolved) -> Path:
        path = self._one_wheel(["wheel", "--wheel-dir"], resolved)
        built = wheel_at(str(path))
        if built is None or accepted_tags(self._target).isdisjoint(built.tags):
            raise TorchmendError(
                f"{resolved.distribution.name} has no wheel for this environment, and has compiled "
                "parts. Install it with the environment's own pip, or with `torchmend build`."
            )
        return path

    def _one_wheel(self, command: list[str], resolved: Resolved) -> Path:
        job = self._new_job()
        options = [str(job / "out"), "--no-deps", "--progress-bar", "raw"]
        self._run(job, [*command, *options, "--", resolved.requirement])
        return next((job / "out").glob("*.whl"))

    def _target_options(self) -> list[str]:
        version = self._markers["python_full_version"]
        options = ["--implementation=cp", f"--python-version={version}"]
        options.append(f"--abi={python_abi(self._target)}")
        return options + [f"--platform={tag}" for tag in platform_tags(self._target)]

    def _new_job(self, installed: Iterable[Distribution] = ()) -> Path:
        self._folder.mkdir(parents=True, exist_ok=True)
        job = Path(tempfile.mkdtemp(prefix="", dir=self._folder))
        for distribution in installed:
            _write_metadata(job / "installed", distribution)
        return job

    def _run(self, job: Path, arguments: list[str]) -> list[str]:
        log.debug("running pip %s", arguments)
        description = {
            "arguments": arguments,
            "markers": self._markers,
            "installed": str(job / "installed"),
            "pip_root": _pip_root(),
        }
        (job / "job.json").write_text(json.dumps(description), encoding="utf-8")
        (job / "child.py").write_bytes(pkgutil.get_data(__name__, "pip_child.py") or b"")
        with subprocess.Popen(
            [sys.executable, "-I", "-S", "-u", "-Xutf8", job / "child.py", job / "job.json"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_variables(self._settings, job),
            encoding="utf-8",
            errors="replace",
        ) as child:
            try:
                output = report_progress(child.stdout or (), self._progress)
            except BaseException:
                child.kill()
                raise
        if child.returncode:
            raise failure(output)
        return output


def fetch_wheel(
    requirement: str,
    snapshot: Snapshot,
    folder: Path,
    *,
    settings: Settings | None = None,
    progress: Progress | None = None,
) -> Path:
    """One wheel for the patient, without its dependencies. It lasts as long as `folder` does."""
    pip = Pip(snapshot, settings or load_settings(snapshot.interpreter), folder, progress)
    found = pip.resolve([requirement], dependencies=False)
    if not found:
        raise PipError(f"{requirement} does not apply to this environment")
    return pip.obtain(found[0])


def _resolved(item: dict[str, Any]) -> Resolved:
    metadata, origin = item["metadata"], item["download_info"]
    name, version, url = normalize_name(metadata["name"]), metadata["version"], origin["url"]
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    sha256 = origin.get("archive_info", {}).get("hashes", {}).get("sha256")
    requires = tuple(metadata.get("requires_dist", ()))
    return Resolved(
        Distribution(name, version, requires=requires, summary=metadata.get("summary")),
        url,
        f"sha256:{sha256}" if sha256 else None,
        f"{name} @ {url}" if item["is_direct"] else f"{name}==={version}",
    )


def _write_metadata(folder: Path, distribution: Distribution) -> None:
    stem = re.sub(r"[^\w.+]", "_", distribution.name)
    extras = re.findall(r"""extra\s*==\s*['"]([^'"]+)""", " ".join(distribution.requires))
    lines = ["Metadata-Version: 2.1", f"Name: {distribution.name}"]
    lines.append(f"Version: {distribution.version}")
    lines += [f"Provides-Extra: {extra}" for extra in sorted(set(extras))]
    lines += [f"Requires-Dist: {requirement}" for requirement in distribution.requires]
    metadata = folder / f"{stem}-{distribution.version}.dist-info"
    metadata.mkdir(parents=True, exist_ok=True)
    (metadata / "METADATA").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _pip_root() -> str:
    try:
        import pip
    except ImportError:
        raise TorchmendError("pip is missing beside torchmend: install torchmend again.") from None
    if numbers(pip.__version__) < numbers(_OLDEST_PIP):
        raise TorchmendError(
            f"torchmend needs pip {_OLDEST_PIP} or later beside it, and found {pip.__version__}."
        )
    return os.path.dirname(os.path.dirname(pip.__file__))


def _variables(settings: Settings, job: Path) -> dict[str, str]:
    """Variables, unlike options, also reach the pip that prepares a build, and hide logins."""
    chosen = {
        "PIP_INDEX_URL": settings.index_url,
        "PIP_EXTRA_INDEX_URL": " ".join(settings.extra_index_urls),
        "PIP_FIND_LINKS": " ".join(map(_as_url, settings.find_links)),
        "PIP_NO_INDEX": "1" if settings.no_index else "0",
        "PIP_TRUSTED_HOST": " ".join(settings.trusted_hosts),
        # A blank overrides pip's files, where an empty value would not.
        "PIP_CONSTRAINT": " ".join(map(_as_url, settings.foreign_constraints)) or " ",
        "PIP_PROXY": settings.proxy,
        "PIP_CERT": settings.cert,
        "PIP_CLIENT_CERT": settings.client_cert,
        "PIP_NO_INPUT": "1",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_RETRIES": os.environ.get("PIP_RETRIES", "3"),
        "NO_COLOR": "1",
        **{f"PIP_{name}": "0" for name in _SWITCHED_OFF},
        **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(job)),
    }
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    return inherited | {name: value for name, value in chosen.items() if value}


def _as_url(location: str) -> str:
    if "://" in location or location.startswith("file:"):
        return location
    return Path(location).expanduser().absolute().as_uri()
