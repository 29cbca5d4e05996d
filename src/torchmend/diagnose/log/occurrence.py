"""A message in a log, and what the tables say of the names in it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from torchmend.knowledge.history import (
    class_key,
    function_key,
    packages,
    packages_with,
)
from torchmend.knowledge.imports import modules_supplied_by
from torchmend.knowledge.signatures import module_owners
from torchmend.knowledge.spans import Span, span_of
from torchmend.knowledge.spelling import meant_name, nearest
from torchmend.knowledge.stack import is_stack
from torchmend.model.fault import Fault
from torchmend.model.finding import Goal
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import normalize_name
from torchmend.observe.text.demands import demands_in
from torchmend.observe.text.faults import fault_in
from torchmend.observe.text.log import Log
from torchmend.observe.text.plugins import name_of, plugin_folder
from torchmend.observe.text.tracebacks import Frame

PUBLISHED_PROGRAM = re.compile(r"comfyui|webui|forge|fooocus|kohya|sd-scripts", re.IGNORECASE)
_SUGGESTED = re.compile(r"Did you mean:? '?(\w+)")


@record
class Occurrence:
    """One occurrence of a message, with all that is known around it."""

    log: Log
    snapshot: Snapshot
    position: int
    message: str
    values: Mapping[str, str]

    @property
    def frames(self) -> tuple[Frame, ...]:
        traceback = self.log.traceback_at(self.position)
        return traceback.frames if traceback else ()

    @cached_property
    def fault(self) -> Fault | None:
        # An application may print a message without its exception.
        from_its_line = self.message[max(0, self.message.find(self.log.line_of(self.position))) :]
        fault = fault_in(from_its_line, self.frames, distribution_of)
        folder = plugin_folder(fault.file) if fault else None
        return (
            replace(fault, user=name_of(folder), user_kind="plugin") if fault and folder else fault
        )

    @property
    def is_in_the_users_code(self) -> bool:
        fault = self.fault
        is_a_script = fault and fault.file and fault.user_kind == "script"
        return bool(fault and is_a_script and not PUBLISHED_PROGRAM.search(fault.file))

    @cached_property
    def span(self) -> Span | None:
        return span_of(self.snapshot, self.fault) if self.fault else None

    @cached_property
    def maker(self) -> str | None:
        """The one library that has a class or function of the name that the message gives."""
        owner = self.fault.module.partition(".")[0] if self.fault else ""
        found = packages_with(class_key(owner)) or packages_with(function_key(owner))
        # "Module" or "load" says nothing about whose it is.
        is_distinct = sum(map(str.isupper, owner)) > 1 or "_" in owner.strip("_")
        return found[0] if len(found) == 1 and is_distinct else None

    @cached_property
    def demand(self) -> Goal | None:
        known = (pair for pair in demands_in(self.message) if is_known_package(pair[0]))
        return next((Goal("install", *pair) for pair in known), None)

    @cached_property
    def meant(self) -> str | None:
        """The real name of which the missing one is a misspelling."""
        if not self.fault or self.fault.user_kind != "script" or self.span:
            return None  # a published package or plug-in has run at least once
        suggested = _SUGGESTED.findall(self.message)
        return meant_name(self.snapshot, self.fault) or nearest(self.fault.name, suggested)


def distribution_of(module: str) -> str:
    top = module.partition(".")[0]
    return module_owners().get(top.lower().strip("_")) or normalize_name(top).strip("-")


def is_known_package(name: str) -> bool:
    """A name from a log must not become advice to install whatever bears it."""
    listed = name in module_owners().values() or name in packages() or modules_supplied_by(name)
    return is_stack(name) or bool(listed)
