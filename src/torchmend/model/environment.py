"""A Python environment: its interpreter and what is installed in it."""

from typing import Literal

from torchmend.model.record import record

Platform = Literal["windows", "linux", "macos"]
InterpreterKind = Literal["venv", "conda", "embedded", "store", "system", "blender", "unknown"]
Backend = Literal["cuda", "cpu", "rocm", "xpu", "mps"]


@record
class Headers:
    """What a C compiler needs in order to build a module for this Python."""

    include_dir: str
    has_python_h: bool
    version: str | None = None  # of the headers themselves, which may be another Python's
    libs_dir: str | None = None  # Windows only
    import_libraries: tuple[str, ...] = ()  # lower-case names of the python*.lib files


@record
class Interpreter:
    """None means unknown. In a pasted report nearly everything is."""

    executable: str | None = None
    version: str | None = None  # "3.12.2", or "3.12" where the files do not tell more
    kind: InterpreterKind = "unknown"
    architecture: str | None = None  # "x86_64", "aarch64" or "x86"
    free_threaded: bool | None = None
    prefix: str | None = None
    base_prefix: str | None = None  # differs from `prefix` in a venv
    base_executable: str | None = None  # the program that really runs; its folder supplies DLLs
    stdlib: str | None = None
    site_packages: str | None = None  # where pip installs
    search_path: tuple[str, ...] = ()  # sys.path, without the script's own folder
    editable_modules: tuple[tuple[str, str], ...] = ()  # (module, path) served by import hooks
    opaque_pth_files: tuple[str, ...] = ()  # .pth files that run code with unknown effect
    headers: Headers | None = None
    externally_managed: bool = False
    made_by_uv: bool = False
    application: str | None = None  # such as "ComfyUI portable"
    host_program: str | None = None  # the executable that embeds this Python, such as Blender's
    problem: str | None = None  # why it cannot start, where the files show that


@record
class Distribution:
    name: str  # normalised
    version: str
    metadata_path: str | None = None  # the .dist-info or .egg-info; None in a pasted list
    location: str | None = None  # the folder that its RECORD is relative to
    requires: tuple[str, ...] = ()  # Requires-Dist lines, markers included
    requires_python: str | None = None
    summary: str | None = None
    tags: tuple[str, ...] = ()  # wheel tags, such as "cp312-cp312-win_amd64"
    installer: str | None = None  # "pip", "uv", "conda"...
    build: str | None = None  # conda's build string
    over_conda: str | None = None  # the version that conda installed, and pip then replaced
    editable: bool = False
    built_for_torch: str | None = None  # as its files or its download URL record it
    built_for_cuda: str | None = None
    origin: str | None = None  # if it is from no index: its address, as `pip freeze` gives it


@record
class TorchBuild:
    version: str
    backend: Backend | None = None
    cuda: str | None = None  # "12.4"
    hip: str | None = None
    architectures: tuple[str, ...] = ()  # as a pasted report states them: "sm_86", "compute_90"


@record
class FileFault:
    """Files of a distribution that are not as its RECORD lists them."""

    distribution: str
    kind: Literal["missing", "overwritten", "damaged"]
    count: int
    examples: tuple[str, ...]
    other: str | None = None  # the distribution that also owns the overwritten files


@record
class Shadow:
    """A module that Python finds before the installed one of the same name."""

    module: str
    path: str
    distribution: str
    reason: str  # why that folder comes first, such as "listed in extra.pth"
    certain: bool = True  # False if it depends on where the program is started
