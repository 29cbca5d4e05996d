"""What a requirements, project or lock file would install, as far as it pins that."""

import os
import re
import sys
from dataclasses import replace

from torchmend.knowledge.stack import is_stack
from torchmend.model.environment import Interpreter, Platform
from torchmend.model.finding import Unchecked
from torchmend.model.requirements import marker_environment, split_requirement
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import satisfies
from torchmend.observe.text.facts import read_facts
from torchmend.observe.text.packages import read_packages
from torchmend.observe.text.project_files import ProjectFile, is_project_file, read_project_file
from torchmend.system.host import host_platform

_LINE = re.compile(
    r"[A-Za-z][\w.-]*(\[[\w, -]*\])? *(([<>!~=]=?=? *[\d][\w.*+!]*[, ]*)+|@ .+)?(;.*)?"
)
_MAX_NAMED = 8


def snapshot_of_requirements(text: str, name: str, platform: Platform | None) -> Snapshot | None:
    """None for other text, and for a list in which every package has its version."""
    assumed: tuple[Unchecked, ...] = ()
    if is_project_file(text):
        system, python = platform or host_platform(), _python_for(text)
        found = read_project_file(
            text, name, marker_environment(system, Interpreter(version=python))
        )
        if re.search(r"\b(sys_platform|platform_system|python_(full_)?version)\b", text):
            read_for = f"{name} was read for Python {python} on {system.title()}"
            assumed = (Unchecked("other systems", f"{read_for}; --platform names another"),)
            platform = system
    elif lines := _loose_requirements(text, name):
        found = ProjectFile(lines)
    else:
        return None
    names = {split_requirement(line)[0] for line in found.lines}
    fixed = [line for line in found.constraints if split_requirement(line)[0] in names]
    listed = [*found.lines, *fixed]
    packages = read_packages([line for line in listed if "==" in line or " @ " in line])
    packages = replace(packages, is_whole=found.is_lock)
    if loose := sorted(
        {*names, *dict(found.local)} - {each.name for each in packages.distributions}
    ):
        shown = ", ".join(loose[:_MAX_NAMED]) + " and others" * (len(loose) > _MAX_NAMED)
        assumed += (Unchecked(shown, f"{name} does not say which version gets installed"),)
    return replace(read_facts([], packages), platform=platform, unchecked=assumed)


def _loose_requirements(text: str, name: str) -> tuple[str, ...]:
    stripped = (
        re.sub(r"(^|\s)(#|--hash).*|^```.*|\\$", "", line[:500]).strip()
        for line in text.split("\n")
    )
    lines = tuple(line for line in stripped if line and not line.startswith(("-", "git+", "http")))
    if not all(map(_LINE.fullmatch, lines)) or all("==" in line or " @ " in line for line in lines):
        return ()
    named_so = "requirements" in os.path.basename(name)
    plainly = any(is_stack(each) or rest for each, rest in map(split_requirement, lines))
    return lines if named_so or plainly else ()


def _python_for(text: str) -> str:
    """Our own if the file allows it, else the oldest that it does."""
    allowed = re.search(r"""(?m)^requires-python\s*=\s*["']([^"']*)""", text)
    versions = [f"3.{minor}" for minor in (sys.version_info.minor, *range(8, 20))]
    fitting = (v for v in versions if not allowed or satisfies(f"{v}.99", allowed[1]))
    return next(fitting, versions[0])
