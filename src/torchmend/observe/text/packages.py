"""Reads the versions of packages: from lists in the forms that people paste, and from logs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from torchmend.knowledge.stack import is_stack
from torchmend.model.environment import Distribution
from torchmend.model.record import record
from torchmend.model.snapshot import triton_for
from torchmend.model.versions import normalize_name, parse_version
from torchmend.observe.environment.distributions import CONDA_NAMES, with_wheel_label

_NAME = r"(?P<name>[A-Za-z][\w.-]{0,80})"
_VERSION = r"v?(?P<version>\d[\w.+!]{0,120})"
_CONDA_BUILD = r"(?P<build>[\w.]*_[\w.]*|h[0-9a-f]{7}\w*|\d+|cuda|cpu)"
_FORMS = [
    re.compile(form)
    for form in (
        # pip freeze; conda's export
        rf"{_NAME}(?:\[[\w,-]*\])? ?===? ?{_VERSION}(?: *[;#\\].*)?",
        rf"{_NAME}={_VERSION}={_CONDA_BUILD}",
        # conda list
        rf"{_NAME}\s+{_VERSION}\s+{_CONDA_BUILD}(?:\s+(?P<channel>\S+))?",
        # pip list, perhaps with an editable project's folder; a Markdown table
        rf"{_NAME}\s+{_VERSION}(?:\s+(?:[A-Za-z]:)?[\\/].*)?",
        rf"{_NAME}\s*\|\s*{_VERSION}\s*\|",
        # name: version, and banners such as "xformers version: 0.0.29"
        rf"(?i){_NAME}(?: version(?: \([\w ]+\?\))?)?\s*:\s*{_VERSION}(?: \(.*\))?,?",
    )
]
_LOGGED = r"(\d{1,4}\.\d[\w.+]{0,60})"
_BANNER_NAMES = r"(?:py)?torch|torchvision|torchaudio|triton|xformers|transformers|numpy"
_ANNOUNCEMENTS = (
    rf"already satisfied: ([\w.-]{{1,60}})\S{{0,60}} in\s[\s\S]{{1,400}}?\({_LOGGED}\)",
    rf"(?:^\+|but you have) ([\w.-]{{1,60}})(?:==| ){_LOGGED}",
    rf"\b({_BANNER_NAMES})(?: version\W{{1,6}}|: | = ){_LOGGED}",
    rf"built for:?\s+(pytorch) \S{{1,40}} with cuda \S{{1,9}} \(you have {_LOGGED}",
    rf"-packages[\\/](\w{{1,60}})-{_LOGGED}(?:-py3|\.dist-info)",
)
_FROM_URL = re.compile(rf"{_NAME} @ (?P<url>\S+)")
_JSON = re.compile(r'\{"name": ?"([\w.-]{1,80})", ?"version": ?"([^"]{1,120})"')  # --format=json
_MENTION = re.compile(
    r"(?<![\w./\\-])([A-Za-z][\w-]{2,30})(?:: | = | |==)(\d+\.\d+\.\d+(?:[.+]?\w)*)"
)
# Versions in messages, commands and stories are often not the installed ones.
_NOT_A_STATEMENT = re.compile(r"(?i)error|warn|install|require|built|tried|grad|before|work|need")
_REPORT_PREFIX = re.compile(r"\[(?:pip3?|conda)\] +")
_EMPHASIS = re.compile(r"\*\*|`|^[-*+] ")
_MAX_LINE = 1000
# Words that are followed by a number in reports, and name no package.
_NOT_PACKAGES = re.compile(
    r"python|cuda|cudnn|driver|nvcc|gcc|clang|cmake|libc|os|gpu\d*|cpu|ram|vram|version|windows"
    r"|ubuntu|macos|comfyui|bogomips|rocm|hip"
)
# A list this long, in one piece, is taken to be the whole environment.
_WHOLE_LIST = 12


@record
class PackageList:
    distributions: tuple[Distribution, ...]
    is_whole: bool


def read_packages(lines: list[str]) -> PackageList:
    found: dict[str, Distribution] = {}
    run = longest_run = 0
    for line, filtered in _entries(lines):
        distribution = _distribution(line)
        if distribution is None:
            run = run if not line or line.startswith(("#", "-e ")) or " @ " in line else 0
        elif not _NOT_PACKAGES.fullmatch(distribution.name):
            run = 0 if filtered else run + 1
            longest_run = max(run, longest_run)
            found[distribution.name] = _better(found.get(distribution.name), distribution)
    if "torch" not in found:
        found = _mentioned(lines) | found
    # `pip list | grep` keeps the stack and drops what torch itself requires.
    is_whole = longest_run >= _WHOLE_LIST and ("torch" not in found or "sympy" in found)
    return PackageList(tuple(found.values()), is_whole)


def announced_packages(lowered: str) -> PackageList:
    """The versions that installers, banners and paths give in a log; the last of each counts."""
    found = (match for form in _ANNOUNCEMENTS for match in re.finditer(form, lowered, re.M))
    mentions = [(match.start(), match[1], match[2]) for match in found]
    for installed in re.finditer(r"successfully installed (.+)", lowered):
        wheels = (word.rpartition("-") for word in installed[1].split())
        mentions.extend((installed.start(), name, version) for name, _, version in wheels)
    latest = {
        CONDA_NAMES.get(name, normalize_name(name)): version
        for _, name, raw in sorted(mentions)
        if name and parse_version(version := unquote(raw).rstrip("."))
    }
    if "triton" in latest and re.search(r"\b[a-z]:\\", lowered):  # only its module has that name
        latest[triton_for("windows")] = latest.pop("triton")
    return PackageList(tuple(Distribution(*pair) for pair in latest.items()), is_whole=False)


def _mentioned(lines: list[str]) -> dict[str, Distribution]:
    """Packages of the stack that a sentence or a banner names with one version only."""
    versions: dict[str, set[str]] = {}
    if not any("Traceback" in line or "Error" in line for line in lines):
        for line in lines:
            if len(line) < _MAX_LINE and not _NOT_A_STATEMENT.search(line):
                for word, version in _MENTION.findall(line):
                    name = normalize_name(word)
                    versions.setdefault(CONDA_NAMES.get(name, name), set()).add(version)
    return {
        name: Distribution(name, version)
        for name, (version, *others) in versions.items()
        if is_stack(name) and not others and parse_version(version)
    }


def _entries(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Each line, and whether it is from collect_env, which lists only some packages."""
    shown_name = None
    in_json = (f"{name}=={version}" for line in lines for name, version in _JSON.findall(line))
    for line in (*lines, *in_json):
        line = _EMPHASIS.sub("", line[:_MAX_LINE])
        # pip show puts the name and the version on two lines.
        if shown_name and line.startswith("Version: "):
            line = f"{shown_name}=={line.removeprefix('Version: ')}"
        shown_name = line.removeprefix("Name: ") if line.startswith("Name: ") else None
        prefix = _REPORT_PREFIX.match(line)
        yield (line[prefix.end() :], True) if prefix else (line, False)


def _distribution(line: str) -> Distribution | None:
    if linked := _FROM_URL.fullmatch(line):
        wheel = re.search(r"/[^/-]+-(\d[^/-]*)-(?:\d\w*-)?([^/]+)\.whl", unquote(linked["url"]))
        version, tags = (wheel[1], (wheel[2],)) if wheel else ("unknown", ())
        found = Distribution(normalize_name(linked["name"]), version, tags=tags)
        return with_wheel_label(found, linked["url"])
    match = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
    if match is None or "." not in match["version"] or parse_version(match["version"]) is None:
        return None
    name, build = normalize_name(match["name"]), match.groupdict().get("build")
    found = Distribution(CONDA_NAMES.get(name, name), match["version"])
    by_conda = build is not None and not build.startswith("pypi")
    return replace(found, installer="conda", build=build) if by_conda else found


def _better(earlier: Distribution | None, later: Distribution) -> Distribution:
    """Two mentions of one release may each know something; of two releases the first counts."""
    if earlier is None or earlier.version == "unknown":
        return later
    if later.version.partition("+")[0] != earlier.version.partition("+")[0]:
        return earlier
    version = max(earlier.version, later.version, key=len)
    return replace(later if later.build else earlier, version=version)
