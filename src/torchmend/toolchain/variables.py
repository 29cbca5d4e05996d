"""Changes to a program's environment variables. The system's own are never touched."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass
class Variables:
    values: dict[str, str | None] = field(default_factory=dict)  # None removes the variable
    folders: dict[str, list[str]] = field(default_factory=dict)  # put first in a list such as PATH
    notes: list[str] = field(default_factory=list)  # what was overruled, for the user to know

    def add_folders(self, name: str, folders: Iterable[str]) -> None:
        """They follow those added earlier. A name holding the separator cannot be listed."""
        listed = [*self.folders.get(name, ()), *(f for f in folders if os.pathsep not in f)]
        if listed:
            self.folders[name] = list(dict.fromkeys(listed))

    def changes(self, environ: Mapping[str, str]) -> dict[str, str | None]:
        changed = dict(self.values)
        for name, folders in self.folders.items():
            old = environ[name].split(os.pathsep) if environ.get(name) else []
            changed[name] = os.pathsep.join([*folders, *(f for f in old if f not in folders)])
        return changed

    def applied_to(self, environ: Mapping[str, str]) -> dict[str, str]:
        merged = {**environ, **self.changes(environ)}
        return {name: value for name, value in merged.items() if value is not None}
