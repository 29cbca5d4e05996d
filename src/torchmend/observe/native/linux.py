"""The loader of glibc, and the way torch drives it."""

import os
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from torchmend.knowledge.libraries import family_of, stem
from torchmend.observe.binaries.ld_cache import read_ld_cache
from torchmend.observe.binaries.reader import BinaryError, open_binary
from torchmend.observe.native.inventory import Inventory
from torchmend.observe.native.library import ElfLibrary
from torchmend.observe.native.process import Pick, Problem, Process
from torchmend.observe.site import Site

LD_CACHE = "/etc/ld.so.cache"
_DEFAULT_FOLDERS = ("/lib/{}-linux-gnu", "/usr/lib/{}-linux-gnu", "/lib64", "/usr/lib64")
_TORCH_SYMBOL = re.compile(
    rb"_Z(?:T[VIST]|GV)?Z?N[KRO]*(?:2at|3c10|4c10d|5torch|6caffe2|8pybind116detail11type_casterIN"
    rb"(?:2at|3c10))|aoti_torch_|torch_|(?:_Z\d+)?THP"
)
# How a std::string parameter is spelled in a symbol, before and since the C++11 ABI.
_OLD_STRING, _NEW_STRING = b"RKSs", b"__cxx11"
_PRELOAD = re.compile(r'"(lib[\w-]+\.so\.)\*\[0-9\]"')


class LinuxProcess(Process[ElfLibrary]):
    _library = ElfLibrary

    def __init__(self, site: Site, inventory: Inventory) -> None:
        super().__init__(site, inventory)
        self._folders: dict[tuple[str, str], list[str]] = {}
        self._not_preloaded: tuple[str, ...] = ()  # torch finds these by its RPATH or not at all
        executable = site.interpreter.base_executable or site.interpreter.executable or ""
        self._program = Pick(self.open(os.path.realpath(executable)), "its path")
        self._cache = self._read_cache() if self.knows_system else {}
        # On musl and NixOS libraries are found in ways that are not modelled.
        libc = self.find("libc.so.6", self._program, self._program)
        self.knows_system = self.knows_system and libc is not None
        self.load(self._program.library.path, keep=True)
        for path in re.split("[: ]", site.variables.get("LD_PRELOAD", "")):
            if os.path.isabs(path) and site.view.is_file(path):
                self._register(os.path.basename(path), Pick(self.open(path), "LD_PRELOAD"))

    def import_torch(self, folder: str, module: str | None) -> list[Problem]:
        problems = []
        if first := self.site.view.find(folder, "lib", "libtorch_global_deps.so"):
            source = self.site.view.read_text(os.path.join(folder, "__init__.py")) or ""
            problems = self._load_global_dependencies(first, source)
        if module:
            problems += self.load(module, self._copy_within_reach, keep=True)
        return problems or list(self._mixed_wheels())

    def _copy_within_reach(self, name: str) -> str | None:
        return None if name.startswith(self._not_preloaded) else self.inventory.copy_of(name)

    def outside_copy(self, name: str) -> str | None:
        variables = self.site.variables
        roots = [variables[key] for key in ("CUDA_HOME", "CUDA_PATH") if key in variables]
        roots += [] if self.site.foreign else ["/usr/local/cuda"]
        folders = [os.path.join(root, "lib64") for root in roots]
        folders.append(os.path.join(self.site.interpreter.prefix or "", "lib"))
        return next(self._existing(folders, name), None)

    def _mixed_wheels(self) -> Iterator[Problem]:
        """Torch's RPATH finds a wheel's cuBLAS or cuDNN, but LD_LIBRARY_PATH its other parts."""
        if not self.site.variables.get("LD_LIBRARY_PATH"):
            return
        for pick in dict.fromkeys(self.loaded.values()):
            main = pick.library
            if stem(main.name) not in ("cublas", "cudnn") or not self.inventory.owners(main.path):
                continue
            for name in self.site.view.entries(main.folder):
                if name != main.name and stem(name).startswith(stem(main.name)):
                    part = self.loaded.get(name) or self.find(name, pick, pick)
                    size = self.site.view.size(os.path.join(main.folder, name))
                    if part and part.found_by == "LD_LIBRARY_PATH" and part.library.size != size:
                        yield Problem("mixed", main, name, part)
                        break

    def _load_global_dependencies(self, path: str, source: str) -> list[Problem]:
        """Torch opens the copies in the CUDA wheels by path: some always, all after a failure.

        Which, and in what order, differs by release and decides whether a system CUDA does harm.
        """
        listing = re.search(r"(?s)cuda_libs\b.*?\n +[]}]\n", source)
        after_failure = _PRELOAD.findall(listing[0]) if listing else []
        attempt = re.search(r"(?s)CDLL\(global_deps_lib_path.*?except OSError", source)
        always = _PRELOAD.findall(attempt[0]) if attempt else []
        if attempt and not always and "_preload_cuda_deps(" in attempt[0]:
            always = after_failure
        before = self.loaded.copy()
        problems = self.load(path)
        if not problems:
            self._preload(always)
            self._not_preloaded = tuple(prefix for prefix in after_failure if prefix not in always)
            return []
        about_cuda = any(family_of(problem.library) == "cuda" for problem in problems)
        if not (about_cuda and self._preload(after_failure)):
            self.loaded = before
        return self.load(path, self.inventory.copy_of, keep=True)

    def _preload(self, prefixes: list[str]) -> bool:
        """False if one of them fails to load, which ends torch's attempt."""
        for prefix in prefixes:
            copies = (path for name, path in self._cuda_wheel_files if name.startswith(prefix))
            path = next(filter(self.site.view.is_file, copies), None)
            if path and any(map(self._is_certain, self.load(path, self.inventory.copy_of))):
                return False
        return True

    @cached_property
    def _cuda_wheel_files(self) -> list[tuple[str, str]]:
        """Where wheels for two CUDA releases lie side by side, those that torch requires first."""
        torch = self.site.installed.get("torch")
        required = " ".join(torch.requires if torch else ()).replace("_", "-")
        wheels = [name for name in self.inventory.binaries if name.startswith("nvidia-")]
        wheels.sort(key=lambda name: name not in required)
        paths = (path for name in wheels for path in self.inventory.binaries[name])
        return [(os.path.basename(path), path) for path in paths]

    def _register(self, name: str, pick: Pick[ElfLibrary]) -> None:
        # A file that is opened by its path answers to its soname only.
        for key in (pick.library.soname, name if pick.loaded_for else pick.library.path):
            if key:
                self.loaded.setdefault(key, pick)

    def _is_given(self, name: str) -> bool:
        return name.startswith("ld-linux") or family_of(name) == "driver"

    def _candidates(
        self, name: str, asker: Pick[ElfLibrary], root: Pick[ElfLibrary]
    ) -> Iterator[tuple[str, str]]:
        if "/" in name:
            paths = [(path, "its path") for path in self._expand(name, asker.library)]
            yield from (found for found in paths if self.site.view.is_file(found[0]))
            return
        for folders, found_by in self._search_path(asker):
            yield from ((path, found_by) for path in self._existing(folders, name))
        if not self.site.foreign:
            cached = filter(self.site.view.is_file, self._cache.get(name, ()))
            yield from ((path, "the system") for path in cached)
            defaults = [folder.format(self.machine) for folder in (*_DEFAULT_FOLDERS, "/usr/lib")]
            paths_there = (os.path.join(folder, name) for folder in defaults)
            yield from (
                (path, "the system") for path in filter(self.site.view.is_file, paths_there)
            )

    def _search_path(self, asker: Pick[ElfLibrary]) -> Iterator[tuple[list[str], str]]:
        """RPATH is inherited and beats LD_LIBRARY_PATH; RUNPATH is not, loses, and voids RPATH."""
        library = asker.library
        if library.runpath is None:
            for holder in (*_ancestry(asker), self._program.library):
                if holder.rpath and holder.runpath is None:
                    yield self._expand(holder.rpath, holder), "RPATH"
        variable = self.site.variables.get("LD_LIBRARY_PATH", "").replace(";", ":")
        yield self._expand(variable, self._program.library), "LD_LIBRARY_PATH"
        yield self._expand(library.runpath or "", library), "RUNPATH"

    def _expand(self, entries: str, holder: ElfLibrary) -> list[str]:
        """Entries that depend on the working folder, or on another machine, are left out."""
        key = (entries, holder.folder)
        if key not in self._folders:
            self._folders[key] = [
                os.path.normpath(re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: holder.folder, entry))
                for entry in entries.split(":")
                if entry.startswith("$") or (os.path.isabs(entry) and not self.site.foreign)
            ]
        return self._folders[key]

    def _existing(self, folders: list[str], name: str) -> Iterator[str]:
        for folder in folders:
            if self.site.view.entries(folder).get(name) is False:
                path = os.path.join(folder, name)
                if self.site.view.size(path) is not None:  # not a dangling link
                    yield path

    def _read_cache(self) -> dict[str, list[str]]:
        try:
            with open_binary(self.site.view.real_path(LD_CACHE)) as reader:
                return read_ld_cache(reader)
        except BinaryError:
            return {}

    def _link(self, library: ElfLibrary) -> Iterator[Problem]:
        picks = {name: self.loaded[name] for name in library.needed if name in self.loaded}
        outdated = list(self._absent_versions(library, picks))
        yield from outdated
        # One wheel's libraries were linked together, so only those of others can have changed.
        others = {
            name: pick
            for name, pick in picks.items()
            if family_of(name) in ("torch", "cuda")
            and not self.inventory.share_an_owner(library.path, pick.library.path)
            and not any(problem.library == name for problem in outdated)
        }
        if not others or "torch" in map(family_of, set(library.needed) - picks.keys()):
            return
        for name, symbols in _wanted_symbols(library, others).items():
            if absent := self._undefined(symbols, [others[name], *others.values()]):
                lacking = tuple(sorted(symbol.decode(errors="replace") for symbol in absent))
                yield Problem("symbols", library, name, others[name], lacking, self._abi(absent))

    def _abi(self, absent: set[bytes]) -> str:
        """Torch's flag for the C++11 ABI, if the symbols are absent for having the other."""
        c10 = self.loaded.get("libc10.so")
        exports = c10.library.exports if c10 else None
        if not exports:
            return ""
        is_new = any(_NEW_STRING in symbol for symbol in exports)
        other = _OLD_STRING if is_new else _NEW_STRING
        return f"cxx11abi{str(is_new).upper()}" if any(other in name for name in absent) else ""

    def _absent_versions(
        self, library: ElfLibrary, picks: dict[str, Pick[ElfLibrary]]
    ) -> Iterator[Problem]:
        absent: dict[str, list[str]] = {}
        for need in library.version_needs:
            pick = None if need.weak else picks.get(need.library)
            if pick and pick.library.versions and need.version not in pick.library.versions:
                absent.setdefault(need.library, []).append(need.version)
        for name, versions in absent.items():
            yield Problem("versions", library, name, picks[name], tuple(versions))

    def _undefined(self, symbols: set[bytes], likely: list[Pick[ElfLibrary]]) -> set[bytes]:
        """Any loaded library may define a symbol. The largest tables are read last, if at all."""
        for pick in dict.fromkeys(likely):
            if symbols:
                symbols = symbols - pick.library.surely_exports(symbols)
        first, *others = likely
        small_first = sorted(others, key=lambda pick: pick.library.size)
        for pick in (first, *small_first, *self.loaded.values()):
            if not symbols:
                break
            exports = pick.library.exports
            if exports is None and pick in likely:
                return set()
            symbols = symbols - (exports or frozenset())
        return symbols


def _wanted_symbols(library: ElfLibrary, providers: Collection[str]) -> dict[str, set[bytes]]:
    """An ELF file does not say where a symbol comes from; its version or its prefix tells."""
    torch_libraries = [name for name in providers if family_of(name) == "torch"]
    torch = min(torch_libraries, key=lambda name: stem(name) != "torch_cpu", default=None)
    cuda = [(stem(name).encode(), name) for name in library.needed if family_of(name) == "cuda"]
    cuda.sort(reverse=True)  # "cusparselt" before "cusparse"
    wanted: dict[str, set[bytes]] = {}
    for symbol, weak, need in library.imports:
        if need:
            provider: str | None = need.library
        elif symbol.startswith((b"_Z", b"aoti_", b"torch_", b"THP")):
            provider = torch if torch and _TORCH_SYMBOL.match(symbol) else None
        else:
            plain = symbol.lstrip(b"_").lower()
            provider = next((name for prefix, name in cuda if plain.startswith(prefix)), None)
        if provider and provider in providers and not weak:
            wanted.setdefault(provider, set()).add(symbol)
    return wanted


def _ancestry(pick: Pick[ElfLibrary] | None) -> Iterator[ElfLibrary]:
    while pick:
        yield pick.library
        pick = pick.loaded_for
