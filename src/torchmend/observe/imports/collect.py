"""Runs the import analysis, or reuses its last result."""

from typing import TYPE_CHECKING

from torchmend.model.imports import ImportReport
from torchmend.observe.second_core import SecondCore
from torchmend.observe.site import Site
from torchmend.system.memo import remember

if TYPE_CHECKING:
    from torchmend.observe.imports.screening import Screening


def collect_imports(site: Site, helper: SecondCore) -> ImportReport:
    """`screen_imports` must be among the helper's jobs. A cached answer starts no helper."""

    def analyse() -> ImportReport:
        helper.start()
        from torchmend.observe.imports.report import analyse_imports

        return analyse_imports(site, lambda _: helper.result(screen_imports))

    interpreter = site.interpreter
    inputs = [
        site.platform,
        site.torch,
        sorted(site.variables),
        interpreter.version,
        interpreter.stdlib,
        interpreter.search_path,
        interpreter.editable_modules,
        site.distributions_digest,
    ]
    return remember("imports", inputs, site.view, ImportReport, analyse)


def screen_imports(site: Site) -> "Screening":
    from torchmend.observe.imports.screening import screen

    return screen(site)
