"""Visual Studio's toolsets and the Windows SDKs, whole or half installed."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from torchmend.model.toolchain import WindowsKit, WindowsTools
from torchmend.model.versions import numbers
from torchmend.observe.compilers.search import Search
from torchmend.system import registry

MAX_PATH = 259
# No file of torch lies deeper than this below site-packages, so shorter prefixes need no look.
_DEEPEST_TORCH_FILE = 160
_SDK_KEY = r"SOFTWARE\WOW6432Node\Microsoft\Microsoft SDKs\Windows\v10.0"
_COMPILER = "bin/Hostx64/x64/cl.exe"
_TOOLSET_FILES = (_COMPILER, "include/vcruntime.h", "lib/x64/vcruntime.lib")
_SDK_FILES = (
    "Include/{}/ucrt/stdlib.h",
    "Include/{}/um/Windows.h",
    "Lib/{}/ucrt/x64/ucrt.lib",
    "Lib/{}/um/x64/kernel32.lib",
)


def windows_tools(search: Search) -> WindowsTools:
    long_paths = registry.long_paths_enabled()
    return WindowsTools(
        toolsets=_ranked(prompt_toolset(search), _toolsets(search)),
        sdks=_ranked(_prompt_sdk(search), _sdks(search)),
        has_include_path=_on_include_path(search, "vcruntime.h"),
        has_sdk_path=_on_include_path(search, "stdlib.h"),
        half_set_prompt=(
            "VCINSTALLDIR" in search.variables
            and "VCTOOLSVERSION" not in search.variables
            and "env_only=True" in search.triton_source("build.py")
        ),
        long_paths=long_paths,
        longest_file=_overlong_torch_file(search) if long_paths is False else None,
        code_page=registry.ansi_code_page(),
    )


def _on_include_path(search: Search, header: str) -> bool:
    folders = filter(None, search.variables.get("INCLUDE", "").split(os.pathsep))
    return any(search.view.is_file(os.path.join(folder, header)) for folder in folders)


def compiler_of(toolset: WindowsKit) -> str:
    return os.path.join(toolset.root, *_COMPILER.split("/"))


def prompt_toolset(search: Search) -> WindowsKit | None:
    folder, version = map(search.variables.get, ("VCINSTALLDIR", "VCTOOLSVERSION"))
    if not folder or not version:
        return None
    return _kit(search, os.path.join(folder, "Tools", "MSVC", version), version, _TOOLSET_FILES)


def _prompt_sdk(search: Search) -> WindowsKit | None:
    folder = search.variables.get("WINDOWSSDKDIR")
    version = search.variables.get("WINDOWSSDKVERSION") or search.variables.get("WINDOWSSDKVER")
    return _kit(search, folder, version.rstrip("\\"), _SDK_FILES) if folder and version else None


def _ranked(chosen: WindowsKit | None, others: Iterable[WindowsKit]) -> tuple[WindowsKit, ...]:
    newest_first = sorted(others, key=lambda kit: numbers(kit.version), reverse=True)
    return tuple(dict.fromkeys([chosen, *newest_first] if chosen else newest_first))


def _toolsets(search: Search) -> Iterator[WindowsKit]:
    for studio in _visual_studios(search):
        for root in search.glob(studio, "VC", "Tools", "MSVC", "14.*"):
            yield _kit(search, root, os.path.basename(root), _TOOLSET_FILES)


def _visual_studios(search: Search) -> Iterator[str]:
    # The installer's own records, which vswhere would take a process start to report.
    if program_data := search.variables.get("PROGRAMDATA"):
        instances = os.path.join(program_data, "Microsoft", "VisualStudio", "Packages")
        for state in search.glob(instances, "_Instances", "*", "state.json"):
            with suppress(ValueError, KeyError, TypeError):
                yield os.fspath(json.loads(search.view.read_text(state) or "")["installationPath"])
    for folder in search.path:
        if match := re.match(r"(.*)[\\/]VC[\\/]Tools[\\/]MSVC[\\/]", folder, re.IGNORECASE):
            yield match[1]
    yield from search.in_program_files("Microsoft Visual Studio", "[0-9]*", "*")


def _sdks(search: Search) -> Iterator[WindowsKit]:
    registered = registry.machine_value(_SDK_KEY, "InstallationFolder")
    roots = [registered] if isinstance(registered, str) else []
    for root in [*roots, *search.in_program_files("Windows Kits", "10")]:
        for folder in search.glob(root, "Include", "10.*"):
            yield _kit(search, root, os.path.basename(folder), _SDK_FILES)


def _kit(search: Search, root: str, version: str, files: tuple[str, ...]) -> WindowsKit:
    root = os.path.normpath(root)
    wanted = (name.format(version) for name in files)
    missing = (name for name in wanted if not _has_file(search, root, name.split("/")))
    return WindowsKit(root, version, tuple(missing))


def _has_file(search: Search, root: str, parts: list[str]) -> bool:
    # One stat first: listing the SDK's folders of thousands of headers is slow.
    return search.view.is_file(os.path.join(root, *parts)) or bool(search.view.find(root, *parts))


def _overlong_torch_file(search: Search) -> str | None:
    torch = search.site.installed.get("torch")
    if not torch or len(torch.location or "") + _DEEPEST_TORCH_FILE <= MAX_PATH:
        return None
    names = re.findall(r"^torch/[^,\n]*", search.site.record_text(torch), re.MULTILINE)
    sources = (name for name in names if not name.endswith(".pyc"))
    longest = search.site.path_of(torch, max(sources, key=len, default=""))
    return longest if len(longest) > MAX_PATH else None
