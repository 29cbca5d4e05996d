"""The qualified name inside a C++ symbol, without its parameter types.

That is enough to tell a reader what is missing. A symbol that is not understood is kept whole.
"""

import re

_ITANIUM = re.compile(r"_Z(T[VIST]|GV)?Z?(N[rVKRO]*)?")
_ITANIUM_PART = re.compile(
    r"(?P<tag>B)?(?P<length>\d{1,4})|(?P<special>C[1-5]|D[0-5]|St|[a-z]\w|I)"
)
_ITANIUM_TABLES = {
    "TV": "vtable for ",
    "TI": "typeinfo for ",
    "TS": "typeinfo name for ",
    "TT": "VTT for ",
    "GV": "guard variable for ",
}
_MSVC = re.compile(r"\?(?:\?(?P<special>_?[0-9A-Z]))?")
# A name, a template whose arguments are built-in types, or the number of an earlier name.
_MSVC_PART = re.compile(r"(?P<earlier>\d)|\?\$(?P<template>\w+)@(?:_?[C-OX])+@|(?P<name>\w+)@")


def demangle(symbol: str) -> str:
    """`_ZN3c105ErrorC2ERKSs` and `??0Error@c10@@QEAA@XZ` both give "c10::Error::Error"."""
    return _itanium(symbol) or _msvc(symbol) or symbol


def _itanium(symbol: str) -> str | None:
    start = _ITANIUM.match(symbol)
    if not start:
        return None
    parts: list[str] = []
    at, nested = start.end(), bool(start[2])
    while (nested or parts in ([], ["std"])) and (part := _ITANIUM_PART.match(symbol, at)):
        at = part.end() + int(part["length"] or 0)
        special = part["special"]
        if not special:
            parts += [] if part["tag"] else [symbol[part.end() : at]]
        elif special == "St":
            parts.append("std")
        elif not parts:
            return None
        elif special == "I":
            parts[-1] += "<...>"
            break
        else:
            parts.append({"C": parts[-1], "D": f"~{parts[-1]}"}.get(special[0], "operator"))
            break
    return _ITANIUM_TABLES.get(start[1], "") + "::".join(parts) if parts else None


def _msvc(symbol: str) -> str | None:
    start = _MSVC.match(symbol)
    if not start:
        return None
    parts: list[str] = []
    at = start.end()
    while part := _MSVC_PART.match(symbol, at):
        at = part.end()
        if not part["earlier"]:
            parts.append(part["name"] or f"{part['template']}<...>")
        elif int(part["earlier"]) < len(parts):
            parts.append(parts[int(part["earlier"])])
    if not parts or not symbol.startswith("@", at):
        return None
    if special := start["special"]:
        members = {"0": parts[0], "1": f"~{parts[0]}", "_7": "`vftable'"}
        parts.insert(0, members.get(special, "operator"))
    return "::".join(reversed(parts))
