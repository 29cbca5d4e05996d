"""Folders that compilers cannot work in: closed, too deep, or named in another script."""

from collections.abc import Iterator

from torchmend.diagnose.rules.compilers import TRITON_FEATURES, compiling_triton
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot
from torchmend.model.toolchain import WorkFolder

_OWNERS = {"triton": "Triton's cache", "inductor": "torch.compile's cache"}
_FEATURES = {"triton": TRITON_FEATURES, "inductor": "torch.compile"}
# Even the launcher, the shortest file that every kernel needs, has a name this long.
_SHORTEST_NAME = len("__triton_launcher.cp312-win_amd64.pyd")
# Default folders leave about 90 letters, which only unusually long fused kernel names exceed.
_USUAL_NAME = 70
_LONG_PATHS_STEP = (
    "Or, as administrator, set LongPathsEnabled to 1 under "
    r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem, and restart Windows."
)


def _caches_in_use(snapshot: Snapshot) -> Iterator[WorkFolder]:
    used = {"triton": bool(snapshot.tritons), "inductor": "torch" in snapshot.installed}
    folders = snapshot.toolchain.folders if snapshot.toolchain else ()
    return (folder for folder in folders if used.get(folder.role))


def unwritable_cache(snapshot: Snapshot) -> Iterator[Finding]:
    for cache in _caches_in_use(snapshot):
        if cache.problem:
            step = f"Set the variable {cache.variable} to a folder of your own on a local disk."
            yield Finding(
                "cache-unwritable",
                "error" if snapshot.tritons else "warning",
                f"{_OWNERS[cache.role]} folder cannot be used",
                evidence=(f"{cache.path} {cache.problem}",),
                breaks=_FEATURES[cache.role],
                fix=Fix("Move the cache", steps=(step,)),
            )


def long_cache_path(snapshot: Snapshot) -> Iterator[Finding]:
    for cache in _caches_in_use(snapshot):
        if cache.name_room is None or cache.name_room >= _USUAL_NAME:
            continue
        certain = cache.name_room < _SHORTEST_NAME
        step = rf"Set the variable {cache.variable} to a short folder, such as C:\{cache.role}."
        yield Finding(
            "path-too-long",
            "error" if certain else "warning",
            f"The path of {_OWNERS[cache.role]} is too long for Windows",
            evidence=(
                f"{cache.path} leaves {max(cache.name_room, 0)} of 260 characters for a kernel's "
                "file name, and long paths are not enabled",
            ),
            breaks=_FEATURES[cache.role] if certain else "kernels with long names",
            fix=Fix("Shorten the cache's path", steps=(step, _LONG_PATHS_STEP)),
            confidence="proven" if certain else "likely",
        )


def long_environment_path(snapshot: Snapshot) -> Iterator[Finding]:
    windows = snapshot.toolchain and snapshot.toolchain.windows
    if windows and windows.longest_file:
        step = r"Make the environment again in a short folder, such as C:\ai."
        yield Finding(
            "path-too-long",
            "warning",
            "The environment's path is too long for Windows",
            evidence=(f"{windows.longest_file} is past 260 characters, and long paths are off",),
            breaks="whatever reads torch's deepest files, such as a compiler",
            fix=Fix("Shorten the environment's path", steps=(step, _LONG_PATHS_STEP)),
            confidence="likely",
        )


def unspellable_path(snapshot: Snapshot) -> Iterator[Finding]:
    """TinyCC and ptxas see paths in the system's code page: only letters outside it stop them."""
    toolchain = snapshot.toolchain
    code_page = toolchain and toolchain.windows and toolchain.windows.code_page
    if not toolchain or not code_page or not snapshot.tritons:
        return
    move = r"Move the environment to a folder named in plain English letters, such as C:\ai."
    retemp = r"Make the folder C:\Temp, and set the variables TEMP and TMP to it."
    paths = {folder.path: retemp for folder in toolchain.folders if folder.role == "temp"}
    if compiling_triton(snapshot) and toolchain.triton_c and toolchain.triton_c.kind == "tcc":
        headers = snapshot.interpreter.headers
        paths[toolchain.triton_c.path] = paths[headers.include_dir if headers else ""] = move
    failing = {path: step for path, step in paths.items() if not _spellable(path, code_page)}
    if failing:
        yield Finding(
            "path-non-ascii",
            "warning",
            "Triton's compilers cannot read a folder's name",
            evidence=tuple(f"{path} has letters that {code_page} lacks" for path in failing),
            breaks=TRITON_FEATURES,
            fix=Fix("Use plainly named folders", steps=tuple(dict.fromkeys(failing.values()))),
            confidence="likely",
        )


def _spellable(path: str, code_page: str) -> bool:
    try:
        path.encode(code_page)
    except UnicodeEncodeError:
        return False
    except LookupError:
        pass
    return True


RULES = (unwritable_cache, long_cache_path, long_environment_path, unspellable_path)
