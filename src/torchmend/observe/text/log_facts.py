"""What a log tells of the environment that it comes from."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from torchmend.knowledge.gpus import gpu_named
from torchmend.knowledge.signatures import markers
from torchmend.model.environment import (
    Distribution,
    Interpreter,
    InterpreterKind,
    Platform,
    TorchBuild,
)
from torchmend.model.errors import InputError
from torchmend.model.machine import Driver, Gpu, Machine
from torchmend.model.snapshot import Snapshot, triton_for
from torchmend.model.versions import cuda_of_variant, normalize_name, parse_version
from torchmend.observe.text.log import Log
from torchmend.observe.text.reports import snapshot_from_text

_PLATFORM_SIGNS: dict[Platform, str] = {
    "windows": r"\b[a-z]:[\\/]|winerror|\\site-packages|\.(?:dll|pyd|exe)\b|on win(?:32|dows)\b"
    r"|\bdll load|press any key|(?:os|platform)\W{1,6}(?:nt|windows)\b",
    "linux": r"/(?:home|usr|opt|root|tmp|workspace|content)/|\.so\b|linux-gnu|on linux\b|~/"
    r"|/lib/python3|(?:os|platform)\W{1,6}(?:posix|linux|ubuntu)\b",
    "macos": r"(?<![a-z]:)/users/|\.dylib\b|darwin|/opt/homebrew|on macos\b",
}
_PYTHON_VERSIONS = (
    r"(?:python version\W{1,6}|using cpython |^python )(3\.\d{1,2}(?:\.\d{1,2})?)\b",
    r"[\\/]python(3\.\d{1,2})[\\/]",
    r"(?:[\\/]python|\.cpython-|-cpython-|\.cp)(3\d{1,2})\b",
)
_KINDS: dict[InterpreterKind, str] = {
    "embedded": r"python_embedd?ed",
    "blender": r"blender",
    "store": r"pythonsoftwarefoundation",
    "conda": r"conda|miniforge|mambaforge",
    "venv": r"env\d*$",
}
_SITE_PACKAGES = re.compile(
    r"(?:^|(?<=[\s\"'(]))((?:[A-Za-z]:\\|/)[^\"'\n:*?<>|]{0,200}?)"
    r"[\\/][Ll]ib(?:64)?(?:/python[\d.]{3,5}t?)?[\\/](?:site|dist)-packages",
    re.MULTILINE,
)
_VERSION = r"(\d{1,4}\.\d[\w.+]{0,60})"
_BANNER_NAMES = r"(?:py)?torch|torchvision|torchaudio|triton|xformers|transformers|numpy"
_PACKAGE_VERSIONS = (
    rf"already satisfied: ([\w.-]{{1,60}})\S{{0,60}} in\s[\s\S]{{1,400}}?\({_VERSION}\)",
    rf"^\+ ([\w.-]{{1,60}})=={_VERSION}",
    rf"but you have ([\w.-]{{1,60}}) {_VERSION}",
    rf"\b({_BANNER_NAMES})(?: version\W{{1,6}}|: | = ){_VERSION}",
    rf"built for:?\s+(pytorch) \S{{1,40}} with cuda \S{{1,9}} \(you have {_VERSION}",
    rf"incompatible (torch) version {_VERSION}",
    rf"-packages[\\/](\w{{1,60}})-{_VERSION}(?:-py3|\.dist-info)",
)
_GPU = re.compile(
    r"\b(?:(?:rtx|gtx) ?(?:pro |a)?\d{3,4}(?: ?ti)?|tesla \w{2,5}|nvidia [abhl]\d{1,3}s?)\b"
)
_CAPABILITY = re.compile(r"cuda capability sm_?(\d{2,3}) is not compatible")
_DRIVER = re.compile(r"driver version\W{1,6}(\d{3}\.\d{1,3}(?:\.\d{1,3})?)")


def snapshot_of(log: Log, given: Snapshot | None) -> Snapshot:
    """The given environment, or else what the log says, amended by the given machine."""
    if given and (given.distributions or given.origin == "files"):
        return given
    told = _told_by(log)
    return _amended(given, told) if given else told


def prefixes_in(text: str) -> list[str]:
    """The environments that paths lead into, the most frequent first."""
    lines = (line[:2000] for line in text.split("\n") if "-packages" in line)
    found = Counter(prefix for line in lines for prefix in _SITE_PACKAGES.findall(line))
    return [prefix for prefix, _ in found.most_common()]


def _told_by(log: Log) -> Snapshot:
    text = log.whole.lowered
    platform = _platform(text)
    distributions = tuple(_distributions(text, platform))
    scattered = Snapshot(
        origin="text",
        platform=platform,
        interpreter=_interpreter(log, platform),
        distributions=distributions,
        torch=next((_torch_build(d.version) for d in distributions if d.name == "torch"), None),
        lists_everything=False,
        machine=_machine(log),
    )
    if not log.whole.contains_any(markers("report")):
        return scattered
    try:
        return _amended(snapshot_from_text("\n".join(log.lines)), scattered)
    except InputError:
        return scattered


def _amended(first: Snapshot, second: Snapshot) -> Snapshot:
    """The first, with its gaps filled from the second."""
    machine, other = first.machine, second.machine
    packages = first if first.distributions else second
    return replace(
        packages,
        platform=first.platform or second.platform,
        interpreter=first.interpreter if first.interpreter.version else second.interpreter,
        machine=replace(
            machine,
            gpus=other.gpus if machine.gpus is None else machine.gpus,
            gpu_vendors=machine.gpu_vendors or other.gpu_vendors,
            driver=other.driver if machine.driver == Driver() else machine.driver,
            place=machine.place or other.place,
        ),
    )


def _platform(text: str) -> Platform | None:
    counts = {name: len(re.findall(signs, text)) for name, signs in _PLATFORM_SIGNS.items()}
    counts["macos"] *= 3  # its paths look like Linux's too
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None


def _interpreter(log: Log, platform: Platform | None) -> Interpreter:
    found = (re.search(pattern, log.whole.lowered, re.MULTILINE) for pattern in _PYTHON_VERSIONS)
    version = next((match[1] for match in found if match), None)
    prefix = next((p for p in prefixes_in(log.whole.text) if "pip-build-env" not in p), None)
    kinds = (kind for kind, sign in _KINDS.items() if re.search(sign, (prefix or "").lower()))
    kind: InterpreterKind = next(kinds, "unknown")
    return Interpreter(
        executable=_executable(prefix, kind, platform),
        version=version if not version or "." in version else f"3.{version[1:]}",
        kind=kind,
        prefix=prefix,
    )


def _executable(prefix: str | None, kind: InterpreterKind, platform: Platform | None) -> str | None:
    if not prefix or "..." in prefix:
        return None
    if platform != "windows":
        return f"{prefix}/bin/python" if kind in ("venv", "conda") else None
    if kind in ("embedded", "conda"):
        return f"{prefix}\\python.exe"
    # A folder that is merely called "env" is as often conda's, whose python.exe lies elsewhere.
    return f"{prefix}\\Scripts\\python.exe" if prefix.lower().endswith("venv") else None


def _distributions(text: str, platform: Platform | None) -> Iterator[Distribution]:
    mentions = [
        (found.start(), found[1], found[2])
        for pattern in _PACKAGE_VERSIONS
        for found in re.finditer(pattern, text, re.MULTILINE)
    ]
    for installed in re.finditer(r"successfully installed (.+)", text):
        wheels = (word.rpartition("-") for word in installed[1].split())
        mentions.extend((installed.start(), name, version) for name, _, version in wheels)
    aliases = {"pytorch": "torch", "triton": triton_for(platform)}
    latest = {
        aliases.get(name, normalize_name(name)): version
        for _, name, raw in sorted(mentions)
        if name and parse_version(version := unquote(raw).rstrip("."))
    }
    return (Distribution(name, version) for name, version in latest.items())


def _torch_build(version: str) -> TorchBuild:
    label = version.partition("+")[2]
    cuda = cuda_of_variant(label)
    return TorchBuild(version, "cuda" if cuda else "cpu" if label == "cpu" else None, cuda)


def _machine(log: Log) -> Machine:
    text = log.whole.lowered
    driver = _DRIVER.search(text)
    in_wsl, in_container = (log.whole.contains_any(markers(at)) for at in ("wsl", "container"))
    return Machine(
        gpus=_gpus(text),
        gpu_vendors=("amd",) if log.whole.contains_any(markers("amd")) else None,
        driver=Driver(version=driver[1]) if driver else Driver(),
        place="container" if in_container else "wsl" if in_wsl else None,
    )


def _gpus(text: str) -> tuple[Gpu, ...] | None:
    """The GPU, if the log names just one: advice often lists others."""
    named = {gpu.sm: gpu for name in set(_GPU.findall(text)) if (gpu := gpu_named(name.upper()))}
    if len(named) == 1:
        return tuple(named.values())
    stated = _CAPABILITY.search(text)
    return (Gpu(f"sm_{stated[1]}", int(stated[1])),) if stated else None
