"""Which programs depend on a package, for `why`."""

from collections.abc import Iterator

from torchmend.model.imports import Importer, ImportStep
from torchmend.model.program import Program
from torchmend.observe.imports.importers import lines_importing
from torchmend.observe.programs.discovery import find_programs, own_files, short_path
from torchmend.observe.programs.verdicts import judge_programs
from torchmend.observe.site import Site


def programs_without(site: Site, gone: tuple[str, ...]) -> tuple[Program, ...]:
    """The programs as they would be without these modules and distributions."""
    programs = find_programs(site)
    return judge_programs(site, programs, hidden=gone) if programs else ()


def importing_programs(
    site: Site, programs: tuple[Program, ...], modules: tuple[str, ...]
) -> Iterator[Importer]:
    """`programs` have been judged without the modules."""
    paths = {program.path for program in programs}
    for program in programs:
        stopped = tuple(
            failure.routes[0]
            for failure in program.failures
            if failure.module.partition(".")[0] in modules
        )
        lines = (
            ImportStep(program.name, short_path(program, path), line)
            for path in own_files(site.view, program, paths)
            for line in lines_importing(site.view.read_bytes(path) or b"", modules)
        )
        listed = {route.steps[-1] for route in stopped}
        elsewhere = tuple(line for line in lines if line not in listed)
        if stopped or elsewhere:
            yield Importer(program.name, stopped, (), elsewhere)
