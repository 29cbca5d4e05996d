"""What an environment held at one time, and how it fared."""

from dataclasses import field, replace

from torchmend.model.change import PackageChange, StateSummary, differences
from torchmend.model.record import record

FORMAT = 2  # 1 held the last good state alone
UNKNOWN_ORIGIN = "unknown"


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
        failed = (key for key, passed in self.runs.items() if not passed)
        return {*(self.errors or ()), *failed}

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
        """A build or an origin is shown where the versions alone do not differ."""
        changes = []
        for name in sorted(self.versions.keys() | later.versions.keys()):
            old, new = self.versions.get(name), later.versions.get(name)
            if old and new and (old == new or "unknown" in (old, new)):
                if detail := self._other_detail(name, later):
                    changes.append(
                        PackageChange(name, f"{old} ({detail[0]})", f"{new} ({detail[1]})")
                    )
            elif (old or self._would_list(name)) and (new or later._would_list(name)):
                changes.append(PackageChange(name, old, new))
        return tuple(changes)

    def _other_detail(self, name: str, later: "State") -> tuple[str, str] | None:
        old, new = self.builds.get(name), later.builds.get(name)
        if old and new and old != new:
            return old, new
        old, new = self._place(name), later._place(name)
        return (old, new) if old != new and UNKNOWN_ORIGIN not in (old, new) else None

    def _place(self, name: str) -> str:
        usual = UNKNOWN_ORIGIN if self.source else "the index"  # a list need not give origins
        return self.origins.get(name, usual).partition("#")[0]  # pip adds a hash, uv does not

    def _would_list(self, name: str) -> bool:
        return self.lists_everything and not (self.source and name in _NOT_FROZEN)


# `pip freeze` leaves out the first four; the last two are how the user works on the environment.
_NOT_FROZEN = ("pip", "setuptools", "wheel", "distribute", "uv", "torchmend")
