"""The ways in which a name or a module can exist without a statement that plainly makes it."""

import fnmatch
import mmap
import os
import re
from collections.abc import Iterator

from torchmend.knowledge.imports import (
    DynamicModules,
    dynamic_modules,
    guards,
    judged_by_history,
    likely_supplier,
    removal_of,
)
from torchmend.model.requirements import split_requirement
from torchmend.observe.imports.finder import Finder
from torchmend.observe.imports.masking import mask_long_strings
from torchmend.observe.imports.module_text import ModuleText, has_word, running_text, word_offsets
from torchmend.observe.imports.modules import Location, Module, Reason

# Each starts with plain text, which the regular expression engine finds quickly.
_BINDS_ANYWHERE = (
    re.compile(r"globals(?<!\wglobals)\(\)(?!\[.*?\](?! *=[^=])|\.(?:get|keys|items|copy)\(|:)"),
    re.compile(r"modules(?:\[|\.get\()(?:__name__|[\w\"'.]+\] *=[^=])"),
    re.compile(r"import_module\(__name__\)"),
)
_BINDS_AT_TOP_LEVEL = re.compile(
    r"\b(?:vars\(\)|locals\(\)|exec\(|global_enum)|\n\w[\w.]*\((?:.*[ (=])?__name__\b"
)
_DECLARATIONS = (
    re.compile(r"\n(\w+)", re.ASCII),
    re.compile(r"\n(?:def|class) (\w+)", re.ASCII),
    re.compile(r"\n[^\S\n]+(\w+),(?=\n)", re.ASCII),
    re.compile(r'"(\w+)', re.ASCII),
    re.compile(r" as (\w+)", re.ASCII),
    re.compile(r"import (\w+)", re.ASCII),
)
_NAME_TEMPLATE = re.compile(r"""f["'](\w+_)\{[\w.]+\}["']""")
_ADDS_MODULES = re.compile(r"modules(?:\[(?!__name__\]).*\] *=[^=]|\.(?:setdefault|update)\()")
_HOOKS_IMPORTS = re.compile(r"meta_path|__path__(?: *\+?=[^=]|\.(?:append|insert|extend))")
_CHANGES_PATH = re.compile(
    r"sys\.path(?:\.(?:append|insert|extend)| *\+?=[^=])|addsitedir|meta_path"
)
_NEARBY = 500  # characters


class Absence:
    def __init__(self, finder: Finder) -> None:
        self.finder = finder
        self._view = finder.site.view
        self._texts: dict[DynamicModules, tuple[set[str] | None, str]] = {}
        self._templates: dict[Module, tuple[str, ...]] = {}
        self._rows = {name: row for row in dynamic_modules() for name in row.modules}
        self._patched: dict[tuple[Reason, str], bool] = {}
        self._binds_unseen: dict[Module, bool] = {}

    def is_readable(self, module: Module) -> bool:
        """Whether its text, or the files that vouch for it, can show that it lacks a name."""
        return module.source is not None or self.dynamic(module.name) is not None

    def is_known_to_be_gone(self, module: Module, name: str) -> bool:
        """For modules too dynamic to judge; no statement in them binds the name."""
        if found := self.finder.site.installed.get(judged_by_history().get(module.name, "")):
            from torchmend.knowledge.history import history_of

            history = history_of(found.name)
            is_gone = history and history.has_dropped(module.name, name, found.version)
            return bool(is_gone) and not name.startswith("__")
        row = removal_of(f"{module.name}.{name}")
        if row is None or row.name != f"{module.name}.{name}":
            return False
        owner = self.finder.site.installed.get(row.package)
        return owner is not None and row.holds_for(owner.version)

    def is_declared(self, module: Module, name: str) -> bool:
        """Whether stubs, headers or a template know a name that code may add."""
        row = self.dynamic(module.name)
        if row is None:
            stub = self._view.read_text(f"{module.path}i") if self._has_stub(module) else None
            return stub is not None and has_word(stub, name)
        if module.source and module not in self._templates:
            self._templates[module] = tuple(_NAME_TEMPLATE.findall(module.source.code))
        if name.startswith(self._templates.get(module, ())):
            return True
        declared, headers = self._declarations(row, module)
        if row.stubs and (declared is None or name in declared):
            return True
        return has_word(headers, name.lower())

    def is_in_binaries(self, module: Module, name: str) -> bool:
        """The slowest question, so the last to ask."""
        row = self.dynamic(module.name)
        if row is None:
            return False
        if name.isalnum() and name.islower() and module.source:
            return name in row.words  # a plain word is in every binary by chance
        binaries = self._files(module, row.binaries)
        if row.binaries and not binaries:
            return True
        return any(self._binary_holds(path, name) for path in binaries)

    def may_bind_unseen(self, module: Module, name: str) -> bool:
        if module.source is None:
            return False
        code = module.source.code
        if self.dynamic(module.name):
            return _is_quoted(code, name)
        if module not in self._binds_unseen:
            self._binds_unseen[module] = any(
                pattern.search(code) for pattern in _BINDS_ANYWHERE
            ) or bool(_BINDS_AT_TOP_LEVEL.search(running_text(code)))
        # A decorator or a loop may export under a name that is written only as a string.
        return self._binds_unseen[module] or _is_quoted(code, name)

    def lacks_module(self, parent: Module, leaf: str) -> bool:
        """The parent's folder has no such file: is that the last word?"""
        if parent.path is None:
            return self.finder.sees_everything
        source = self.finder.read(parent)
        if source is None:
            return False
        if not self.finder.follows(parent) and self.finder.has_compiled(parent):
            return False  # compiled code can make submodules
        plain = source.lazy_from is None and not self.dynamic(parent.name)
        if plain and _ADDS_MODULES.search(source.code):
            return False
        return not any(_may_serve(ancestor, leaf) for ancestor in self._lineage(parent))

    def is_patched(self, reason: Reason, chain: tuple[Location, ...]) -> bool:
        """Whether code that has run may have supplied what is missing from the outside."""
        importer = chain[-1].module
        key = (reason, importer.program or importer.top)
        if key not in self._patched:
            self._patched[key] = self._find_patch(reason)
        # How a program changes the search path has been followed.
        may_bring_it = reason.lack == "package" and not importer.program
        return self._patched[key] or (may_bring_it and self._may_bring(importer, reason.module))

    def _find_patch(self, reason: Reason) -> bool:
        if reason.lack == "name":
            return any(_assigns_attribute(code, reason.name) for _, code in self._texts_read())
        return reason.lack in ("package", "module") and any(
            _registers_module(code, reason.module)
            for top, code in self._texts_read()
            if top not in self.finder.self_contained
        )

    def _may_bring(self, importer: Module, name: str) -> bool:
        """Whether the importer's package may put a copy of its own on the search path."""
        own = (code for top, code in self._texts_read() if top == importer.top)
        changes_path = importer.top not in self.finder.self_contained and any(
            map(_CHANGES_PATH.search, own)
        )
        return changes_path and not self._requires(importer, name)

    def _texts_read(self) -> Iterator[tuple[str, str]]:
        return ((m.top, m.source.code) for m in self.finder.modules.values() if m and m.source)

    def _requires(self, importer: Module, name: str) -> bool:
        """What a package asks pip for, it does not also bring along."""
        owners = self.finder.site.owners(importer.path or "")
        lines = (line for owner in owners for line in owner.requires if "extra" not in line)
        return likely_supplier(name, (split_requirement(line)[0] for line in lines)) is not None

    def _has_stub(self, module: Module) -> bool:
        folder, name = os.path.split(module.path or "")
        return name + "i" in self._view.entries(folder)

    def _lineage(self, module: Module) -> Iterator[ModuleText]:
        name = module.name
        while name:
            ancestor = self.finder.find(name)
            if source := ancestor and self.finder.read(ancestor):
                yield source
            name = name.rpartition(".")[0]

    def dynamic(self, name: str) -> DynamicModules | None:
        return self._rows.get(name)

    def _declarations(self, row: DynamicModules, module: Module) -> tuple[set[str] | None, str]:
        if row not in self._texts:
            stubs, headers = (
                "\n".join(
                    self._view.read_text(path) or "" for path in self._files(module, patterns)
                )
                for patterns in (row.stubs, row.headers)
            )
            self._texts[row] = _declared_names(stubs), headers.lower()
        return self._texts[row]

    def _files(self, module: Module, patterns: tuple[str, ...]) -> list[str]:
        package = self.finder.find(module.top)
        found = []
        for root in package.folders if package else ():
            for pattern in patterns:
                *parts, leaf = pattern.split("/")
                folder = os.path.join(root, *parts)
                names = fnmatch.filter(self._view.entries(folder), leaf)
                found += [os.path.join(folder, name) for name in names]
        return found

    def _binary_holds(self, path: str, name: str) -> bool:
        try:
            with (
                open(self._view.real_path(path), "rb") as stream,
                mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
            ):
                return data.find(name.encode() + b"\0") >= 0
        except (OSError, ValueError):
            return True


def _declared_names(stubs: str) -> set[str] | None:
    """None without stubs, since then nothing can be told."""
    text = "\n" + mask_long_strings(stubs)
    return {name for pattern in _DECLARATIONS for name in pattern.findall(text)} if stubs else None


def _may_serve(package: ModuleText, leaf: str) -> bool:
    """Whether a package's code may make a module of this name below it."""
    code = package.code
    hooks = _HOOKS_IMPORTS.search(code) is not None
    if hooks and package.lazy_from is None:
        return True
    derived = hooks and leaf.endswith(tuple(map(str.lower, guards("lazy_fallbacks"))))
    return derived or (_names_module(code, leaf) and bool(hooks or _ADDS_MODULES.search(code)))


def _is_quoted(code: str, name: str) -> bool:
    return f'"{name}"' in code or f"'{name}'" in code


def _names_module(code: str, name: str) -> bool:
    return any(f"{start}{name}{end}" in code for start in "\"'." for end in "\"'")


def _registers_module(code: str, name: str) -> bool:
    """Whether it may put the module into sys.modules."""
    return name in code and any(
        quote + name + quote in code[max(0, added.start() - _NEARBY) : added.end() + _NEARBY]
        for added in _ADDS_MODULES.finditer(code)
        for quote in "\"'"
    )


def _assigns_attribute(code: str, name: str) -> bool:
    for at in word_offsets(code, name):
        before = code[code.rfind("\n", 0, at) + 1 : at]
        after = code[at + len(name) : at + len(name) + 4].lstrip()
        assigned = after.startswith("=") and not after.startswith("==")
        if assigned and before.endswith(".") and not before.endswith(("self.", "cls.")):
            return True
        if before.endswith(('"', "'")) and "setattr(" in code[max(0, at - 200) : at]:
            return True
    return False
