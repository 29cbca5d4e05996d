"""Requirements and candidates as the resolver sees them, and words for why none would do."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from torchmend.index.http import without_credentials
from torchmend.index.releases import Release
from torchmend.model.errors import TorchmendError
from torchmend.model.record import record
from torchmend.model.versions import normalize_name, satisfies

_MAX_CAUSES = 4


class NoMatch(TorchmendError):
    """The indexes have nothing that meets the requirements."""

    def __init__(
        self, message: str, missing: str | None = None, constrained: Sequence[str] = ()
    ) -> None:
        super().__init__(message)
        self.missing = missing  # the package of which no release would do
        self.constrained = constrained  # the packages whose constraints have a part in it


@record
class Need:
    name: str
    extra: str = ""
    specifier: str = ""
    url: str | None = None
    obstacle: str = ""  # why nothing can meet it

    @property
    def key(self) -> str:
        return f"{self.name}[{self.extra}]" if self.extra else self.name

    @cached_property
    def is_exact(self) -> bool:
        clauses = self.specifier.split(",")
        return bool(self.url) or any(c.startswith("==") and "*" not in c for c in clauses)

    @cached_property
    def names_prerelease(self) -> bool:
        return bool(SpecifierSet(self.specifier).prereleases)

    def allows(self, version: str) -> bool:
        return not self.specifier or bool(satisfies(version, self.specifier))

    def __str__(self) -> str:
        wanted = f" @ {without_credentials(self.url)}" if self.url else self.specifier
        return self.key + wanted.replace("===", "==")


@record
class Candidate:
    name: str
    extra: str
    version: str
    release: Release | None = None  # None: the installed one
    url: str | None = None  # as the requirement gave it

    @property
    def key(self) -> str:
        return f"{self.name}[{self.extra}]" if self.extra else self.name


def parse_needs(line: str, extra: str, markers: Mapping[str, str]) -> tuple[Need, ...]:
    """What a Requires-Dist line adds for that extra, or with "" for the package itself."""
    marker = line.partition(";")[2]
    if "extra" not in marker if extra else "extra ==" in marker and " or " not in marker:
        return ()  # most lines are for other extras, and parsing is slow
    try:
        parsed = Requirement(line)
        if parsed.marker and not parsed.marker.evaluate({**markers, "extra": extra}):
            return ()
    except (ValueError, KeyError):
        return (Need("<metadata>", obstacle=f"has a requirement that is not valid: {line[:80]}"),)
    name, specifier = normalize_name(parsed.name), str(parsed.specifier)
    extras = ("", *sorted(map(normalize_name, parsed.extras)))
    return tuple(Need(name, each, specifier, parsed.url) for each in extras)


def no_match(
    causes: Iterable[Any], constraints: Mapping[str, list[Need]], exists: Callable[[Need], bool]
) -> NoMatch:
    """From resolvelib's pairs of a requirement and the candidate that has it."""
    pairs: list[tuple[Need, Candidate | None]] = [tuple(cause) for cause in causes]
    for need, parent in pairs:
        if not (need.obstacle or exists(need)):
            by = f", which {parent.name} {parent.version} requires" if parent else ""
            message = f"The package index has no wheel of {need} for this Python and system{by}."
            return NoMatch(message, need.name)
    phrases = list(dict.fromkeys(_phrase(need, parent) for need, parent in pairs))
    if len(phrases) > _MAX_CAUSES:
        phrases[_MAX_CAUSES - 1 : -1] = []
    constrained = [name for name in dict.fromkeys(n.name for n, _ in pairs) if name in constraints]
    phrases += dict.fromkeys(f"{n} must hold" for name in constrained for n in constraints[name])
    return NoMatch(f"These cannot all be met: {'; '.join(phrases)}.", constrained=constrained)


def _phrase(need: Need, parent: Candidate | None) -> str:
    if parent is None:
        return f"{need} {need.obstacle or 'is wanted'}"
    return f"{parent.key} {parent.version} {need.obstacle or f'depends on {need}'}"
