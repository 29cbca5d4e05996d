"""The CUDA that pip has installed: its library folders, and a toolkit tree linked from it."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from torchmend.model.versions import numbers
from torchmend.observe.site import Site
from torchmend.system.files import identity
from torchmend.system.memo import cache_folder

IMPORT_LIBRARY = "lib/x64/cuda.lib"
_LIBRARY_FOLDERS = ("lib", "bin", "bin/x86_64", "bin/x64")
_OTHER_PACKAGES = ("cusparselt", "cutensor", "tensorrt_libs")
_TREE_PARTS = ("bin", "include", "lib", "nvvm")
_TREE_FORMAT = 1


def component_roots(site: Site) -> list[str]:
    """Folders such as `nvidia/cublas`; from CUDA 13 on most components share `nvidia/cu13`."""
    torch = site.installed.get("torch")
    # Those beside torch come first: they are the ones that it would load by itself.
    entries = sorted(site.interpreter.search_path, key=lambda e: not torch or e != torch.location)
    parents = (os.path.join(entry, "nvidia") for entry in entries)
    return [
        os.path.join(parent, name)
        for parent in parents
        for name, is_folder in site.view.entries(parent).items()
        if is_folder and name != "__pycache__"
    ]


def library_folders(site: Site) -> list[str]:
    """A torch that bundles CUDA comes first: its libraries must not be mixed with others."""
    entries = site.interpreter.search_path
    bundled = (os.path.join(entry, "torch", "lib") for entry in entries)
    found = [folder for folder in bundled if _holds(site, folder, r"(lib)?cublas(64_|\.so\.)\d")]
    others = [os.path.join(entry, name) for entry in entries for name in _OTHER_PACKAGES]
    library = r".*\.dll$" if site.platform == "windows" else r"lib.*\.so"
    for root in component_roots(site) + others:
        folders = (os.path.join(root, *part.split("/")) for part in _LIBRARY_FOLDERS)
        found.extend(folder for folder in (root, *folders) if _holds(site, folder, library))
    return found


def _holds(site: Site, folder: str, pattern: str) -> bool:
    return any(re.match(pattern, name, re.IGNORECASE) for name in site.view.entries(folder))


def toolkit_roots(site: Site) -> list[str]:
    """The components of one major release: torch's, else the newest that is installed."""
    roots = component_roots(site)
    shared = {root: int(m[1]) for root in roots if (m := re.search(r"[\\/]cu(\d\d)$", root))}
    cuda = site.torch.cuda if site.torch else None
    wanted = numbers(cuda)[:1] or (max(shared.values(), default=0),)
    own = [root for root, major in shared.items() if (major,) == wanted]
    if own:
        return own + [root for root in roots if os.path.basename(root) in ("cudnn", "nccl")]
    return [root for root in roots if root not in shared]


def missing_parts(site: Site, roots: list[str]) -> list[str]:
    """Which of the files that Triton asks of a CUDA_PATH none of these folders has."""
    needed = ["include/cuda.h", "bin/ptxas"]
    if site.platform == "windows":
        needed = ["include/cuda.h", "bin/ptxas.exe", IMPORT_LIBRARY]
    return [part for part in needed if not any(Path(root, part).is_file() for root in roots)]


def bundled_import_library(site: Site) -> str | None:
    """triton-windows' own, which shows that it brings a CUDA."""
    parts = ("triton", "backends", "nvidia", *IMPORT_LIBRARY.split("/"))
    return site.view.find(site.interpreter.site_packages or "", *parts)


def tree_path(site: Site) -> Path:
    """Named after what it links to, so that an upgrade gets a new tree."""
    records = [
        identity(os.path.join(distribution.metadata_path or "", "RECORD"))
        for distribution in site.distributions
        if distribution.name.startswith("nvidia-")
    ]
    key = ascii((_TREE_FORMAT, toolkit_roots(site), records))
    return Path(cache_folder(), "cuda", hashlib.sha256(key.encode()).hexdigest()[:10]).absolute()


def linked_tree(site: Site) -> Path:
    """The components merged into one folder, laid out as a toolkit. Nothing is moved."""
    tree = tree_path(site)
    if tree.is_dir():
        return tree
    tree.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        draft = Path(scratch, "t")
        for source, relative in _files(toolkit_roots(site)):
            _link(source, draft / relative, site.platform == "windows")
        if site.platform != "windows":
            _add_linker_names(draft)
        try:
            draft.rename(tree)
        except OSError:
            if not tree.is_dir():  # else another run has just made it
                raise
    return tree


def _files(roots: list[str]) -> Iterator[tuple[Path, Path]]:
    for root in roots:
        for part in _TREE_PARTS:
            for path in Path(root, part).rglob("*"):
                if path.suffix not in (".py", ".pyc") and path.is_file():
                    yield path, path.relative_to(root)


def _link(source: Path, target: Path, on_windows: bool) -> None:
    if target.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        (os.link if on_windows else os.symlink)(source, target)
    except OSError:
        # On another volume. The libraries weigh gigabytes, and are found through their own folders.
        if "nvvm" in source.name or not re.search(r"\.dll$|\.so\b", source.name):
            shutil.copy2(source, target)


def _add_linker_names(tree: Path) -> None:
    """The wheels lack `lib64` and the unversioned names that `-lcudart` looks for."""
    (tree / "lib").mkdir(parents=True, exist_ok=True)
    (tree / "lib64").symlink_to("lib")
    for library in sorted((tree / "lib").glob("*.so.*")):
        plain = library.with_name(library.name.partition(".so.")[0] + ".so")
        if not plain.exists():
            plain.symlink_to(library.name)
