"""Whether an environment has the start-up hook that lets Triton run without a C compiler."""

import os
from collections.abc import Iterable

from torchmend.injected.launcher import PACKAGE_NAME, PTH_NAME, SERIES_PREFIX
from torchmend.injected.launcher.interfaces import release_series
from torchmend.system.files import FileView


def is_active(
    site_dirs: Iterable[str | os.PathLike[str]],
    triton_version: str | None = None,
    view: FileView | None = None,
) -> bool:
    """Whether the hook is in one of `site_dirs`, the folders whose .pth files Python reads.

    Given a `triton_version`, the hook must also serve it: an older torchmend may have written it.
    """
    view = view or FileView()
    series = [each for folder in site_dirs for each in _served_series(str(folder), view)]
    return bool(series) if triton_version is None else release_series(triton_version) in series


def _served_series(folder: str, view: FileView) -> list[str]:
    if not view.is_file(os.path.join(folder, PACKAGE_NAME, "hook.py")):
        return []
    content = view.read_bytes(os.path.join(folder, PTH_NAME)) or b""
    lines = content.decode(errors="replace").splitlines()
    listed = (line.removeprefix(SERIES_PREFIX) for line in lines if line.startswith(SERIES_PREFIX))
    return next(listed, "").split()
