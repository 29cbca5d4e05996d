"""Which imports end in a fault that the loader models have found."""

from collections.abc import Iterable

from torchmend.knowledge.libraries import may_survive
from torchmend.model.fault import LoadFault
from torchmend.observe.imports.modules import Module, Reason
from torchmend.observe.site import Site


def fatal(faults: Iterable[LoadFault]) -> list[LoadFault]:
    """Those that stop a module from loading, on any machine."""
    return [fault for fault in faults if fault.need != "gpu" and not may_survive(fault)]


def load_failure(site: Site, faults: Iterable[LoadFault], module: Module) -> Reason | None:
    for fault in faults:
        if fault.import_name == module.top and _fails(site, fault, module):
            return Reason(fault.fault.lack, module.name, load=fault)
    return None


def _fails(site: Site, fault: LoadFault, module: Module) -> bool:
    if fault.need == "import":
        return module.name == module.top
    if not module.path or not module.is_compiled:
        return False
    if fault.kind != "numpy-1" or fault.package == "torch":
        return site.short(module.path) == fault.module
    # One such fault stands for all modules of its package.
    from torchmend.observe.native.library import ElfLibrary, PeLibrary
    from torchmend.observe.native.numpy_abi import built_for_numpy_1

    library = PeLibrary if site.platform == "windows" else ElfLibrary
    return bool(built_for_numpy_1(library(module.path, site.view)))
