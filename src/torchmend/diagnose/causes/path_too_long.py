from collections.abc import Iterator

from torchmend.diagnose.compilers import CACHE_FEATURES, CACHE_OWNERS, caches_in_use
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot

# Even the launcher, the shortest file that every kernel needs, has a name this long.
_SHORTEST_NAME = len("__triton_launcher.cp312-win_amd64.pyd")
# Default folders leave about 90 letters, which only unusually long fused kernel names exceed.
_USUAL_NAME = 70
_LONG_PATHS_STEP = (
    "Or, as administrator, set LongPathsEnabled to 1 under "
    r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem, and restart Windows."
)


def long_cache_path(snapshot: Snapshot) -> Iterator[Finding]:
    for cache in caches_in_use(snapshot):
        if cache.name_room is None or cache.name_room >= _USUAL_NAME:
            continue
        certain = cache.name_room < _SHORTEST_NAME
        step = rf"Set the variable {cache.variable} to a short folder, such as C:\{cache.role}."
        yield Finding(
            "path-too-long",
            "error" if certain else "warning",
            f"The path of {CACHE_OWNERS[cache.role]} is too long for Windows",
            evidence=(
                f"{cache.path} leaves {max(cache.name_room, 0)} of 260 characters for a kernel's "
                "file name, and long paths are not enabled",
            ),
            breaks=CACHE_FEATURES[cache.role] if certain else "kernels with long names",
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


RULES = (long_cache_path, long_environment_path)
