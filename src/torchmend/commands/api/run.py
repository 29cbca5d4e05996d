"""Give a program the environment's CUDA libraries and a compiler."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from torchmend.injected import launcher
from torchmend.injected.activation import expose
from torchmend.model.errors import TorchmendError
from torchmend.model.snapshot import Snapshot
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import Located
from torchmend.observe.site import Site
from torchmend.system.memo import cache_folder
from torchmend.toolchain.activation import activation
from torchmend.toolchain.pip_cuda import library_folders
from torchmend.toolchain.settings import Settings


def activate(*, no_compiler: bool = False, pip_cuda: bool = False) -> None:
    """Make the CUDA that pip installed, and MSVC, visible to this program and its children.

    Call it before importing what needs them. With `no_compiler`, Triton launches its kernels
    without a C compiler; with `pip_cuda`, pip's CUDA replaces Triton's own and any other toolkit.
    """
    site = open_site(Located(sys.executable, "the running Python"))
    real_path = tuple(os.path.abspath(entry) for entry in sys.path if isinstance(entry, str))
    site = replace(site, interpreter=replace(site.interpreter, search_path=real_path))
    if no_compiler:
        _require_adapter(site)
    for name, value in activation(site, os.environ, pip_cuda).changes(os.environ).items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    expose(library_folders(site))
    if no_compiler:
        launcher.install()


def run_settings(located: Located, no_compiler: bool, pip_cuda: bool) -> Settings:
    site = open_site(located)
    settings = activation(site, os.environ, pip_cuda)
    if no_compiler:
        from torchmend.injected.launcher.bundle import child_environment

        _require_adapter(site)
        if site.interpreter.kind == "embedded":
            raise TorchmendError(
                "An embedded Python ignores PYTHONPATH, through which --no-compiler works. "
                "Use `torchmend fix`, or call torchmend.activate(no_compiler=True) in the program."
            )
        hook = child_environment(Path(cache_folder(), "startup"), {})
        settings.add_folders("PYTHONPATH", [hook["PYTHONPATH"]])
    return settings


def _require_adapter(site: Site) -> None:
    for triton in Snapshot(distributions=site.distributions).tritons[:1]:
        if not launcher.supports(triton.version):
            raise TorchmendError(
                f"torchmend cannot run {triton.name} {triton.version} without a C compiler."
            )
