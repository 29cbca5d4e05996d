"""Looks a fault up in the history of names."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Protocol

from torchmend.knowledge.history import (
    ANY_KEYWORD,
    BASE,
    ITSELF,
    MODEL_TYPES,
    UNKNOWN,
    History,
    class_key,
    function_key,
    history_of,
    packages_with,
)
from torchmend.knowledge.imports import implied_bases, removal_of
from torchmend.model.fault import OF_A_CALL, OF_A_CLASS_OR_FUNCTION, OF_A_MODULE, Fault
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot, triton_for
from torchmend.model.versions import normalize_name, numbers, public, satisfies, series

LOOKED_UP = (*OF_A_MODULE, *OF_A_CLASS_OR_FUNCTION, "model-type")
_MAX_PACKAGES = 12  # that are read for a class whose name is common
_MAX_DEPTH = 8
_MAX_EXCLUSIONS = 6
_WORDS_OF_A_BASE = 3


class Names(Protocol):
    def names(self, owner: str) -> Mapping[str, int]: ...


@record
class Presence:
    """Sets of releases, as in `History`."""

    having: int
    failing: int  # they lack the name and have its owner, as the message shows
    unsure: int = 0


@record
class Span:
    """The releases of a package that cure a fault."""

    package: str
    specifier: str
    versions: tuple[str, ...]
    came_in: str | None  # None if the history begins with it
    gone_in: str | None
    direction: str  # from the failing release: "<", ">", or "" if either may be right
    newest_python: str | None = None  # that any of them has a wheel for, if that is limited
    has_gaps: bool = False
    is_expected: bool = False  # the later releases expect the name of a foreign class

    def meets(self, specifier: str) -> bool:
        """Whether one of the releases is in that range, as far as they are known."""
        return not self.versions or any(satisfies(version, specifier) for version in self.versions)


def presence(source: Names, fault: Fault) -> Presence:
    if fault.lack in ("package", "module"):
        parent = fault.module.rpartition(".")[0]
        having = source.names(fault.module).get(ITSELF, 0)
        return Presence(having, (source.names(parent).get(ITSELF, 0) if parent else -1) & ~having)
    names = names_beside(source, fault)
    if fault.lack == "arguments":
        return _taking(names, fault)
    having = names.get(fault.name, 0)
    if fault.lack in ("name", "attribute"):
        having |= source.names(f"{fault.module}.{fault.name}").get(ITSELF, 0)
    exists = names.get(ITSELF, 0)
    if fault.lack == "keyword" and "." in fault.module:  # a method without keywords is not listed
        owner, _, method = fault.module.partition(".")
        exists |= source.names(class_key(owner)).get(method, 0)
    unsure = (names.get(UNKNOWN, 0) | names.get(ANY_KEYWORD, 0)) & ~having
    return Presence(having, exists & ~having & ~unsure, unsure)


def _taking(parameters: Mapping[str, int], fault: Fault) -> Presence:
    """The releases in which a function takes that many arguments, or does without that one."""
    exists = parameters.get(ITSELF, 0)
    if fault.name.isdigit():
        wanted = int(fault.name) - ("." in fault.module)  # Python counts self
        named = [releases for name, releases in parameters.items() if name.isidentifier()]
        bits = (1 << index for index in range(exists.bit_length()))
        having = sum(bit for bit in bits if sum(bool(bit & each) for each in named) >= wanted)
    else:
        having = ~parameters.get(fault.name, exists)
    return Presence(having & exists, exists & ~having)


def names_beside(source: Names, fault: Fault) -> Mapping[str, int]:
    """All the names of what lacks one: a module, a class, a function or the table of models."""
    if fault.lack == "member":
        return _inherited(source, fault.module, class_key("{}"))
    if fault.lack in OF_A_CALL:
        owner, dot, method = fault.module.partition(".")
        return _inherited(source, owner, function_key("{}" + dot + method))
    return source.names(MODEL_TYPES if fault.lack == "model-type" else fault.module)


def _inherited(source: Names, name: str, form: str, depth: int = 0) -> dict[str, int]:
    found = dict(source.names(form.format(name)))
    for base, when in list(found.items()):
        if base.startswith(BASE) and base[1:] != name and depth < _MAX_DEPTH:
            for member, releases in _inherited(source, base[1:], form, depth + 1).items():
                found[member] = found.get(member, 0) | releases & when
    return found


def candidates(snapshot: Snapshot, fault: Fault) -> Iterator[tuple[History, Fault]]:
    """Where the name may belong, the likeliest first, with the fault as that package sees it."""
    if fault.lack not in LOOKED_UP or not fault.module:
        return
    if fault.lack in OF_A_MODULE or fault.lack == "model-type":
        yield from ((each, fault) for each in _histories(snapshot, fault, _top(fault.module)))
        return
    owner, dot, method = fault.module.partition(".")
    key = function_key(owner) if fault.lack in OF_A_CALL and not dot else class_key(owner)
    is_foreign = not packages_with(key)
    bases = [*_named_after(owner), *implied_bases(owner)] if is_foreign else []
    for history in _histories(snapshot, fault, key):
        yield history, fault
        inherited = (name[1:] for name in names_beside(history, fault) if name.startswith(BASE))
        bases += [base for base in inherited if not history.names(class_key(base))]
    # Keywords concern a base only in a dataclass, or in a foreign class that overrides a method.
    inherits = key[-1] == ":" and (is_foreign or method in ("", "__init__"))
    for base in dict.fromkeys(bases) if inherits else ():
        inherited_fault = Fault(fault.lack, base + dot + method, fault.name, fault.user)
        yield from (
            (each, inherited_fault) for each in _histories(snapshot, fault, class_key(base))
        )


def _named_after(name: str) -> list[str]:
    """LlavaLlamaForCausalLM derives from LlamaForCausalLM. A short ending would be chance."""
    starts = [capital.start() for capital in re.finditer(r"(?<=[a-z\d])[A-Z]", name)]
    endings = (name[start:] for start in starts[: 1 - _WORDS_OF_A_BASE])
    return [ending for ending in endings if packages_with(class_key(ending))][:1]


def _top(module: str) -> str:
    return module.partition(".")[0]


def _histories(snapshot: Snapshot, fault: Fault, key: str) -> Iterator[History]:
    packages = packages_with(key)
    if snapshot.origin == "files" and fault.lack != "package":
        packages = [name for name in packages if name in snapshot.installed]
    # Of the two Tritons, the one of this system.
    likeliest = (triton_for(snapshot.platform), fault.provider, fault.user, *fault.via)
    packages.sort(key=lambda name: (*likeliest, name).index(name))
    most = 1 if fault.lack in OF_A_MODULE else _MAX_PACKAGES
    return filter(None, map(history_of, packages[:most]))


def is_expected_by(package: str, fault: Fault, seen: Fault) -> bool:
    """Whether it expects of a foreign class what it has given its own base class."""
    # Python names the class that defines a function, so a foreign one has overridden it.
    overrides = fault.lack in OF_A_CALL and not fault.file
    return (
        (fault.user == package or overrides)
        and seen.module != fault.module
        and not packages_with(class_key(_top(fault.module)))
    )


def holder_of(snapshot: Snapshot, fault: Fault) -> tuple[str, Fault] | None:
    """The package of which some release has the name, and the fault as that package sees it."""
    found = (pair for pair in candidates(snapshot, fault) if presence(*pair).having)
    return next(((history.package, seen) for history, seen in found), None)


def span_of(snapshot: Snapshot, fault: Fault) -> Span | None:
    """None unless some releases have the name, and the one that failed may be none of them."""
    if fault.lack == "package" and normalize_name(fault.module) == fault.provider:
        return None
    for history, seen in candidates(snapshot, fault):
        found, installed = presence(history, seen), snapshot.version_of(history.package)
        if not found.having:
            continue
        if is_expected_by(history.package, fault, seen):
            span = span_in(history, Presence(found.failing, found.having), installed)
            return span and replace(span, is_expected=True)
        span = span_in(history, found, installed)
        # Many a class has a `model` or a `config` that it does not inherit.
        is_chance = seen.module != fault.module and fault.lack == "member" and "_" not in fault.name
        return None if span and is_chance and span.direction == ">" else span
    row = removal_of(f"{fault.module}.{fault.name}".rstrip("."))
    if row and row.holds_for(snapshot.version_of(row.package)):
        return Span(row.package, f"<{row.removed_in}", (), None, row.removed_in, "<")
    return None


def span_in(history: History, found: Presence, installed: str | None = None) -> Span | None:
    versions, having = history.versions, found.having
    failing = found.failing & history.every_release
    if known := public(installed or "") if numbers(installed) else None:
        nearest = max(0, bisect_right(versions, numbers(known), key=numbers) - 1)
        at = versions.index(known) if known in versions else nearest
        failing = 1 << at & ~having & ~found.unsure
    if not failing or not having:
        return None
    flags = "".join(str(having >> index & 1) for index in range(len(versions)))
    runs = [run.span() for run in re.finditer("1+", flags)]
    # Code that worked before was written for the releases before the one that fails.
    start, end = ([run for run in runs if 1 << run[1] <= failing] or runs[:1])[-1]
    excluded: list[str] = []
    if not known and len(runs) > 1:
        excluded = _exclusions(versions[runs[0][0] : runs[-1][1]], flags.strip("0"))
        if len(excluded) <= _MAX_EXCLUSIONS:
            start, end = runs[0][0], runs[-1][1]
        else:  # it was gone for long, so take the releases that most code was written for
            (start, end), excluded = max(runs, key=lambda run: run[1] - run[0]), []
    came_in = _first_of_a_run(versions, start) if start else None
    gone_in = _first_of_a_run(versions, end) if end < len(versions) else None
    bounds = (came_in and f">={_short(came_in)}", gone_in and f"<{_short(gone_in)}")
    kept = [versions[index] for index in range(start, end) if flags[index] == "1"]
    pythons = [history.newest_pythons[version] for version in kept]
    return Span(
        history.package,
        ",".join(filter(None, (*bounds, *excluded))),
        tuple(kept),
        came_in,
        gone_in,
        ">" if failing < 1 << start else "" if failing & (1 << end) - 1 else "<",
        max(pythons, key=numbers) if all(pythons) else None,
        bool(excluded),
    )


def _first_of_a_run(versions: tuple[str, ...], index: int) -> str:
    """A series counts whole, also where its first release was withdrawn and is not known."""
    version = versions[index]
    return f"{series(version)}.0" if series(version) != series(versions[index - 1]) else version


def _exclusions(versions: tuple[str, ...], flags: str) -> list[str]:
    clauses = []
    for name, group in itertools.groupby(zip(versions, flags, strict=True), lambda p: series(p[0])):
        pairs = list(group)
        lacking = [version for version, flag in pairs if flag == "0"]
        clauses += [f"!={name}.*"] if len(lacking) == len(pairs) else [f"!={v}" for v in lacking]
    return clauses


def _short(version: str) -> str:
    return re.sub(r"(?:\.0)+$", "", version)
