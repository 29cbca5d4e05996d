"""Finds compilers the way Triton, Inductor and torch's extension builder do, starting none."""

import os
from collections.abc import Mapping

from torchmend.model.toolchain import Toolchain
from torchmend.observe.compilers import compilers
from torchmend.observe.compilers.cuda import extension_toolkit, find_toolkits
from torchmend.observe.compilers.folders import work_folders
from torchmend.observe.compilers.search import Search
from torchmend.observe.compilers.windows import windows_tools
from torchmend.observe.site import Site


def collect_toolchain(site: Site, environ: Mapping[str, str] | None = None) -> Toolchain:
    """What a program of this environment finds when started with `environ` (default: ours)."""
    if site.foreign:
        return Toolchain(examined=False)
    search = Search(site, os.environ if environ is None else environ)
    windows = windows_tools(search) if search.on_windows else None
    triton_c = compilers.for_triton(search)
    extension_cxx = compilers.for_extensions(search, windows)
    return Toolchain(
        triton_c=triton_c,
        unreachable_tcc=None if triton_c else compilers.bundled_tcc(search, search.triton_folder),
        inductor_cxx=compilers.for_inductor(search),
        extension_cxx=extension_cxx,
        nvcc_host=extension_cxx if windows else compilers.for_nvcc(search),
        cuda=extension_toolkit(search),
        toolkits=find_toolkits(search),
        ninja=search.which("ninja"),
        windows=windows,
        folders=work_folders(search, windows),
    )
