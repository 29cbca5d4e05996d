"""What is lacking or refused. The analyses, a log and a real run all report in these terms."""

from typing import Literal

from torchmend.model.record import record

# package: nothing supplies the top-level module; module: the package lacks a submodule;
# name, attribute: a module lacks it, written `from module import name` or `module.name`;
# file: the provider installed the module, but its file is gone;
# member: a class lacks it; model-type: transformers does not know it;
# keyword: a function refuses it; version: the user checks a version itself, and refuses it;
# arguments: a function takes fewer than this number, or demands the one of this name;
# symbol, library: the loader does not find it; other: the user's code fails in some other way.
Lack = Literal[
    "package",
    "module",
    "file",
    "name",
    "attribute",
    "member",
    "keyword",
    "arguments",
    "model-type",
    "version",
    "symbol",
    "library",
    "other",
]
OF_A_MODULE = ("package", "module", "name", "attribute")
OF_A_CALL = ("keyword", "arguments")
OF_A_CLASS_OR_FUNCTION = ("member", *OF_A_CALL)
UserKind = Literal["distribution", "application", "plugin", "script"]
# What fails with a native module: the package's import, its main job, its use of the GPU, or an
# optional feature.
Need = Literal["import", "main", "gpu", "feature"]
Family = Literal["torch", "cuda", "driver", "vc-runtime", "c-runtime", "python", "numpy", "other"]
FaultKind = Literal[
    "missing",  # the loader finds no such library
    "deleted",  # a RECORD lists it, but the file is gone
    "damaged",  # cut short, or for another processor
    "symbols",  # the library that is picked lacks symbols
    "versions",  # it lacks symbol versions, such as GLIBCXX_3.4.30
    "mutex",  # a msvcp140.dll that crashes on the mutexes of newer compilers
    "mixed",  # the parts of one CUDA library come from two places
    "numpy-1",  # built for NumPy 1, beside NumPy 2
    "variant",  # the package ships a library for each CUDA release, but not for this one
]


@record
class Copy:
    """One file that could serve as a library."""

    path: str  # relative to site-packages, where it lies in there
    owners: tuple[str, ...] = ()  # the distributions that list it
    found_by: str = ""  # such as "LD_LIBRARY_PATH"; see `observe.native.process`
    version: str | None = None


@record
class LoadFault:
    """Why a native module does not load, or does not work."""

    kind: FaultKind
    package: str  # the distribution whose module fails
    need: Need
    module: str  # the file that Python loads
    needed_by: str  # the file that asks for the library: the module, or one that it loads
    library: str
    family: Family
    import_name: str = ""  # the top-level module that holds it
    picked: Copy | None = None
    displaced: Copy | None = None  # the environment's own copy, which loses to `picked`
    lacking: tuple[str, ...] = ()  # a few symbols, as the linker spells them, or versions
    readable: tuple[str, ...] = ()  # the same symbols, demangled
    count: int = 0  # of all that are lacking
    detail: str = ""

    @property
    def fault(self) -> "Fault":
        lack: Lack = "symbol" if self.kind in ("symbols", "versions") else "library"
        name = self.lacking[0] if lack == "symbol" and self.lacking else self.library
        provider = next(iter(self.picked.owners), None) if self.picked else None
        return Fault(lack, self.library, name, self.package, provider, self.needed_by, load=self)


@record
class Fault:
    lack: Lack
    module: str  # the module or library that is missing, or whatever lacks the name
    name: str  # the name, keyword, symbol or library; of a version, the specifier that is demanded
    user: str  # who asks for it; empty if unknown
    provider: str | None = None  # the distribution that lacks it, or whose version is refused
    file: str = ""  # where it is asked for
    user_kind: UserKind = "distribution"
    line: int = 0
    via: tuple[str, ...] = ()  # the distributions on the way to it, the nearest first
    load: LoadFault | None = None  # what the loader model knows besides


@record
class Feature:
    """Something that a user does, and that a fault can break."""

    title: str  # such as "torch.compile"
    module: str  # importing it shows whether the feature works
    step: str = ""  # the step of a real run that showed the failure


def importing(*modules: str) -> tuple[Feature, ...]:
    return tuple(Feature(f"import {module}", module) for module in modules)
