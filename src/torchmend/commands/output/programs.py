"""The list of applications, plug-ins and scripts, with the state of each."""

from collections.abc import Iterator

from torchmend.commands.output.console import wrap
from torchmend.model.finding import Diagnosis, Finding, ProgramResult

_MAX_LINES_FOR_LOADING = 10  # more would push the rest off the screen


def program_lines(diagnosis: Diagnosis) -> list[str]:
    if not diagnosis.programs:
        return []
    sound = [each.name for each in diagnosis.programs if each.status == "loads" and not each.detail]
    lines = ["", "Programs:"]
    for program in diagnosis.programs:
        if program.status != "loads" or program.detail:
            lines += _lines(program, findings_about(diagnosis, program))
    for names in [", ".join(sound)] if len(sound) > _MAX_LINES_FOR_LOADING else sound:
        lines += wrap(names, "  loads    ")
    return lines


def findings_about(diagnosis: Diagnosis, program: ProgramResult) -> list[Finding]:
    return [finding for finding in diagnosis.findings if program.name in finding.programs]


def _lines(program: ProgramResult, findings: list[Finding]) -> Iterator[str]:
    label = "FAILS" if program.status == "fails" else program.status
    text = f"{program.name}{', but not all of it' if label == 'loads' else ''}"
    text += f": {program.detail}" if program.detail else ""
    for finding in findings[:1]:
        text += f" ({finding.code})" + (f". {finding.fix.summary}" if finding.fix else "")
    yield from wrap(text, f"  {label:<8} ")
