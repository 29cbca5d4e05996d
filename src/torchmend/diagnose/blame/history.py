"""Advice on a name that came or went, where only its package can be moved by a command."""

import re
from dataclasses import replace

from torchmend.diagnose.advice import FIXED_BY_TORCH
from torchmend.diagnose.blame.verdict import Verdict
from torchmend.diagnose.commands import torchmend_command
from torchmend.knowledge.history import ITSELF, history_of
from torchmend.knowledge.releases import COMPANIONS
from torchmend.knowledge.spans import Presence, Span, span_in
from torchmend.model.fault import Fault
from torchmend.model.finding import Fix, Goal
from torchmend.model.requirements import requirements_of
from torchmend.model.snapshot import Snapshot
from torchmend.model.versions import intersection, numbers, series


def blame_provider(snapshot: Snapshot, fault: Fault, span: Span, declared: str = "") -> Verdict:
    """`declared` is the range that the user of the name asks for."""
    if declared and span.meets(declared):
        span = replace(span, specifier=intersection(declared, span.specifier))
    user = fault.user if fault.user_kind == "distribution" and fault.user != span.package else ""
    packages = (span.package, user) if user else (span.package,)
    return Verdict(
        "package-api-mismatch", story(fault, span), packages, _fix(snapshot, fault, span)
    )


def label(fault: Fault) -> str:
    if fault.lack == "arguments":
        what = f"with {fault.name} arguments" if fault.name.isdigit() else f"without `{fault.name}`"
        return f"`{fault.module}` {what}"
    return {
        "package": f"`{fault.module}`",
        "module": f"`{fault.module}`",
        "name": f"`{fault.name}`",
        "keyword": f"`{fault.module}({fault.name}=...)`",
        "version": f"`{fault.provider}{fault.name}`",
        "model-type": f"The model type `{fault.name}`",
    }.get(fault.lack, f"`{fault.module}.{fault.name}`")


def story(fault: Fault, span: Span) -> str:
    """Such as "`clear_device_cache` came in accelerate 0.32.0"."""
    name, package = label(fault), span.package
    if span.is_expected and span.gone_in:
        return f"From {span.gone_in} on, {package} needs {name}, and that class does not have it"
    if span.has_gaps:
        return f"{name} is only in some releases of {package}"
    if span.came_in and span.gone_in and span.direction != "<":
        return f"{name} came in {package} {span.came_in}, and is gone from {span.gone_in} on"
    if span.gone_in:
        return f"{name} is gone from {package} {span.gone_in} on"
    return f"{name} came in {package} {span.came_in}"


def objector(snapshot: Snapshot, span: Span) -> str | None:
    """An installed package that accepts none of the span's releases."""
    for name, distribution in snapshot.installed.items():
        for requirement in requirements_of(distribution, snapshot, span.package.__eq__):
            if not span.meets(str(requirement.specifier)):
                return name
    return None


def users_without(fault: Fault, direction: str) -> Span | None:
    """The newer (">") or older releases of the user whose file does not import the name."""
    history = history_of(fault.user) if fault.lack == "name" else None
    path = re.split(r"-packages[\\/]+", fault.file)[-1].removesuffix(".py")
    module = re.sub(r"[\\/]+", ".", path).removesuffix(".__init__")
    using = history.names(module).get(fault.name, 0) if history else 0
    if not history or not using:
        return None
    newer = history.every_release >> using.bit_length() << using.bit_length()
    older = (using & -using) - 1 & history.names(module.partition(".")[0]).get(ITSELF, 0)
    return span_in(history, Presence(newer if direction == ">" else older, using))


def _fix(snapshot: Snapshot, fault: Fault, span: Span) -> Fix:
    goal = Goal("install", span.package, span.specifier)
    install = f"Install {goal.requirement}"
    in_place = snapshot.origin == "files"  # then `fix` acts on the goals
    if obstacle := _obstacle(snapshot, fault, span):
        step = f"{goal.requirement} would do too, but {obstacle}."
        can_search = fault.user_kind == "distribution"
        command = torchmend_command(snapshot, "fix" if can_search else "check")
        other = _move_the_user(fault, span)
        return Fix(other, steps=(step,)) if in_place else Fix(other, (goal,), (step,), (command,))
    # A bare pip install could replace a torch for the GPU by one without.
    with_torch = span.package in FIXED_BY_TORCH
    commands = (torchmend_command(snapshot, "install", goal.requirement),) if with_torch else ()
    if fault.lack == "model-type":
        return Fix(install, (goal,))
    other = _move_the_user(fault, span)
    if span.direction != ">":
        step = f"{other} if you can. That is better: other packages may need a new {span.package}."
    else:
        step = f"If {span.package} must stay as it is: {other[0].lower()}{other[1:]}."
    return Fix(install, (goal,), (step, *_if_mixed(snapshot, fault, span)), commands)


def _if_mixed(snapshot: Snapshot, fault: Fault, span: Span) -> tuple[str, ...]:
    """Without frames or a version, a log does not show that the package did not ask itself."""
    if fault.file or snapshot.version_of(span.package):
        return ()
    return (
        f"If you have such a {span.package} already, two of its versions are mixed: restart the "
        f"program or notebook, and if it stays, reinstall {span.package}.",
    )


def _obstacle(snapshot: Snapshot, fault: Fault, span: Span) -> str | None:
    python = series(snapshot.interpreter.version)
    if python and span.newest_python and numbers(python) > numbers(span.newest_python):
        return f"it has no wheel for Python {python}"
    if span.package in FIXED_BY_TORCH:
        if span.direction != ">":
            return "it means an older torch"
        is_held = fault.user in COMPANIONS or (
            fault.user_kind != "script" and snapshot.origin == "files"
        )
        return "it means a newer torch, which all else must follow" if is_held else None
    other = objector(snapshot, span)
    return other and f"{other} does not accept it"


def _move_the_user(fault: Fault, span: Span) -> str:
    user = fault.user if fault.user not in ("", span.package) else "the code that uses it"
    if span.direction == ">":
        older = users_without(fault, "<")
        return f"Go back to {user}{older.specifier}" if older else f"Use an older version of {user}"
    newer = users_without(fault, ">")
    return f"Update {user} to {newer.came_in} or later" if newer else f"Update {user}"
