"""Reads the installed distributions' metadata; damaged metadata yields what its name tells."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from torchmend.knowledge.labels import read_label
from torchmend.model.environment import Distribution, Interpreter
from torchmend.model.versions import normalize_name, numbers, public
from torchmend.system.files import FileView, identity

_METADATA_FOLDER = re.compile(r"([A-Za-z0-9][^-]*)(?:-([^-]+).*)?\.(dist|egg)-info")
_FIELD = re.compile(r"\n(Name|Version|Summary|Requires-Python|Requires-Dist|Tag):(.*)")
_MAX_HEADER_BYTES = 512 * 1024
CONDA_NAMES = {"pytorch": "torch", "torchtriton": "triton"}


def read_distributions(interpreter: Interpreter, view: FileView) -> tuple[Distribution, ...]:
    conda = _conda_packages(interpreter, view)
    return tuple(
        _with_conda(distribution, conda)
        for folder in interpreter.search_path
        for distribution in _newest_first(_in_folder(folder, view), view)
    )


def _in_folder(folder: str, view: FileView) -> Iterator[Distribution]:
    for entry, is_folder in view.entries(folder).items():
        if named := _METADATA_FOLDER.fullmatch(entry):
            path = os.path.join(folder, entry)
            if not is_folder and view.size(path) is None:  # a link to nowhere, which pip skips too
                continue
            inner = "METADATA" if named[3] == "dist" else "PKG-INFO"
            fields = _fields(os.path.join(path, inner) if is_folder else path, view)
            found = Distribution(
                name=normalize_name(fields.get("Name", [named[1]])[0]),
                version=fields.get("Version", [named[2] or "unknown"])[0],
                metadata_path=path,
                location=folder,
                requires=tuple(fields.get("Requires-Dist", ())),
                requires_python=fields.get("Requires-Python", [None])[0],
                summary=fields.get("Summary", [None])[0],
                tags=tuple(_fields(os.path.join(path, "WHEEL"), view).get("Tag", ())),
                installer=(view.read_text(os.path.join(path, "INSTALLER"), 40) or "").strip()
                or None,
            )
            yield _with_build_record(_with_origin(found, view), view)


def _fields(path: str, view: FileView) -> dict[str, list[str]]:
    header = (view.read_bytes(path, _MAX_HEADER_BYTES) or b"").partition(b"\n\n")[0]
    text = header.partition(b"\r\n\r\n")[0].decode("utf-8-sig", "replace")
    fields: dict[str, list[str]] = {}
    for key, value in _FIELD.findall("\n" + text):
        if value.strip():
            fields.setdefault(key, []).append(value.strip())
    return fields


def _newest_first(found: Iterable[Distribution], view: FileView) -> list[Distribution]:
    """Of two records of one package in a folder, the later install wrote the files."""

    def age(distribution: Distribution) -> int:
        record = identity(view.real_path(os.path.join(distribution.metadata_path or "", "RECORD")))
        return -record[1] if record else 0

    by_name: dict[str, list[Distribution]] = {}
    for distribution in found:
        by_name.setdefault(distribution.name, []).append(distribution)
    return [
        distribution
        for same in by_name.values()
        for distribution in (sorted(same, key=age) if len(same) > 1 else same)
    ]


def _with_origin(distribution: Distribution, view: FileView) -> Distribution:
    origin = view.read_text(os.path.join(distribution.metadata_path or "", "direct_url.json"))
    if not origin:
        return distribution
    found = with_wheel_label(distribution, _address_in(origin))
    return replace(found, editable=bool(re.search(r'"editable":\s*true', origin)))


def _address_in(direct_url: str) -> str:
    try:
        record = json.loads(direct_url)
        url, repository = str(record["url"]), record.get("vcs_info")
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}" if repository else url
        inner = record.get("subdirectory")
        parts = [record.get("archive_info", {}).get("hash"), inner and f"subdirectory={inner}"]
        return f"{url}#{'&'.join(filter(None, parts))}".removesuffix("#")
    except (ValueError, KeyError, TypeError, AttributeError):
        return ""


def with_wheel_label(distribution: Distribution, url: str) -> Distribution:
    """Some builders put the torch and CUDA version in the wheel's file name alone."""
    wheel = re.search(r"-([^-/]+\+[^-/]+)-[^/]*\.whl", re.sub("(?i)%2B", "+", url[:2000]))
    label = read_label(wheel[1] if wheel else "")
    built_for_torch = None if label.or_higher else label.torch
    # A login or a signature in the address must not reach a report or a state.
    origin = re.sub(r"(?<=://)(?!git@)[^/@]*@|\?[^#]*", "", url[:2000]) or None
    return replace(
        distribution, built_for_torch=built_for_torch, built_for_cuda=label.cuda, origin=origin
    )


def _with_build_record(distribution: Distribution, view: FileView) -> Distribution:
    package = os.path.join(distribution.location or "", distribution.name)
    if distribution.name in ("torchvision", "torchaudio"):
        source = view.read_text(os.path.join(package, "version.py")) or ""
        if built := re.search(r"__version__ = ['\"](.*\+(cpu|cu\d+))", source):
            return replace(distribution, built_for_cuda=read_label(built[1]).cuda or "cpu")
    if distribution.name == "xformers":
        try:
            record = json.loads(view.read_text(os.path.join(package, "cpp_lib.json")) or "")
            return replace(
                distribution, built_for_cuda="{}.{}".format(*divmod(record["version"]["cuda"], 100))
            )
        except (ValueError, KeyError, TypeError):
            return distribution
    return distribution


def _conda_packages(interpreter: Interpreter, view: FileView) -> dict[tuple[str, str], str]:
    """The build string of each (name, version) that conda installed."""
    packages = {}
    for entry in view.entries(os.path.join(interpreter.prefix or "", "conda-meta")):
        parts = entry.removesuffix(".json").rsplit("-", 2)
        if len(parts) == 3 and numbers(parts[1]):
            packages[CONDA_NAMES.get(parts[0], normalize_name(parts[0])), parts[1]] = parts[2]
    return packages


def _with_conda(distribution: Distribution, conda: dict[tuple[str, str], str]) -> Distribution:
    build = conda.get((distribution.name, public(distribution.version)))
    if build is not None and distribution.installer not in ("pip", "uv"):
        return replace(distribution, installer="conda", build=build, origin=None)
    replaced = next((version for name, version in conda if name == distribution.name), None)
    by_pip = distribution.installer in ("pip", "uv")
    return replace(distribution, over_conda=replaced) if replaced and by_pip else distribution
