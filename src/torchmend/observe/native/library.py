"""One library as the loader models see it. Each table is read at most once, and only on demand."""

import os
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Generic, TypeVar

from torchmend.knowledge.libraries import family_of
from torchmend.observe.binaries import fatbin
from torchmend.observe.binaries.elf import ElfFile, Import, VersionNeed
from torchmend.observe.binaries.pe import PeFile
from torchmend.observe.binaries.reader import BinaryError, BinaryReader, DamagedError, open_binary
from torchmend.system.files import FileView

T = TypeVar("T")
Format = TypeVar("Format", ElfFile, PeFile)


class BaseLibrary(Generic[Format]):
    """A file that cannot be understood has no `damage` and needs nothing: it gives no finding."""

    _format: Callable[[BinaryReader], Format]
    _constants: str  # the section that holds string literals

    def __init__(self, path: str, view: FileView) -> None:
        self.path = path
        self.folder, self.name = os.path.split(path)
        self.family = family_of(self.name)
        self.size = 0
        self.machine: str | None = None
        self.needed: tuple[str, ...] = ()
        self.damage: str | None = None
        self._real_path = view.real_path(path)
        try:
            with open_binary(self._real_path) as reader:
                file = self._format(reader)
                self.size, self.machine, self.needed = reader.size, file.machine, file.libraries()
                self._read_header(file)
        except DamagedError as error:
            self.damage = str(error)
        except BinaryError:
            self.needed = ()

    def links_to(self, *families: str) -> bool:
        return any(family_of(name) in families for name in self.needed)

    def mentions(self, text: bytes) -> bool | None:
        def search(file: Format) -> bool | None:
            section = file.section(self._constants)
            return file.reader.contains(section, text) if section else None

        return self._read(search, None)

    def gpu_targets(self, limit: int) -> Counter[frozenset[str]]:
        """How many of its first `limit` compiled CUDA files have each set of targets."""

        def count(file: Format) -> Counter[frozenset[str]]:
            section = file.section(fatbin.SECTION)
            return Counter(
                islice(fatbin.containers(file.reader, section), limit) if section else ()
            )

        return self._read(count, Counter())

    def delayed(self) -> tuple[str, ...]:
        """The libraries that are loaded at the first call into them."""
        return ()

    def _read_header(self, file: Format) -> None:
        raise NotImplementedError

    def _read(self, read: Callable[[Format], T], unknown: T) -> T:
        try:
            with open_binary(self._real_path) as reader:
                return read(self._format(reader))
        except BinaryError:
            return unknown


class ElfLibrary(BaseLibrary[ElfFile]):
    _format = ElfFile
    _constants = ".rodata"
    soname: str | None = None
    rpath: str | None = None
    runpath: str | None = None
    version_needs: tuple[VersionNeed, ...] = ()

    def _read_header(self, file: ElfFile) -> None:
        self.soname, self.rpath, self.runpath = file.soname(), file.rpath(), file.runpath()
        self.version_needs = tuple(file.version_needs().values())

    @cached_property
    def versions(self) -> frozenset[str]:
        return frozenset(self._read(ElfFile.versions, list[str]()))

    @cached_property
    def imports(self) -> list[Import]:
        return self._read(ElfFile.imports, [])

    @cached_property
    def exports(self) -> frozenset[bytes] | None:
        return self._read(lambda file: frozenset(file.exports()), None)

    def surely_exports(self, symbols: set[bytes]) -> set[bytes]:
        """Those that are found without reading its whole table. It may export more of them."""
        return self._read(lambda file: file.looked_up(symbols), set[bytes]())


class PeLibrary(BaseLibrary[PeFile]):
    _format = PeFile
    _constants = ".rdata"
    linker: tuple[int, ...] = ()
    is_wine_builtin = False

    def _read_header(self, file: PeFile) -> None:
        self.linker, self.is_wine_builtin = file.linker, file.is_wine_builtin

    @cached_property
    def version(self) -> str | None:
        return self._read(PeFile.version, None)

    @cached_property
    def exports(self) -> frozenset[bytes] | None:
        return self._read(lambda file: frozenset(file.exports()), None)

    @cached_property
    def forwarders(self) -> dict[bytes, bytes]:
        return self._read(PeFile.forwarders, {})

    def imports(self, library: str) -> list[bytes]:
        return self._read(lambda file: file.imports(library), [])

    def delayed(self) -> tuple[str, ...]:
        return self._read(PeFile.delayed_libraries, ())

    def lacks(self, symbols: list[bytes]) -> list[bytes]:
        """Those of the symbols that it certainly does not export."""
        if self.exports is None:
            return []
        absent = [symbol for symbol in symbols if symbol not in self.exports]
        if any(symbol.startswith(b"#") for symbol in absent):
            ordinals = set(self._read(PeFile.ordinals, absent))
            return [symbol for symbol in absent if symbol not in ordinals]
        return absent


Library = ElfLibrary | PeLibrary
