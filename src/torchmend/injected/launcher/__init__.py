"""Triton's run-time C modules in pure Python, so that it needs no C compiler and no Python.h.

This package is copied into other environments under another name: it uses the standard library
and relative imports only, and runs on Python 3.9. This module and `hook` load at every start of
such a Python, so they import nothing that is not loaded already.
"""

PACKAGE_NAME = "_torchmend_launcher"
PTH_NAME = "torchmend-launcher.pth"
SERIES_PREFIX = "# Triton series: "  # starts the line of that file which lists what it serves


def install() -> None:
    """Serve Triton in this process and in the Pythons it starts, Inductor's workers among them."""
    from . import bundle, hook

    hook.attach()
    bundle.reach_children()


def supports(triton_version: str) -> bool:
    """Whether this is a release of `triton` or `triton-windows` that has an adapter."""
    from .interfaces import INTERFACES, release_series

    return release_series(triton_version) in INTERFACES
