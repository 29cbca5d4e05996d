"""Loads the environment's native modules on paper."""

from torchmend.model.native import NativeReport
from torchmend.observe.site import Site
from torchmend.system.memo import remember


def collect_native(site: Site) -> NativeReport:
    if site.platform == "macos":
        return NativeReport()
    inputs = [site.foreign, site.interpreter, site.torch, site.variables, site.distributions_digest]
    return remember("native", inputs, site.view, NativeReport, lambda: _survey(site))


def _survey(site: Site) -> NativeReport:
    from torchmend.observe.native.survey import survey

    return survey(site)
