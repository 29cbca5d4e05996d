"""Finds the signatures that a log bears out."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping

from torchmend.diagnose.causes import signatures
from torchmend.diagnose.log.conditions import CONDITIONS
from torchmend.diagnose.log.occurrence import Occurrence, distribution_of, is_known_package
from torchmend.knowledge.recipes import recipe_for
from torchmend.knowledge.signatures import Signature, module_owners
from torchmend.model.record import record
from torchmend.model.snapshot import Snapshot
from torchmend.observe.text.log import Log
from torchmend.observe.text.phrases import Hit, SearchText, phrase
from torchmend.observe.text.tracebacks import package_in

_HITS_AT_EACH_END = 12
_MAX_HITS = 500
# The folder and the name of a compiled module.
_BINARY = re.compile(
    r"(?:[\\/](\w{1,40})[\\/](?:lib[\\/])?|\b)(\w{1,60})[\w.-]{0,60}\.(?:so|pyd)\b"
)
_LOADER_FRAMES = re.compile(r"torch[\\/]*_?(?:ops|library|classes)\b")


@record
class Match:
    signature: Signature
    start: int
    end: int
    seen: Occurrence

    @property
    def values(self) -> Mapping[str, str]:
        return self.seen.values


def find_matches(log: Log, snapshot: Snapshot) -> list[Match]:
    """One reading of each message: the signature with the highest weight claims it."""
    found = [match for signature in signatures() for match in _matches(signature, log, snapshot)]
    found.sort(key=lambda match: -match.signature.weight)
    kept: list[Match] = []
    claimed: list[tuple[int, int]] = []
    for _, group in itertools.groupby(found, key=lambda match: match.signature.id):
        matches = list(group)
        # A message that is repeated without its traceback is still the same message.
        taken = {_wording(match, log) for match in matches if _overlaps(match, claimed)}
        fresh = [match for match in matches if _wording(match, log) not in taken]
        claimed.extend(log.message_at(match.start, match.end) for match in fresh)
        kept.extend(fresh)
    return kept


def occurrences(
    signature: Signature, searched: SearchText, phrases: Iterable[str], tries: int
) -> Iterator[Hit]:
    """Where these phrases of a signature occur with values that it allows."""
    for text in phrases:
        hits = itertools.islice(phrase(text).find(searched), tries)
        yield from (hit for hit in hits if _allowed(signature, hit.values))


def _matches(signature: Signature, log: Log, snapshot: Snapshot) -> Iterator[Match]:
    if signature.platform not in (None, snapshot.platform):
        return
    found = occurrences(signature, log.whole, signature.match, _MAX_HITS)
    hits = sorted(found, key=lambda hit: hit.start)
    if not hits or not _holds(log.whole, signature.anywhere, signature.not_anywhere):
        return
    del hits[_HITS_AT_EACH_END:-_HITS_AT_EACH_END]
    for hit in hits:
        values = _parties(hit, log) | hit.values
        message = SearchText(log.whole.text[slice(*log.unwrapped_at(hit.start, hit.end))])
        seen = Occurrence(log, snapshot, hit.start, message.text, values)
        if (
            _allowed(signature, dict.fromkeys(signature.where, "") | values)
            and _holds(message, signature.line, signature.not_line)
            and _holds(log.near(hit.start, hit.end), signature.near, signature.not_near)
            and (signature.test is None or CONDITIONS[signature.test](seen))
        ):
            yield Match(signature, hit.start, hit.end, seen)


def _allowed(signature: Signature, values: Mapping[str, str]) -> bool:
    return all(
        re.fullmatch(pattern, values[name], re.IGNORECASE)
        for name, pattern in signature.where.items()
        if name in values
    )


def _holds(searched: SearchText, wanted: tuple[str, ...], unwanted: tuple[str, ...]) -> bool:
    return (not wanted or searched.contains_any(wanted)) and not searched.contains_any(unwanted)


def _parties(hit: Hit, log: Log) -> dict[str, str]:
    """The packages involved in a message.

    `provider` supplies the module that it names, `owner` holds the file that failed, and
    `caller` is the innermost package that is neither the provider nor torch.
    """
    first, _ = log.unwrapped_at(hit.start, hit.end)
    traceback = log.traceback_at(hit.start)
    frames = traceback.frames if traceback else ()
    callers = [
        distribution_of(package)
        for frame in reversed(frames)
        if (package := frame.party) and not _LOADER_FRAMES.search(frame.path)
    ]
    module = hit.values.get("module") or hit.values.get("package", "")
    provider = distribution_of(module)
    message = log.whole.text[first : hit.end]
    names = (name for found in _BINARY.findall(message) for name in found if name)
    shortened = (
        name for name in names if is_known_package(distribution_of(name)) or recipe_for(name)
    )
    in_message = package_in(message) or next(shortened, None)
    known = module_owners().get(module.lower().strip("_"))
    parties = {
        "provider": provider,
        "owner": distribution_of(in_message) if in_message else known or next(iter(callers), ""),
        "caller": next((name for name in callers if name not in (provider, "torch")), ""),
    }
    return {role: name for role, name in parties.items() if name}


def _wording(match: Match, log: Log) -> str:
    return "".join(filter(str.isalnum, log.whole.lowered[match.start : match.end]))


def _overlaps(match: Match, spans: list[tuple[int, int]]) -> bool:
    return any(match.start < end and start < match.end for start, end in spans)
