"""How much a package depends on one of its native modules, judged from its Python source.

This runs only for a module that does not load. It works backwards from the module, so that just
the few files that name it, and those that name them, are parsed.
"""

import os
import re
from collections.abc import Iterator
from functools import cached_property

from torchmend.model.environment import Distribution
from torchmend.observe.imports.module_text import parse
from torchmend.observe.native.inventory import Inventory
from torchmend.observe.native.references import Usage, references
from torchmend.observe.site import Site

_STEERS_LOADER = {
    "windows": re.compile(r"add_dll_directory|AddDllDirectory|DLL\(|LoadLibrary|pathfinder"),
    "linux": re.compile(r"(CDLL|LoadLibrary|dlopen)\(|pathfinder"),
}
_NOT_THE_PRODUCT = re.compile(r"(^|\.)(tests?|testing|examples?|benchmarks?|setup|test_\w+)(\.|$)")
_MAX_PARSED_FILES = 80
_MAX_SOURCE_BYTES = 1024 * 1024


def module_name(site: Site, path: str) -> str:
    """The dotted name under which Python would import the file."""
    interpreter = site.interpreter
    roots = [*interpreter.search_path, interpreter.site_packages or ""]
    roots += [os.path.dirname(folder) for _, folder in interpreter.editable_modules]
    root = max((root for root in roots if path.startswith(root + os.sep)), key=len, default="")
    *folders, name = path[len(root) + 1 :].split(os.sep)
    return ".".join([*folders, name.partition(".")[0]]).removesuffix(".__init__")


class PackageSource:
    def __init__(self, site: Site, inventory: Inventory, distribution: Distribution) -> None:
        self._site = site
        self._inventory = inventory
        self._distribution = distribution
        self._references: dict[str, list[tuple[str, Usage]] | None] = {}

    @cached_property
    def steers_loader(self) -> bool:
        """Whether it has code that opens libraries, or tells the loader where to look."""
        steering = _STEERS_LOADER[self._site.platform]
        return any(steering.search(text) for _, text in self._modules.values())

    def usage(self, path: str, *, is_torch_extension: bool) -> Usage:
        module = module_name(self._site, path)
        users = list(self._users(module))
        if is_torch_extension and not users:
            users = list(self._users("load_library"))
        if not users:
            quoted = re.compile(re.escape(module.rpartition(".")[2]) + r"""(\.\w+)?["']""")
            named = any(quoted.search(text) for _, text in self._modules.values())
            return Usage.OPTIONAL if named else Usage.NONE
        firm = self._reach(users, Usage.IMPORT)
        # Where one module merely tries it, the condition in another is likely to be that outcome.
        trying = {name for name, _ in users} - {
            name for name, usage in users if usage > Usage.OPTIONAL
        }
        return firm if firm > Usage.OPTIONAL or trying else self._reach(users, Usage.CONDITIONAL)

    def _reach(self, users: list[tuple[str, Usage]], firmness: Usage) -> Usage:
        """Follow the references that are at least this firm up to whatever a user imports."""
        best = Usage.OPTIONAL
        queue = list(dict.fromkeys(module for module, usage in users if usage >= firmness))
        for module in queue:
            if "." not in module and not module.startswith("_"):
                return firmness
            importers = list(self._users(module))
            if "._" not in f".{module}" and not importers:
                best = min(firmness, Usage.SUBMODULE)
            firm = (name for name, usage in importers if usage >= firmness)
            queue += [name for name in dict.fromkeys(firm) if name not in queue]
        return best

    def _users(self, target: str) -> Iterator[tuple[str, Usage]]:
        """The modules outside `target` that name it."""
        word = target.rpartition(".")[2]
        whole_word = re.compile(rf"{re.escape(word)}\b(?<!\w.{{{len(word)}}})")
        nearest_first = sorted(self._modules, key=lambda name: not target.startswith(name))
        for module in nearest_first:
            inside = f"{module}.".startswith(f"{target}.")
            if not inside and whole_word.search(self._modules[module][1]):
                found = self._references_of(module)
                # A file that cannot be parsed may use it in any way; the mildest is assumed.
                for name, usage in [(target, Usage.OPTIONAL)] if found is None else found:
                    if f"{name}.".startswith(f"{target}.") or name == f"'{word}":
                        yield module, usage

    @cached_property
    def _modules(self) -> dict[str, tuple[str, str]]:
        """The path and the text of each."""
        paths = self._inventory.sources(self._distribution)
        named = ((module_name(self._site, path), path) for path in paths)
        return {
            module: (path, self._site.view.read_text(path, _MAX_SOURCE_BYTES) or "")
            for module, path in named
            if not _NOT_THE_PRODUCT.search(module)
        }

    def _references_of(self, module: str) -> list[tuple[str, Usage]] | None:
        if module not in self._references and len(self._references) < _MAX_PARSED_FILES:
            path, text = self._modules[module]
            package = module if path.endswith("__init__.py") else module.rpartition(".")[0]
            body = parse(text.encode())
            self._references[module] = None if body is None else references(body, package)
        return self._references.get(module)
