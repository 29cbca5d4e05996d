"""Finds modules that hide a package of the stack."""

import os
from collections.abc import Iterator

from torchmend.knowledge.stack import is_stack
from torchmend.model.environment import Shadow
from torchmend.model.snapshot import TRITON_DISTRIBUTIONS
from torchmend.observe.site import Site
from torchmend.system.files import FileView


def collect_shadows(site: Site, reasons: dict[str, str]) -> Iterator[Shadow]:
    path = site.interpreter.search_path
    # An embedded Python keeps the working folder and the script's folder off its path.
    here = None if site.foreign or site.interpreter.kind == "embedded" else os.getcwd()
    for name, distribution in site.installed.items():
        module = "triton" if name in TRITON_DISTRIBUTIONS else name.replace("-", "_")
        home = distribution.location or ""
        if not is_stack(name) or not _provider(home, module, site.view):
            continue
        for folder in path[: path.index(home)]:
            found = _provider(folder, module, site.view)
            if found and not site.owners(found):
                yield Shadow(module, found, name, reasons.get(folder, "earlier on the search path"))
                break
        if here and here not in path and (found := _provider(here, module, site.view)):
            yield Shadow(module, found, name, "the current folder", certain=False)


def _provider(folder: str, module: str, view: FileView) -> str | None:
    """The file that `import module` would run from this folder. A bare folder hides nothing."""
    entries = view.entries(folder)
    package = os.path.join(folder, module, "__init__.py")
    if entries.get(module) and view.is_file(package):
        return package
    for suffix in (".pyd", ".so", ".py", ".pyc"):
        if entries.get(module + suffix) is False:
            return os.path.join(folder, module + suffix)
    return None
