"""The import libraries that NVIDIA's older Windows wheels leave out."""

import json
import os
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

from torchmend.index.download import download
from torchmend.index.http import read
from torchmend.index.settings import load_settings
from torchmend.knowledge.cuda_components import toolkit_releases
from torchmend.model.errors import TorchmendError
from torchmend.observe.site import Site
from torchmend.toolchain.pip_cuda import IMPORT_LIBRARY, bundled_import_library

_ARCHIVES = "https://developer.download.nvidia.com/compute/cuda/redist"


def add_import_libraries(site: Site, tree: Path) -> None:
    """From Triton's copy of NVIDIA's file if there is one, else from NVIDIA's cudart archive."""
    bundled = bundled_import_library(site)
    libraries = {"cuda.lib": Path(bundled).read_bytes()} if bundled else _from_archive(site)
    folder = (tree / IMPORT_LIBRARY).parent
    folder.mkdir(parents=True, exist_ok=True)
    # cuda.lib marks the tree as complete, so it comes last, and whole.
    for name in sorted(libraries, key=lambda name: name == "cuda.lib"):
        draft = folder / f"{os.getpid()}.tmp"
        draft.write_bytes(libraries[name])
        draft.replace(folder / name)


def _from_archive(site: Site) -> dict[str, bytes]:
    base = os.environ.get("TORCHMEND_CUDA_ARCHIVES", _ARCHIVES).rstrip("/")
    settings = load_settings(site.interpreter)
    manifest = f"{base}/redistrib_{_installed_release(site)}.json"
    with tempfile.TemporaryDirectory() as folder:
        try:
            entry = json.loads(read(manifest, settings))["cuda_cudart"]["windows-x86_64"]
            url, digest = f"{base}/{entry['relative_path']}", f"sha256:{entry['sha256']}"
            path = download(url, Path(folder, "cudart.zip"), digest=digest, settings=settings)
            with zipfile.ZipFile(path) as archive:
                names = (name for name in archive.namelist() if name.endswith(".lib"))
                found = {PurePosixPath(n.replace("\\", "/")).name: archive.read(n) for n in names}
        except (ValueError, KeyError, TypeError, zipfile.BadZipFile):
            found = {}
    if "cuda.lib" not in found:
        raise TorchmendError(f"{manifest} does not lead to a cudart archive with cuda.lib.")
    return found


def _installed_release(site: Site) -> str:
    pins = {f"{found.name}=={found.version}" for found in site.distributions}
    for release in toolkit_releases():
        if any("cuda-runtime" in pin for pin in pins.intersection(release.components)):
            return release.version
    raise TorchmendError("The installed CUDA runtime is of no release that torchmend knows.")
