"""What an environment held at one time, and how it fared."""

from dataclasses import field, replace

from torchmend.model.change import PackageChange, StateSummary, differences
from torchmend.model.record import record

FORMAT = 2  # 1 held the last good state alone


@record
class State:
    number: int = 0
    first_seen: str = ""  # ISO 8601, in UTC
    last_seen: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    builds: dict[str, str] = field(default_factory=dict)  # a CUDA release, "cpu", or conda's
    origins: dict[str, str] = field(default_factory=dict)  # of those that are from no index
    plugins: dict[str, str] = field(default_factory=dict)  # a commit or a version, by folder name
    python: str | None = None
    driver: str | None = None
    errors: tuple[str, ...] | None = None  # those in the files, by `key_of`; None if unexamined
    runs: dict[str, bool] = field(default_factory=dict)  # whether it passed, by the step's name
    source: str = ""  # who noted it, if not torchmend
    made_by: str = ""  # the command of ours that led to it
    lists_everything: bool = True
    format: int = FORMAT

    @property
    def problems(self) -> set[str]:
        return {*(self.errors or ()), *(step for step, passed in self.runs.items() if not passed)}

    @property
    def is_good(self) -> bool:
        return self.errors is not None and not self.problems

    @property
    def summary(self) -> StateSummary:
        seen = self.number, self.first_seen, self.last_seen
        if self.is_good:
            return StateSummary(*seen, "worked" if self.runs else "no errors", self.source)
        return StateSummary(*seen, "broken" if self.problems else "unknown", self.source)

    def plugin_changes_to(self, later: "State") -> tuple[PackageChange, ...]:
        """A launcher spells a plug-in's name in its own way, and may leave some out."""
        old, new = (
            {name.lower(): revision[:12] for name, revision in state.plugins.items()}
            for state in (self, later)
        )
        names = {name.lower(): name for name in (*self.plugins, *later.plugins)}
        whole = (
            self.errors is not None
            and later.errors is not None
            and not (self.source or later.source)
        )
        found = (change for change in differences(old, new) if whole or (change.old and change.new))
        return tuple(replace(change, name=names[change.name]) for change in found)

    def changes_to(self, later: "State") -> tuple[PackageChange, ...]:
        """A build or an origin is shown where the versions alone would not differ."""
        changes = []
        for name in sorted(self.versions.keys() | later.versions.keys()):
            old, new = self.versions.get(name), later.versions.get(name)
            if (not old and not self._would_list(name)) or (
                not new and not later._would_list(name)
            ):
                continue
            if old and new and (old == new or "unknown" in (old, new)):
                details = [(self._place(name), later._place(name), "the index")]
                if name in self.builds and name in later.builds:
                    details.insert(0, (self.builds[name], later.builds[name], ""))
                if self.source or later.source:  # such a list need not give origins
                    details = [each for each in details if each[0] and each[1]]
                differing = [(a or none, b or none) for a, b, none in details if a != b]
                if not differing:
                    continue
                old, new = f"{old} ({differing[0][0]})", f"{new} ({differing[0][1]})"
            if old != new:
                changes.append(PackageChange(name, old, new))
        return tuple(changes)

    def _place(self, name: str) -> str:
        return self.origins.get(name, "").partition("#")[0]  # pip adds a hash, uv does not

    def _would_list(self, name: str) -> bool:
        return self.lists_everything and not (self.source and name in _NOT_FROZEN)


# `pip freeze` leaves out the first four; the last two are how the user works on the environment.
_NOT_FROZEN = ("pip", "setuptools", "wheel", "distribute", "uv", "torchmend")
