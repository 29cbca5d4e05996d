"""The typed fault that a traceback ends in."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from torchmend.model.fault import Fault, Lack
from torchmend.observe.text.tracebacks import Frame, Traceback

# As CPython and the loaders word them.
_MESSAGES: tuple[tuple[Lack, str], ...] = (
    ("module", r"No module named '?(?P<module>\w+\.[\w.]+)"),
    ("package", r"No module named '?(?P<module>\w+)"),
    ("name", r"cannot import name '?(?P<name>\w+)'? from '?(?P<module>\w[\w.]*)"),
    ("attribute", r"module '?(?P<module>\w[\w.]*)'? has no attribute '?(?P<name>\w+)"),
    ("keyword", r"got an unexpected keyword argument '?(?P<name>\w+)"),
    ("symbol", r"undefined symbol: (?P<name>\w+)"),
    ("library", r"(?P<name>[\w.+-]+): cannot open shared object file"),
)


def fault_of(traceback: Traceback, distribution_of: Callable[[str], str | None]) -> Fault | None:
    """`distribution_of` names the distribution that supplies a top-level module."""
    return fault_in(traceback.message, traceback.frames, distribution_of)


def fault_in(
    message: str, frames: Sequence[Frame], distribution_of: Callable[[str], str | None]
) -> Fault | None:
    """For a message that an application may have printed without its exception or frames."""
    for lack, pattern in _MESSAGES:
        if found := re.search(pattern, message[:1500]):
            module, name = (found.groupdict().get(part, "") for part in ("module", "name"))
            provider = distribution_of(module.partition(".")[0]) if module else None
            last = next((f for f in reversed(frames) if not f.is_standard_library), None)
            user = distribution_of(last.package) if last and last.package else None
            fault = Fault(lack, module, name, user or "", provider, last.path if last else "")
            return fault if user else replace(fault, user_kind="script")
    return None
