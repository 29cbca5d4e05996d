"""Cuts a log of any size down to the parts that matter, in one pass and bounded memory."""

import codecs
import itertools
from collections import Counter, deque
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import BinaryIO

from torchmend.diagnose.causes import signatures
from torchmend.diagnose.log.matching import occurrences
from torchmend.knowledge.signatures import Signature
from torchmend.model.errors import InputError
from torchmend.model.text import encoding_of, printable
from torchmend.observe.text.phrases import SearchText, phrase

_BLOCK = 64 * 1024
_BLOCKS_AT_EACH_END = 4
_BEFORE, _AFTER = 6000, 1000  # characters kept around a message: room for its traceback
_WINDOWS_FOR_EACH_SIGNATURE = 3
_TRIES_IN_A_BLOCK = 40
_SEAM = "\n" * 3


def excerpt_of_text(text: str) -> str:
    return _excerpt(text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))


def excerpt_of_stream(stream: BinaryIO, name: str) -> str:
    return _excerpt(_decoded(stream, name))


def _decoded(stream: BinaryIO, name: str) -> Iterator[str]:
    blocks = iter(lambda: stream.read(_BLOCK), b"")
    # A log may go on for megabytes before the first letter that shows its code page.
    for block in blocks:
        if block.isascii() and b"\0" not in block:
            yield block.decode()
            continue
        telling = block + b"".join(itertools.islice(blocks, _BLOCKS_AT_EACH_END))
        whole_lines = telling[: telling.rfind(b"\n")] if len(telling) > len(block) else telling
        encoding = encoding_of(whole_lines)
        if encoding is None:
            raise InputError(f"{name} holds binary data, not a log. Give the text of the error.")
        parts = (telling[start : start + _BLOCK] for start in range(0, len(telling), _BLOCK))
        yield from codecs.iterdecode(itertools.chain(parts, blocks), encoding, "replace")


def _excerpt(blocks: Iterator[str]) -> str:
    """Both ends of the log, and between them the surroundings of each known message."""
    head = "".join(itertools.islice(blocks, _BLOCKS_AT_EACH_END))
    tail: deque[str] = deque()
    middle: list[str] = []
    seen: Counter[str] = Counter()
    before, cut = head[-_BEFORE:], False
    for block in blocks:
        tail.append(block)
        if len(tail) > _BLOCKS_AT_EACH_END:
            leaving, cut = tail.popleft(), True
            middle.extend(_windows(before + leaving + tail[0][:_AFTER], len(before), seen))
            before = leaving[-_BEFORE:]
    return _SEAM.join([head, *middle, "".join(tail)]) if cut else head + "".join(tail)


def _windows(text: str, new_from: int, seen: Counter[str]) -> list[str]:
    searched = SearchText(printable(text.replace("\r", "\n")) if "\x1b" in text else text)
    new_from = max(0, new_from - _AFTER - (len(text) - len(searched.text)))
    spans = []
    for signature, phrases in _candidates(searched.words & _vocabulary()):
        if seen[signature.id] >= _WINDOWS_FOR_EACH_SIGNATURE:
            continue
        hits = occurrences(signature, searched, phrases, _TRIES_IN_A_BLOCK)
        if hit := next((hit for hit in hits if hit.start >= new_from), None):
            seen[signature.id] += 1
            spans.append((max(0, hit.start - _BEFORE), hit.end + _AFTER))
    joined: list[list[int]] = []
    for start, end in sorted(spans):
        if not joined or start > joined[-1][1]:
            joined.append([start, end])
        joined[-1][1] = max(end, joined[-1][1])
    return [searched.text[start:end] for start, end in joined]


@cache
def _vocabulary() -> frozenset[bytes]:
    phrases = (phrase(text) for signature in signatures() for text in signature.match)
    options = (option for each in phrases for need in each.words for option in need)
    return frozenset(word for option in options for word in option)


@lru_cache(maxsize=64)
def _candidates(words: frozenset[bytes]) -> list[tuple[Signature, list[str]]]:
    """The phrases worth a search among these words. Most blocks of a log have the same ones."""
    found = (
        (signature, [text for text in signature.match if phrase(text).may_be_among(words)])
        for signature in signatures()
    )
    return [(signature, phrases) for signature, phrases in found if phrases]
