"""The empty `triton` distribution that satisfies packages which require that name on Windows."""

import hashlib
import os
import zipfile
from pathlib import Path

from packaging.version import Version

from torchmend.mend.transaction.wheels import record_hash
from torchmend.model.snapshot import STAND_IN_SUMMARY


def write_stand_in(folder: str | os.PathLike[str], version: str) -> Path:
    """Write its wheel into the folder. It holds metadata only, so it shares no file with Triton."""
    version = str(Version(version))
    info = f"triton-{version}.dist-info"
    files = {
        f"{info}/METADATA": (
            f"Metadata-Version: 2.1\nName: triton\nVersion: {version}\n"
            f"Summary: {STAND_IN_SUMMARY}\n"
        ),
        f"{info}/WHEEL": (
            "Wheel-Version: 1.0\nGenerator: torchmend\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        ),
    }
    rows = [
        f"{name},sha256={record_hash(hashlib.sha256(text.encode()).digest())},{len(text)}\n"
        for name, text in files.items()
    ]
    files[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    path = Path(folder, f"triton-{version}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path
