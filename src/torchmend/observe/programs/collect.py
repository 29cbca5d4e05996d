"""Loads the programs on paper, or reuses the last result."""

from torchmend.model.native import NativeReport
from torchmend.model.program import Program
from torchmend.observe.imports.collect import import_inputs
from torchmend.observe.second_core import SecondCore
from torchmend.observe.site import Site
from torchmend.system.memo import remember


def collect_programs(
    site: Site, programs: list[Program], native: NativeReport | None, helper: SecondCore
) -> tuple[Program, ...]:
    """The helper is started with its own jobs, unless the answer is cached."""
    faults = native.faults if native else ()

    def analyse() -> tuple[Program, ...]:
        helper.start()
        from torchmend.observe.programs.verdicts import judge_programs

        return judge_programs(site, programs, faults)

    inputs = [*import_inputs(site), programs, faults]
    return remember("programs", inputs, site.view, tuple[Program, ...], analyse)
