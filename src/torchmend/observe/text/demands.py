"""The version that a package's own check demands, in the many ways that they word it."""

import re

from torchmend.model.versions import normalize_name, satisfies

_NAME = r"(?<![\w-])(?P<name>[a-z][\w-]{1,40})"
_NUMBER = r"v?(?P<number>\d{1,4}(?:\.\d{1,4}){1,3})"
_CLAUSE = r"(?:[<>=!]=|[<>]) ?\d{1,4}(?:\.\d{1,4}){0,3}(?:rc\d|\.post\d)?"
_CLAUSES = rf"(?P<clauses>{_CLAUSE}(?:, ?{_CLAUSE}){{0,8}})"
_AT_LEAST = r"(?:to|must|should) be (?:at least|>=|(?:greater|higher) (?:\w+ ){1,4})"
_FORMS = (
    ("{clauses}", rf"{_NAME}(?:\[\w+\])?(?: version)? ?{_CLAUSES}"),
    ("<{next}", rf"{_NAME} (?:version )?{_NUMBER} or (?:less|lower|older|earlier)"),
    (">={number}", rf"{_NAME}`? (?:version )?{_NUMBER},? or (?:greater|higher|later|newer|above)"),
    (">={number}", rf"{_NAME}`? (?:to |version )+(?:at least |>= ?){_NUMBER}"),
    (">={number}", rf"(?:upgrade|update) (?:your )?{_NAME} to (?:version )?{_NUMBER}"),
    (">={number}", rf"version of {_NAME}\. found .{{1,60}} versions above {_NUMBER}"),
    (">={number}", rf"{_NAME} (?:package )?(?:version )?{_AT_LEAST} ?{_NUMBER}"),
    ("=={number}", rf"installed {_NAME} version .{{1,100}} which requires {_NUMBER}"),
    ("=={number}", rf"version of {_NAME}\b.{{1,40}}? version {_NUMBER} is (?:needed|required)"),
)
_SPOKEN_NAMES = {"pytorch": "torch", "flash-attention": "flash-attn", "pyav": "av"}
_LISTED = re.compile(r"[\[(](\d+), (\d+), (\d+)(?:, 0){0,3}[\])]")
_WHAT_IS_THERE = re.compile(r"(?:found|have|has|got|is|installed:?|yet in) `?$")


def demands_in(message: str) -> list[tuple[str, str]]:
    """Pairs of a word, which may be no package's name, and a range."""
    text, found = _LISTED.sub(r"\1.\2.\3", message[:1500].lower()), []
    for template, pattern in _FORMS:
        for match in re.finditer(pattern, text):
            values = match.groupdict()
            first, _, last = values.get("number", "0.0").rpartition(".")
            specifier = template.format(**values, next=f"{first}.{int(last) + 1}").replace(" ", "")
            before = _WHAT_IS_THERE.search(text, max(0, match.start() - 12), match.start())
            is_there = before or text.startswith((" is used", " is installed"), match.end())
            if not is_there and satisfies("0", specifier) is not None:
                name = normalize_name(values["name"])
                found.append((_SPOKEN_NAMES.get(name, name), specifier))
    return found
