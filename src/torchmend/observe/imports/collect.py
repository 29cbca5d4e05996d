"""Runs the import analysis, or reuses its last result."""

from typing import TYPE_CHECKING

from torchmend.model.imports import ImportReport
from torchmend.model.native import NativeReport
from torchmend.observe.second_core import SecondCore
from torchmend.observe.site import Site
from torchmend.system.memo import remember

if TYPE_CHECKING:
    from torchmend.observe.imports.screening import Screening


def collect_imports(site: Site, helper: SecondCore | None = None) -> ImportReport:
    """`screen_imports` must be among the helper's jobs. A cached answer starts no helper."""

    def analyse() -> ImportReport:
        if helper:
            helper.start()
        from torchmend.observe.imports.report import analyse_imports

        if helper is None:
            return analyse_imports(site)
        return analyse_imports(site, lambda _: helper.result(screen_imports))

    return remember("imports", import_inputs(site), site.view, ImportReport, analyse)


def with_suspects(site: Site, report: ImportReport, native: NativeReport | None) -> ImportReport:
    faults = native.faults if native else ()

    def analyse() -> ImportReport:
        from torchmend.observe.imports.report import follow_suspects

        return follow_suspects(site, report, faults)

    inputs = [*import_inputs(site), report, faults]
    return remember("suspects", inputs, site.view, ImportReport, analyse)


def import_inputs(site: Site) -> list[object]:
    """What a simulation depends on besides files."""
    python = site.interpreter
    paths = [python.stdlib, python.search_path, python.editable_modules]
    facts = [site.platform, site.torch, python.version, site.distributions_digest]
    return [*facts, sorted(site.variables), *paths]


def screen_imports(site: Site) -> "Screening":
    from torchmend.observe.imports.screening import screen

    return screen(site)
