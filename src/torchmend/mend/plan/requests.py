"""What the user typed, and requirements files, as requests."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import field, replace

from packaging.requirements import InvalidRequirement, Requirement

from torchmend.index import http
from torchmend.index.links import local_path
from torchmend.index.settings import load_settings
from torchmend.knowledge.sources import labels_its_variant, prebuilt_package
from torchmend.model.errors import InputError
from torchmend.model.plan import Request
from torchmend.model.record import record
from torchmend.model.requirements import marker_environment
from torchmend.model.snapshot import TRITONS, Snapshot, triton_for
from torchmend.model.text import decode
from torchmend.model.versions import normalize_name
from torchmend.model.wheel import wheel_at
from torchmend.observe.text.project_files import is_project_file, read_project_file

MAX_FILE_BYTES = 8 * 1024 * 1024
_LOCATION = re.compile(r"[\w+]+://|\.{0,2}[/\\]|[A-Za-z]:[/\\]|\.$|[^@]*\.(whl|zip|tar\.gz)$")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_SHORT_OPTIONS = {"-r": "--requirement", "-c": "--constraint", "-i": "--index-url"}
_SHORT_OPTIONS |= {"-f": "--find-links", "-e": "--editable"}
_INDEX_OPTIONS = ("--index-url", "--extra-index-url", "--no-index", "--trusted-host", "--pre")
_WITHOUT_EFFECT = ("--prefer-binary", "--only-binary", "--require-hashes")


@record
class RequirementsFile:
    requests: list[Request] = field(default_factory=list)
    options: dict[str, list[str]] = field(default_factory=dict)  # by pip's long name

    def option(self, name: str) -> list[str]:
        return self.options.get(name, [])


def parse_request(text: str, snapshot: Snapshot) -> Request | None:
    """None if its marker leaves this environment out."""
    text = text.strip()
    if _LOCATION.match(text):
        location, _, marker = text.partition("; ")
        applies = not marker or parse_request(f"any; {marker}", snapshot)
        return _located_request(location.strip()) if applies else None
    try:
        requirement = Requirement(text)
        environment = marker_environment(snapshot.platform, snapshot.interpreter)
        if requirement.marker and not requirement.marker.evaluate(environment):
            return None
    except (InvalidRequirement, ValueError, KeyError):
        raise InputError(
            f"{text[:100]!r} is not a package, a requirement such as torch==2.6.0, or a wheel."
        ) from None
    name, extras = normalize_name(requirement.name), tuple(sorted(requirement.extras))
    if requirement.url:
        return replace(_located_request(requirement.url), name=name, extras=extras)
    specifier, variant = str(requirement.specifier), None
    if labels_its_variant(name) and (match := re.fullmatch(r"(==[^,+]+)\+([\w.]+)", specifier)):
        specifier, variant = match.groups()
    return Request(real_name(name, snapshot), specifier, extras, variant=variant)


def real_name(name: str, snapshot: Snapshot) -> str:
    """The distribution that people mean by a name."""
    if name in TRITONS:
        return triton_for(snapshot.platform)
    if package := prebuilt_package(name):
        return package.name
    return "torch" if name == "pytorch" else name


def _located_request(location: str) -> Request:
    if "://" not in location:
        if not os.path.exists(location):
            raise InputError(f"There is no file {location}")
        location = os.path.abspath(location)
    wheel = wheel_at(location)
    if wheel is None and location.lower().endswith(".whl"):
        raise InputError(
            f"{location} is not named like a wheel (name-version-python-abi-platform.whl). "
            'If a browser added " (1)" or the file was renamed, give it its own name back.'
        )
    return Request(wheel.name if wheel else "", url=location)


def read_requirements(paths: list[str], snapshot: Snapshot) -> RequirementsFile:
    found = RequirementsFile()
    seen: set[str] = set()
    for path in paths:
        _read_file(path, snapshot, found, seen)
    return found


def read_constraints(paths: list[str], snapshot: Snapshot) -> list[Request]:
    """Also those of the files that these name with -c."""
    pending, found, seen = list(paths), RequirementsFile(), set[str]()
    while pending:
        _read_file(pending.pop(), snapshot, found, seen, constraints=True)
        pending += found.options.pop("--constraint", [])
    return found.requests


def _read_file(
    path: str,
    snapshot: Snapshot,
    found: RequirementsFile,
    seen: set[str],
    constraints: bool = False,
) -> None:
    if os.path.realpath(path) in seen:
        return
    seen.add(os.path.realpath(path))
    text = _text_of(path)
    if is_project_file(text):
        text = _project_as_requirements(text, path, snapshot, constraints)
        found.options.setdefault("--constraint", []).extend([] if constraints else [path])
    for number, line in _lines(text):
        try:
            if option := _OPTION.fullmatch(line):
                name = _SHORT_OPTIONS.get(option[1], option[1])
                value = _option_value(name, option[2], os.path.dirname(path))
                found.options.setdefault(name, []).append(value)
            elif request := parse_request(re.split(r"\s+--hash", line)[0], snapshot):
                hashes = tuple(re.findall(r"--hash[\s=]+(\S+)", line))
                found.requests.append(replace(request, yields=True, hashes=hashes))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        if option and name == "--requirement":
            _read_file(value, snapshot, found, seen)


def _option_value(name: str, text: str, folder: str) -> str:
    try:
        value = next(iter(shlex.split(text, posix=False)), "").strip("\"'")
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if name in ("--requirement", "--constraint", "--find-links"):
        return value if "://" in value or value.startswith("file:") else os.path.join(folder, value)
    if name in (*_INDEX_OPTIONS, *_WITHOUT_EFFECT):
        return value
    raise InputError(f"torchmend does not support {name}; install that line with pip.")


def _project_as_requirements(text: str, path: str, snapshot: Snapshot, constraints: bool) -> str:
    markers = marker_environment(snapshot.platform, snapshot.interpreter)
    project = read_project_file(text, path, markers)
    if constraints:
        return "\n".join(project.constraints)
    if unplaced := [name for name, place in project.local if not place]:
        raise InputError(
            f"{path} takes {unplaced[0]} from its workspace. Give its uv.lock instead."
        )
    folders = (os.path.abspath(os.path.join(path, "..", place)) for _, place in project.local)
    return "\n".join([*project.lines, *folders])


def _text_of(path: str) -> str:
    try:
        if file := local_path(path):
            with open(file, "rb") as stream:
                data = stream.read(MAX_FILE_BYTES + 1)
        else:
            data, path = http.read(path, load_settings()), http.without_credentials(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    text = decode(data) if len(data) <= MAX_FILE_BYTES else None
    if text is None:
        limit = MAX_FILE_BYTES >> 20
        raise InputError(f"{path} is not a requirements file (text of at most {limit} MiB).")
    return text


def _lines(text: str) -> Iterator[tuple[int, str]]:
    pending = ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        pending += re.sub(r"(^|\s)#.*|^```.*", "", line).rstrip()
        if pending.endswith("\\"):
            pending = pending[:-1] + " "
        elif pending.strip():
            yield number, re.sub(r"\$\{(\w+)\}", lambda m: os.getenv(m[1], m[0]), pending.strip())
            pending = ""
