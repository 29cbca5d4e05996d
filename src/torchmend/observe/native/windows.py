"""The Windows loader as Python 3.8 and later drive it, and the way torch adds to that."""

import os
import re
from collections.abc import Iterator

from torchmend.knowledge.libraries import family_of, host_named
from torchmend.model.versions import numbers
from torchmend.observe.native.inventory import Inventory
from torchmend.observe.native.library import PeLibrary
from torchmend.observe.native.process import Pick, Problem, Process
from torchmend.observe.site import Site
from torchmend.system.host import system32

_SYSTEM = "System32"
# API sets are names without files. The rest come with every Windows, and cannot be overridden.
_GIVEN = re.compile(
    r"(api|ext)-ms-.*|(ucrtbase|ntdll|kernel32|kernelbase|user32|gdi32|advapi32|shell32|shlwapi"
    r"|ole32|oleaut32|ws2_32|msvcrt|rpcrt4|psapi|bcrypt|bcryptprimitives|crypt32)\.dll"
)
_PRELOADED_BY_TORCH = ("vcruntime140.dll", "msvcp140.dll", "vcruntime140_1.dll")
# From this compiler on, a std::mutex is just zeroed. Runtimes before the second version call
# through a pointer in it, and crash.
_FIRST_CONSTEXPR_MUTEX = (14, 40)
_FIRST_RUNTIME_FOR_IT = (14, 38)


class WindowsProcess(Process[PeLibrary]):
    _library = PeLibrary

    def __init__(self, site: Site, inventory: Inventory) -> None:
        super().__init__(site, inventory)
        interpreter = site.interpreter
        python = interpreter.base_executable or interpreter.executable or ""
        self._python_folder = os.path.dirname(python)
        self._system = None if site.foreign else system32()
        minor = "".join(map(str, numbers(interpreter.version)[1:2])) or r"\d*"
        self._own_python = re.compile(rf"python3({minor})?t?\.dll")
        # A Python from the Store is reached through an alias, which hides the DLLs beside it.
        beside = site.view.entries(self._python_folder)
        is_visible = any(self._own_python.fullmatch(name.lower()) for name in beside)
        self.knows_system = self._system is not None and is_visible
        # Conda's builds of Python add this folder themselves.
        self._added = self._conda_folders() if interpreter.kind == "conda" else ()
        self._program_folder = os.path.dirname(interpreter.host_program or python)
        self._load_host_runtime()
        if site.view.is_file(python):
            self.load(python, keep=True)

    def import_torch(self, folder: str, module: str | None) -> list[Problem]:
        view, lib = self.site.view, os.path.join(folder, "lib")
        prefix_bin = os.path.join(self.site.interpreter.prefix or lib, "bin")
        self._added = (lib, *self._conda_folders(), prefix_bin)
        for name in _PRELOADED_BY_TORCH:
            self._preload(name)
        paths = [module] if module else []
        if re.search(
            r"""["']\*\.dll["']""", view.read_text(os.path.join(folder, "__init__.py")) or ""
        ):
            names = sorted(view.entries(lib), key=str.upper)
            paths[:0] = (os.path.join(lib, name) for name in names if name.lower().endswith(".dll"))
        problems = []
        for path in paths:
            earlier = self.loaded.get(os.path.basename(path).lower())
            if not earlier or earlier.library.path != path:
                problems += self.load(path, self._torch_falls_back_to, keep=True)
        return problems

    def _torch_falls_back_to(self, name: str) -> str | None:
        """It adds the CUDA toolkit's folder, asks cuda-pathfinder, and tries again with PATH."""
        in_a_wheel = None if family_of(name) == "vc-runtime" else self.inventory.copy_of(name)
        return in_a_wheel or self.outside_copy(name)

    def outside_copy(self, name: str) -> str | None:
        variables = self.site.variables
        toolkits = [value for key, value in variables.items() if key.startswith("CUDA_")]
        folders = [
            os.path.join(root, *sub) for root in toolkits for sub in (["bin"], ["bin", "x64"])
        ]
        folders += [entry.strip('"') for entry in variables.get("PATH", "").split(";")]
        paths = (os.path.join(folder, name) for folder in folders if os.path.isabs(folder))
        return next(filter(self.site.view.is_file, paths), None)

    def _conda_folders(self) -> tuple[str, ...]:
        prefixes = (self.site.interpreter.prefix, self.site.interpreter.base_prefix)
        return tuple(os.path.join(prefix, "Library", "bin") for prefix in prefixes if prefix)

    def _load_host_runtime(self) -> None:
        """A host's manifest binds these names to its own copies before Python starts."""
        host = host_named(self.site.interpreter.host_program or "")
        folder = host and self.site.view.find(self._program_folder, host.runtime_folder)
        if host and folder:
            for name in self.site.view.entries(folder):
                if family_of(name) == "vc-runtime":
                    self._register(name, Pick(self.open(os.path.join(folder, name)), "host"))

    def _preload(self, name: str) -> None:
        program = Pick(self.open(os.path.join(self._program_folder, "python.exe")), "its path")
        pick = None if name in self.loaded else self.find(name, program, program)
        if pick and not self._damage(pick):
            self._register(name, pick)

    def _register(self, name: str, pick: Pick[PeLibrary]) -> None:
        self.loaded.setdefault(name.lower(), pick)

    def _is_given(self, name: str) -> bool:
        is_present = _GIVEN.fullmatch(name) or self._own_python.fullmatch(name)
        return bool(is_present) or family_of(name) == "driver"

    def _is_followed(self, pick: Pick[PeLibrary]) -> bool:
        return pick.found_by != _SYSTEM

    def _is_alien(self, pick: Pick[PeLibrary]) -> bool:
        # On Windows for ARM the system's libraries serve x64 programs too.
        return pick.found_by != _SYSTEM and super()._is_alien(pick)

    def _candidates(
        self, name: str, asker: Pick[PeLibrary], root: Pick[PeLibrary]
    ) -> Iterator[tuple[str, str]]:
        """PATH and the working folder are not searched."""
        # A package that ships a library adds its folder, or has loaded it by its path.
        owners = self.inventory.owners(root.library.path)
        shipped = owners and self.inventory.copy_of(name, owners[0])
        folders = [
            (root.library.folder, "the module's folder"),
            (os.path.dirname(shipped or ""), "the package's own code"),
            (self._program_folder, "the program's folder"),
            *((folder, "add_dll_directory") for folder in self._added),
            (self._python_folder, "the program's folder"),
            (self._system, _SYSTEM),
        ]
        for folder, found_by in folders:
            path = folder and self.site.view.find(folder, name)
            if path and not self._is_switched_off(name, path):
                yield path, found_by

    def _is_switched_off(self, name: str, path: str) -> bool:
        """Wine has stand-ins for Microsoft's DLLs, which "NAME=n" tells it not to use."""
        for rule in self.site.variables.get("WINEDLLOVERRIDES", "").lower().split(";"):
            names, _, order = rule.partition("=")
            if name.removesuffix(".dll") in names.split(",") and "b" not in order:
                return self.open(path).is_wine_builtin
        return False

    def _link(self, library: PeLibrary) -> Iterator[Problem]:
        for name in library.needed:
            pick = self.loaded.get(name)
            if pick and self._may_differ(library, pick):
                symbols = library.imports(name)
                if absent := self._absent(symbols, pick.library):
                    lacking = tuple(sorted(symbol.decode(errors="replace") for symbol in absent))
                    yield Problem("symbols", library, name, pick, lacking)
                elif name == "msvcp140.dll" and _crashes_on_mutex(library, symbols, pick.library):
                    linker = ".".join(map(str, library.linker))
                    yield Problem("mutex", library, name, pick, detail=linker)

    def _absent(self, symbols: list[bytes], provider: PeLibrary) -> list[bytes]:
        absent = provider.lacks(symbols)
        for symbol in provider.forwarders.keys() & symbols:
            library, _, target = provider.forwarders[symbol].rpartition(b".")
            pick = self.loaded.get(f"{library.decode(errors='replace').lower()}.dll")
            if pick and self._may_differ(provider, pick) and pick.library.lacks([target]):
                absent.append(symbol)
        return absent

    def _may_differ(self, library: PeLibrary, pick: Pick[PeLibrary]) -> bool:
        """Whether the library that was picked may be another than the one linked against."""
        provider = pick.library
        if (
            provider.is_wine_builtin
            or provider.family == "python"
            or provider.machine != library.machine
        ):
            return False
        if pick.found_by == _SYSTEM and provider.family == "other":
            return False
        return not self.inventory.share_an_owner(library.path, provider.path)


def _crashes_on_mutex(library: PeLibrary, symbols: list[bytes], runtime: PeLibrary) -> bool:
    return (
        library.linker >= _FIRST_CONSTEXPR_MUTEX
        and b"_Mtx_lock" in symbols
        and b"_Mtx_init_in_situ" not in symbols
        and (14,) <= numbers(runtime.version) < _FIRST_RUNTIME_FOR_IT
    )
