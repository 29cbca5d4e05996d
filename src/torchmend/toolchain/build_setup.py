"""What the checks before a build work on, and fill in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from torchmend.model.finding import Finding
from torchmend.model.snapshot import Snapshot
from torchmend.observe.site import Site
from torchmend.toolchain.sources import SourceTree
from torchmend.toolchain.variables import Variables


@dataclass
class BuildSetup:
    """Each check adds its choice to `choices` and `variables`, and what is wrong to `findings`."""

    source: SourceTree
    site: Site
    snapshot: Snapshot
    environ: Mapping[str, str]
    variables: Variables = field(default_factory=Variables)
    choices: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def breaks(self) -> str:
        return f"building {self.source.name}"
