import re
from collections.abc import Iterator

from torchmend.diagnose.advice import refit, reinstall
from torchmend.knowledge.stack import belongs_to_stack
from torchmend.model.environment import Distribution
from torchmend.model.finding import Finding, Fix
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import numbers, public, series

_SYSTEM_OF_TAG = {"win": "windows", "linux": "linux", "macosx": "macos"}


def wrong_tags(snapshot: Snapshot) -> Iterator[Finding]:
    for distribution in snapshot.installed.values():
        if not belongs_to_stack(distribution) or distribution.installer == "conda":
            continue
        objections = [_objection(tag, snapshot) for tag in distribution.tags]
        if objections and all(objections):
            yield Finding(
                "wheel-tag-mismatch",
                "error",
                f"{distribution.name} was built for {objections[0]}",
                (distribution.name,),
                (f"its wheel is tagged {distribution.tags[0]}; this is {_target(snapshot)}",),
                f"import {distribution.name.replace('-', '_')}",
                _tag_fix(distribution, snapshot),
            )


def _objection(tag: str, snapshot: Snapshot) -> str | None:
    """What the tag was made for instead of this interpreter, where that is certain."""
    parts = re.fullmatch(r"(?:cp3(\d+)|\w+)-(\w+)-(.+)", tag)
    if parts is None:
        return None
    minor, abi, platform = parts.groups()
    system = next((name for word, name in _SYSTEM_OF_TAG.items() if word in platform), None)
    if system and snapshot.platform and system != snapshot.platform:
        return system.capitalize().replace("Macos", "macOS")
    running = numbers(snapshot.interpreter.version)[1:2]
    if not minor or not running or abi == "none":
        return None
    if abi == "abi3":
        return f"Python 3.{minor} and later" if int(minor) > running[0] else None
    threading_differs = snapshot.interpreter.free_threaded not in (None, abi.endswith("t"))
    if int(minor) != running[0] or threading_differs:
        return f"Python 3.{minor}{'t' if abi.endswith('t') else ''}"
    return None


def _target(snapshot: Snapshot) -> str:
    system = (snapshot.platform or "an unknown system").capitalize()
    return f"Python {series(snapshot.interpreter.version)} on {system}"


def _tag_fix(distribution: Distribution, snapshot: Snapshot) -> Fix:
    if distribution.name == "triton" and snapshot.platform == "windows":
        return refit(snapshot, "triton")
    summary = f"Install {distribution.name} {public(distribution.version)} for {_target(snapshot)}"
    return Fix(summary, (reinstall(snapshot, distribution),))


RULES = (wrong_tags,)
