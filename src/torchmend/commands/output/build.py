"""The preflight of a build, and its result."""

from typing import Any

from torchmend.commands.output.console import columns, wrap
from torchmend.commands.output.findings import diagnosis_data, finding_lines
from torchmend.commands.output.outcome import outcome_data
from torchmend.index.http import without_credentials
from torchmend.model.finding import Diagnosis, Finding
from torchmend.model.plan import Outcome
from torchmend.model.wheel import Wheel
from torchmend.toolchain.compile import Built
from torchmend.toolchain.draft import Preflight


def offer_lines(wheel: Wheel) -> list[str]:
    origin = f"{'a community build ' if wheel.community else ''}from {wheel.source or wheel.url}"
    offer = f"A prebuilt wheel fits, and spares the build: {wheel.filename}, {origin}."
    return ["", *wrap(f"{offer} `torchmend install {wheel.name}` installs it.")]


def preflight_lines(flight: Preflight) -> list[str]:
    lines = ["", f"Preflight for {flight.source.name}"]
    lines += columns(list(flight.choices.items()), "  ")
    verdict = "Ready to build." if flight.ok else "Nothing was built."
    return [*lines, *_findings(tuple(flight.findings)), "", verdict]


def built_lines(built: Built) -> list[str]:
    if built.wheel:
        return [f"Built {built.wheel}"]
    lines = ["", "The build failed:", *(f"  {line}" for line in built.last_lines)]
    return [*lines, *_findings(built.findings), "", f"The whole log is {built.log}"]


def _findings(findings: tuple[Finding, ...]) -> list[str]:
    return [line for finding in findings for line in ("", *finding_lines(finding))]


def build_data(
    prebuilt: Wheel | None, flight: Preflight, built: Built | None, outcome: Outcome | None
) -> dict[str, Any]:
    findings = (*(built.findings if built else ()), *flight.findings)
    return {
        "schema": 1,
        "package": flight.source.name,
        "prebuilt": without_credentials(prebuilt.url) if prebuilt else None,
        "settings": flight.settings.changes({}),
        "findings": diagnosis_data(Diagnosis(findings))["findings"],
        "log": str(built.log) if built else None,
        "wheel": str(built.wheel) if built and built.wheel else None,
        "install": outcome_data(outcome) if outcome else None,
    }
