"""The names of one release, read from as few of its files as the question needs."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from torchmend.knowledge.history import ITSELF, MODEL_TYPES, UNKNOWN
from torchmend.observe.sources.outline import Outline, outline_of

# Gives the content of each of these paths.
Read = Callable[[list[str]], Iterable[tuple[str, bytes]]]

_MODULE = re.compile(r"((?:[A-Za-z_]\w*/)*[A-Za-z_]\w*)(?:\.pyi?|(?:\.[\w-]+)?\.(?:so|pyd))")
_LEFT_OUT = re.compile(r"(?:^|/)(?:tests?|benchmarks?|examples|docs)/")
# Nobody imports from these, or only the package itself does.
_NOT_READ = re.compile(
    r"^transformers/models/\w+/(?:modular_|convert_)|/testing/_internal/"
    r"|/_vendor/|/third_party/|/serialized_patterns/|^gradio/(?:templates|_frontend_code)/"
)
# Stand-ins for classes whose dependencies are absent, and a copy of an older major release.
_NAMESAKES = re.compile(r"/dummy_|^pydantic/v1/")
_MODEL_TABLES = re.compile(r"transformers/models/auto/(?:configuration_auto|auto_mappings)\.py")
_MODEL_TYPE = re.compile(r"""["']([\w.-]+)["'][,:]\s*["']\w+Config["']""")
# torch makes its narrow integer types in C++, and its stubs leave them out.
_SCALAR_TYPES = re.compile(r"torch/include/(?:c10|torch/headeronly)/core/ScalarType\.h")
_NARROW_TYPE = re.compile(r", (U?Int[1-7])\)")


class Release:
    """Answers like a `History` of this one release. Paths are as in a wheel."""

    def __init__(self, paths: Iterable[str], read: Read) -> None:
        self._read = read
        self.outlines: dict[str, Outline] = {}
        self.modules: dict[str, list[str]] = defaultdict(list)
        self._by_star: dict[str, frozenset[str]] = {}
        self._contents: dict[str, bytes] | None = None
        for path in paths:
            if module := module_of(path):
                self.modules[module].append(path)
        for files in self.modules.values():
            if any(path.endswith((".py", ".pyi")) for path in files):  # they tell what is compiled
                files[:] = [path for path in files if not path.endswith((".so", ".pyd"))]

    def names(self, owner: str) -> Mapping[str, int]:
        if owner == MODEL_TYPES or owner.endswith((":", "(")):
            outlines = self.read(self._files_defining(owner))
            found = [outline.members[owner] for outline in outlines if owner in outline.members]
        elif owner in self.modules:
            found = [outline.names for outline in self.read(self.modules[owner])]
            found.append(set(self.imported_by_star(owner)))
        else:  # a folder needs no __init__.py
            found = [set()] if any(name.startswith(f"{owner}.") for name in self.modules) else []
        return dict.fromkeys({ITSELF}.union(*found), 1) if found else {}

    def is_plain(self, module: str) -> bool:
        """Whether a module's statements show all of its names."""
        outlines = self.read(self.modules.get(module, []))
        return not any(o.is_dynamic or o.stars or UNKNOWN in o.names for o in outlines)

    def read(self, paths: list[str]) -> list[Outline]:
        new = [path for path in paths if path not in self.outlines and _is_read(path)]
        kept = self._contents
        for path, content in self._read(new) if kept is None else ((p, kept[p]) for p in new):
            self.outlines[path] = _outline(path, content)
        return [self.outlines.setdefault(path, Outline({UNKNOWN})) for path in paths]

    def imported_by_star(self, module: str) -> frozenset[str]:
        if module not in self._by_star:
            self._by_star[module] = frozenset()  # imports may go in a circle
            paths = self.modules.get(module, [])
            files = zip(paths, self.read(paths), strict=True)
            sources = [_absolute(star, path) for path, outline in files for star in outline.stars]
            self.read([path for source in sources for path in self.modules.get(source, ())])
            self._by_star[module] = frozenset().union(*map(self._exported_by, sources))
        return self._by_star[module]

    def _exported_by(self, module: str) -> Iterator[str]:
        for outline in self.read(self.modules.get(module, [])):
            if outline.exported is not None:
                yield from outline.exported
            else:
                names = (outline.names | self.imported_by_star(module)) - outline.not_exported
                yield from (name for name in names if name[0].isalpha())

    def _files_defining(self, owner: str) -> list[str]:
        paths = [path for files in self.modules.values() for path in files if _is_read(path)]
        if owner == MODEL_TYPES:
            return list(filter(_MODEL_TABLES.fullmatch, paths))
        if self._contents is None:
            self._contents = dict.fromkeys(paths, b"") | dict(self._read(paths))
        name = owner[:-1].partition(".")[0]
        words = [f"{word} {name}{end}".encode() for word in ("class", "def") for end in "(:["]
        return [path for path, text in self._contents.items() if any(map(text.__contains__, words))]


def module_of(path: str) -> str:
    if _SCALAR_TYPES.fullmatch(path):
        return "torch"
    found = None if _LEFT_OUT.search(path) else _MODULE.fullmatch(path)
    return found[1].removesuffix("/__init__").replace("/", ".") if found else ""


def _is_read(path: str) -> bool:
    return path.endswith((".py", ".pyi", ".h")) and not _NOT_READ.search(path)


def _outline(path: str, content: bytes) -> Outline:
    source = content.decode("utf-8-sig", "replace")
    if path.endswith(".h"):
        return Outline({name.lower() for name in _NARROW_TYPE.findall(source)})
    outline = outline_of(source, is_stub=path.endswith(".pyi"))
    if _MODEL_TABLES.fullmatch(path):
        return replace(outline, members={MODEL_TYPES: set(_MODEL_TYPE.findall(source))})
    return replace(outline, members={}) if _NAMESAKES.search(path) else outline


def _absolute(star: str, path: str) -> str:
    name = star.lstrip(".")
    level = len(star) - len(name)
    return ".".join(filter(None, [*path.split("/")[:-level], name])) if level else name
