"""Takes the triple-quoted strings out of a module's text, so that no pattern matches in them."""

import re
from itertools import repeat

# A triple-quoted string is replaced by this mark and the number of line breaks that it held.
MASK = "\x01"
# Patterns find these sooner than the methods of `str` do.
_DOUBLE_QUOTES, _SINGLE_QUOTES = re.compile('"""'), re.compile("'''")
_BEFORE_DOCSTRING = ("\n    ", "\n        ", "\n    r", "\n        r")
_CODE_BEFORE_QUOTE = re.compile(r"""(?:[^"'#]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')*""")


def mask_long_strings(text: str) -> str:
    return _mask_by_splitting(text) or _mask_one_by_one(text)


def _mask_by_splitting(text: str) -> str | None:
    """The usual case, in which each triple double quote opens or closes a string; else None."""
    pieces = _DOUBLE_QUOTES.split(text)
    if len(pieces) % 2 == 0:
        return None
    strings = pieces[1::2]
    unusual = [code for code in pieces[:-1:2] if not code.endswith(_BEFORE_DOCSTRING)]
    if not all(_is_code(code[code.rfind("\n") + 1 :]) for code in unusual):
        return None
    if "\\" in [string[-1:] for string in strings]:
        return None
    pieces[1::2] = [f'"{MASK}{lost}"' for lost in map(str.count, strings, repeat("\n"))]
    masked = "".join(pieces)
    return None if _SINGLE_QUOTES.search(masked) else masked


def _is_code(start_of_line: str) -> bool:
    """Whether what follows it is outside any comment or short string."""
    return start_of_line.strip() in ("", "r") or bool(_CODE_BEFORE_QUOTE.fullmatch(start_of_line))


def _mask_one_by_one(text: str) -> str:
    pieces: list[str] = []
    kept_from = 0
    double, single = text.find('"""'), text.find("'''")
    while double >= 0 or single >= 0:
        start = double if single < 0 or 0 <= double < single else single
        before = text[max(text.rfind("\n", kept_from, start) + 1, kept_from) : start]
        if _is_code(before):
            end = _end_of_string(text, start)
            lost = text.count("\n", start, end)
            pieces += (text[kept_from:start], f'"{MASK}{lost}"')
            kept_from = resume = end
        else:
            resume = start + 1
        if 0 <= double < resume:
            double = text.find('"""', resume)
        if 0 <= single < resume:
            single = text.find("'''", resume)
    pieces.append(text[kept_from:])
    return "".join(pieces)


def _end_of_string(text: str, start: int) -> int:
    quotes = text[start : start + 3]
    end = text.find(quotes, start + 3)
    while end >= 0 and text[end - 1] == "\\" and _is_escaped(text, end):
        end = text.find(quotes, end + 1)
    return end + 3 if end >= 0 else len(text)


def _is_escaped(text: str, at: int) -> bool:
    first = at
    while text[first - 1] == "\\":
        first -= 1
    return (at - first) % 2 == 1
