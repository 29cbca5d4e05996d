"""Which statements of a module bind a name, judged by their text."""

import re

from torchmend.observe.imports.module_text import ModuleText, Statement, word_offsets
from torchmend.observe.imports.modules import Module
from torchmend.observe.imports.values import UNKNOWN, Value

_ALIAS_BEFORE = re.compile(r"(\w+)\s+as\s+$")
_MUTATES = re.compile(
    r"\.(?:append|extend|update|add|pop|remove|insert|setdefault)\(|\[.*\] *=[^=]"
)


def binders(source: ModuleText, name: str) -> list[Statement]:
    """The statements that may bind the name, the last one first."""
    if not source.is_indexed and name not in source.code:
        return []
    others = [each for each in source.others_with(name) if _may_bind(each.text, name)]
    return sorted(source.definitions(name) + others, key=lambda each: -each.offset)


def defines(text: str, name: str) -> bool:
    """Whether one of the name's binders defines it at the top level, or in an `if` or `try`."""
    if not text.startswith(("if ", "try:")):
        return text.startswith(("def ", "class ", "async ", "@", f"{name} = "))
    starts = (f"def {name}(", f"class {name}(", f"class {name}:", f"{name} = ")
    return any(f"\n    {start}" in text for start in starts)


def original_name(listed: str, name: str) -> str | None:
    """What `from x import LISTED` imports under this name."""
    listed = re.sub(r"#.*", "", listed) if "#" in listed else listed
    for at in word_offsets(listed, name):
        if not listed[at + len(name) : at + len(name) + 40].lstrip().startswith("as "):
            before = listed[max(0, at - 120) : at]
            renamed = _ALIAS_BEFORE.search(before) if before.rstrip().endswith("as") else None
            return renamed[1] if renamed else name
    return None


def _may_bind(text: str, name: str) -> bool:
    """False if the name is only read: as an attribute, a callee, or an object being indexed."""
    for at in word_offsets(text, name):
        before, after = text[at - 1 : at], text[at + len(name) : at + len(name) + 1]
        line = text[text.rfind("\n", 0, at) + 1 : at].lstrip()
        if line.startswith(("def ", "class ", "async ")) or "import " in line:
            return True
        if before not in (".", '"', "'") and after not in (".", "(", "[") and "#" not in line:
            return True
    return False


def unless_mutated(value: Value, module: Module, name: str) -> Value:
    if not isinstance(value, list | set | dict):
        return value
    code = module.source.code if module.source else ""
    changed = any(_MUTATES.match(code, at + len(name)) for at in word_offsets(code, name))
    return UNKNOWN if changed or not value else value
