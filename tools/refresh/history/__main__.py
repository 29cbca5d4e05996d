"""Adds the releases that the history of names lacks. Run it with the newest Python."""

import argparse
import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.refresh.history import storing
from tools.refresh.history.package import PackageReader
from tools.refresh.remote import Wheel, default_index, releases
from torchmend.index.remote_zip import read_members
from torchmend.model.errors import TorchmendError

DATA = Path(__file__).parents[3] / "src" / "torchmend" / "knowledge" / "data" / "history"
SINCE = "2022"
# torch and its companions, the Hugging Face libraries, and what they and node packs import most.
# Where several have a class or function of one name, the earlier ones are asked first.
PACKAGES = """
    torch transformers diffusers huggingface-hub accelerate numpy torchvision torchaudio peft
    pillow setuptools scipy triton triton-windows xformers torchao trl timm tokenizers safetensors
    datasets bitsandbytes sentence-transformers pydantic typing-extensions kornia einops protobuf
    pytorch-lightning torchmetrics librosa scikit-image scikit-learn matplotlib moviepy imageio
    mediapipe albumentations albucore gguf open-clip-torch onnx ml-dtypes httpx urllib3 packaging
    jinja2 starlette torchcodec compressed-tensors optimum spandrel gradio-client gradio
    av faster-whisper anyio fsspec ultralytics supervision insightface trimesh whisperx
    pyannote-audio mmengine controlnet-aux optimum-quanto face-alignment
    rembg mmgp comfy-kitchen fastapi aiohttp websockets werkzeug markupsafe click typer
    pydantic-core pypdfium2 yapf soundfile
""".split()  # noqa: SIM905
# Research code still asks these for names that went before SINCE.
LONG_LIVED = "scipy scikit-image scikit-learn torchvision timm pytorch-lightning".split()  # noqa: SIM905
LONG_AGO = "2018"
_PACKAGES_AT_ONCE = 4


def refresh(package: str, index: str, folder: Path) -> int:
    """The number of releases added."""
    pythons, names = storing.load(folder, package)
    published = _published(index, package)
    new = {
        version: _smallest(wheels)
        for version, wheels in published.items()
        if version not in pythons
    }
    reader = PackageReader()
    for version, wheel in new.items():
        with wheel.archive() as archive:
            checksums = {member.filename: member.CRC for member in archive.infolist()}
            reader.add(1 << len(pythons), checksums, partial(read_members, archive))
        pythons[version] = ""
    reader.add_to(names)
    # Wheels for a new Python are sometimes added to an old release.
    pythons |= {version: _newest_python(wheels) for version, wheels in published.items()}
    storing.save(folder, package, pythons, names)
    return len(new)


def _published(index: str, package: str) -> dict[str, list[Wheel]]:
    """The wheels of each release since SINCE, and of the last one, or last ones, before."""
    recent, last_of_series = [], {}
    for wheels in releases(index, package, "0").values():
        if any(wheel.serves("windows") or wheel.serves("linux") for wheel in wheels):
            uploaded = min(wheel.uploaded or SINCE for wheel in wheels)
            if uploaded >= SINCE:
                recent.append(wheels)
            elif uploaded >= LONG_AGO:
                last_of_series[wheels[0].version.release[:2]] = wheels
    earlier = list(last_of_series.values())[0 if package in LONG_LIVED else -1 :]
    return {str(wheels[0].version): wheels for wheels in earlier + recent}


def _smallest(wheels: list[Wheel]) -> Wheel:
    """Windows wheels hold the same sources, and no CUDA libraries."""
    return next(w for platform in ("windows", "linux") for w in wheels if w.serves(platform))


def _newest_python(wheels: list[Wheel]) -> str:
    tags = [tag for wheel in wheels for tag in wheel.tags if tag.interpreter[:3] in ("cp3", "py3")]
    if not tags or any(tag.abi == "abi3" or tag.interpreter[:2] == "py" for tag in tags):
        return ""
    return f"3.{max(int(tag.interpreter[3:]) for tag in tags)}"


def _reported(index: str, folder: Path, package: str) -> bool:
    try:
        print(f"{package}: {refresh(package, index, folder)} new releases", flush=True)
    except (OSError, TorchmendError) as error:
        print(f"{package}: {error}", file=sys.stderr)
        return False
    return True


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.refresh.history", description=__doc__)
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", default=PACKAGES)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of the history")
    parser.add_argument("--index-url", help="default: from pip's settings")
    arguments = parser.parse_args(argv)
    gc.set_threshold(200_000)  # syntax trees are many small objects, and hold no cycles
    arguments.data.mkdir(parents=True, exist_ok=True)
    index = arguments.index_url or default_index()
    with ThreadPoolExecutor(_PACKAGES_AT_ONCE) as pool:  # most of the time is spent waiting
        done = list(pool.map(partial(_reported, index, arguments.data), arguments.packages))
    storing.save_index(arguments.data, PACKAGES)
    return int(not all(done))


if __name__ == "__main__":
    sys.exit(main())
