"""Phrases that still match after pasting has wrapped a message or eaten its punctuation.

Case and punctuation do not count. `...` skips some text, `*` the rest of a word, `#` a number,
`(a|b)` is a choice and `{name}` captures a value. Every repetition is bounded, so the time of a
search grows linearly with the text.
"""

import itertools
import re
import string
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from torchmend.model.record import record

_GAP = 300
_MAX_STARTS = 5000
_TOKEN = re.compile(r"\{\w+\}|>=|[ :/=]\*|[*#(|)+]|[^\W_]+")
_CHOICE = re.compile(r"\(([^()]*)\)")
_WILDCARD = re.compile(r"\.\.\.|\{\w+\}|[*#]")
_WHOLE_WORD = re.compile(r"(?<![a-z*])[a-z]+(?![a-z*])")
_BETWEEN_WORDS = r"(?:[^\w+]|_){0,12}"  # a plus counts: C is not C++
_SYMBOLS = {
    "*": r"[\w.+()-]{0,80}?",
    "#": r"\d{1,12}(?:\.\d{1,9}){0,3}",
    "+": r" ?\+",
    ">=": r"\s?>=",
    "(": "(?:",
    "|": "|",
    ")": ")",
}
_NAME = r"\w(?:[\w.+-]{0,300}\w)?(?:\+\+)?"
_LEADING_NAME = re.compile(r"\{(\w+)\} ")
_LAST_NAME = re.compile(r"(?<![\w.-])(\w(?:[\w.-]*\w)?)\W{1,12}\Z")
_NUMBERS = ("found", "wanted", "number")
_PUNCTUATION = bytes(code for code in range(128) if not chr(code).isalnum())
_LETTERS_ONLY = bytes(code if chr(code) in string.ascii_lowercase else 32 for code in range(256))


class SearchText:
    """A text, with the views of it that rule most phrases out cheaply."""

    def __init__(self, text: str) -> None:
        self.text = text
        # This letter alone grows when lowered, which would shift every position after it.
        self.lowered = text.replace("\u0130", "i").lower()

    @cached_property
    def squashed(self) -> str:
        return _squash(self.lowered)

    @cached_property
    def words(self) -> frozenset[bytes]:
        return frozenset(self.lowered.encode(errors="replace").translate(_LETTERS_ONLY).split())

    def contains_any(self, phrases: Iterable[str]) -> bool:
        return any(next(phrase(text).find(self), None) for text in phrases)


@record
class Hit:
    start: int
    end: int
    values: dict[str, str]


class Phrase:
    def __init__(self, text: str) -> None:
        # A search for a name would start at every word, so a leading one is read backwards.
        leading = _LEADING_NAME.match(text)
        self._leading = leading and leading[1]
        self._text = text[leading.end() if leading else 0 :].lower()
        self._literals = sorted(_literals(_CHOICE.sub("*", self._text)), key=len, reverse=True)

    @cached_property
    def words(self) -> list[list[frozenset[bytes]]]:
        """A text that holds the phrase holds one set of whole words from each of these lists."""
        padded = f" {self._text} "
        needs = [[_whole_words(_CHOICE.sub("*", padded))]]
        for group in _CHOICE.finditer(padded):
            before, after = padded[group.start() - 1], padded[group.end()]
            left, right = (
                "*" if edge.isalpha() or edge in "*()" else "" for edge in (before, after)
            )
            needs.append([_whole_words(left + option + right) for option in group[1].split("|")])
        return needs

    def may_be_among(self, words: frozenset[bytes]) -> bool:
        return all(any(option <= words for option in need) for need in self.words)

    @cached_property
    def _choices(self) -> list[list[list[str]]]:
        groups = _CHOICE.findall(self._text)
        return [[_literals(option) for option in group.split("|")] for group in groups]

    @cached_property
    def _parts(self) -> list[re.Pattern[str]]:
        """One pattern for the whole would try every length of each gap with every other."""
        *earlier, last = (_TOKEN.findall(part) for part in self._text.split("..."))
        ends_in_word = not last[-1].endswith("*") and last[-1].isascii()
        end = "(?![a-z0-9])" if ends_in_word else ""
        return [*(re.compile(_pattern(part)) for part in earlier), re.compile(_pattern(last) + end)]

    def find(self, searched: SearchText) -> Iterator[Hit]:
        if not self._may_be_in(searched.squashed):
            return
        for start in itertools.islice(self._parts[0].finditer(searched.lowered), _MAX_STARTS):
            if _starts_a_word(searched.lowered, start.start()) and (found := self._from(start)):
                values = {
                    name: searched.text[slice(*part.span(name))]
                    for part in found
                    for name, value in part.groupdict().items()
                    if value
                }
                if not self._leading:
                    yield Hit(start.start(), found[-1].end(), values)
                elif name := _name_before(searched.text, start.start()):
                    yield Hit(name.start(), found[-1].end(), values | {self._leading: name[1]})

    def _from(self, start: re.Match[str]) -> list[re.Match[str]]:
        found = [start]
        for pattern in self._parts[1:]:
            end = found[-1].end()
            part = pattern.search(start.string, end, end + 2 * _GAP)
            if not part or part.start() > end + _GAP:
                return []
            found.append(part)
        return found

    def _may_be_in(self, squashed: str) -> bool:
        present = squashed.__contains__
        return all(map(present, self._literals)) and all(
            any(all(map(present, option)) for option in choice) for choice in self._choices
        )


phrase = cache(Phrase)


def _name_before(text: str, position: int) -> re.Match[str] | None:
    return _LAST_NAME.search(text, max(0, position - 120), position)


def _squash(text: str) -> str:
    squashed = text.encode(errors="replace").translate(None, _PUNCTUATION).decode()
    return squashed if squashed.isascii() else re.sub(r"\W+", "", squashed)


def _literals(text: str) -> list[str]:
    return [literal for literal in map(_squash, _WILDCARD.split(text)) if literal]


def _whole_words(text: str) -> frozenset[bytes]:
    return frozenset(map(str.encode, _WHOLE_WORD.findall(_WILDCARD.sub("*", text))))


def _pattern(tokens: list[str]) -> str:
    parts, started, opened = [], False, False
    for token in tokens:
        if token in "(|":
            opened = opened if token == "|" else started
            started = opened
        else:
            parts.append(_lead_in(token) if started else "")
            started = True
        parts.append(_expression(token))
    return "".join(parts)


def _lead_in(token: str) -> str:
    if token in ("*", "+", ">=", ")"):
        return ""
    is_name = token[0] == "{" and token[1:-1] not in _NUMBERS
    return r"\W{0,12}" if is_name else _BETWEEN_WORDS  # a name keeps its leading underscore


def _expression(token: str) -> str:
    if token.lstrip(" :/=") in _SYMBOLS:
        return _SYMBOLS[token.lstrip(" :/=")]
    if token[0] == "{":
        name = token[1:-1]
        return f"(?P<{name}>{_SYMBOLS['#'] if name in _NUMBERS else _NAME})"
    return r"\n?".join(token)  # a terminal wraps in the middle of a word


def _starts_a_word(text: str, start: int) -> bool:
    before = text[max(0, start - 2) : start]
    joined = before[-1:].isalpha() and before[-1:].isascii() and text[start].isascii()
    return not joined or before == "\\n"  # a line break that was written out
