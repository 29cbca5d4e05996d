"""Whole outputs, so that wording is reviewed like code. REWRITE_OUTPUTS=1 rewrites the files."""

import os
import platform
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.builders import write
from tests.index.server import serving
from tests.mend.shop import GOOD_TRITON, Shop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the files show Linux's commands")
OUTPUTS = Path(__file__).with_name("outputs")
MACHINE = "--gpu 'RTX 4090' --driver 580.88"
LOG = """Traceback (most recent call last):
  File "C:\\ComfyUI\\custom_nodes\\video\\nodes.py", line 3, in <module>
    import triton
ModuleNotFoundError: No module named 'triton'
"""


class Transcript:
    def __init__(self, shop, folder):
        self.shop, self.folder, self.text = shop, folder, ""

    def run(self, line):
        done = subprocess.run(
            [sys.executable, "-m", "torchmend", *shlex.split(line)],
            cwd=self.folder,
            input="",
            capture_output=True,
            text=True,
        )
        errors = "".join(f"stderr: {line}" for line in done.stderr.splitlines(keepends=True))
        self.text += f"$ torchmend {line}\n{done.stdout}{errors}[exit {done.returncode}]\n\n"

    def masked(self):
        text = self.text.replace(str(self.folder), "/TMP").replace(self.shop.server.url, "INDEX")
        text = text.replace(f"{platform.python_version()} (venv)", "3.X (venv)")
        text = re.sub(r"(?m)^(  Python .* on Linux).*", r"\1", text)
        text = re.sub(r"(?m)^  (Triton C|CPU compile|Extensions) .*\n(?: {15}.*\n)*", "", text)
        text = re.sub(r"\d{4}-\d\d-\d\d\s\d\d:\d\d", "DATE", text)
        text = re.sub(r"[\d.]+ k?B\b", "SIZE", text)
        return re.sub(r"python3\.\d\d", "python3.X", text)


@pytest.fixture
def transcript(monkeypatch):
    # Lines are wrapped, so the folder's name must be equally long everywhere.
    with tempfile.TemporaryDirectory(dir="/tmp") as name, serving(monkeypatch) as server:
        folder = Path(name)
        shop = Shop(folder, server, None)
        shop.has_torch(requires=[f"triton=={GOOD_TRITON}; platform_system == 'Linux'"])
        shop.has("triton", "3.6.0")
        shop.sells("triton", GOOD_TRITON)
        for variable in [name for name in os.environ if re.match("CUDA|CXX|LD_|VIRTUAL", name)]:
            monkeypatch.delenv(variable)
        own = {"CC": sys.executable, "COLUMNS": "80", "TORCHMEND_CACHE_DIR": f"{folder}/cache"}
        own["TORCHMEND_DATA_DIR"] = f"{folder}/data"
        for variable, value in own.items():
            monkeypatch.setenv(variable, value)
        yield Transcript(shop, folder)


def compare(transcript, name):
    path = OUTPUTS / f"{name}.txt"
    if os.environ.get("REWRITE_OUTPUTS"):
        write(path, transcript.masked())
    assert transcript.masked() == path.read_text(encoding="utf-8")


def test_check(transcript):
    transcript.run(f"check --python env {MACHINE}")
    transcript.run("check --python nowhere")
    compare(transcript, "check")


def test_check_from_a_list(transcript):
    write(transcript.folder / "list.txt", "torch==2.6.0+cu124\ntorchvision==0.20.1+cu124\n")
    transcript.run("check --from list.txt --platform windows --gpu 'RTX 5090' --driver 580.88")
    compare(transcript, "check-from")


def test_explain(transcript):
    write(transcript.folder / "log.txt", LOG)
    write(transcript.folder / "odd.txt", "The picture is green.\n")
    for subject in ("log.txt --no-env", "odd.txt --no-env", "triton-torch-mismatch", "lost.txt"):
        transcript.run(f"explain {subject}")
    compare(transcript, "explain")


def test_fix_history_and_undo(transcript):
    for line in ("fix --dry-run", "fix", "fix --yes --no-verify", "history", "undo", "undo --yes"):
        transcript.run(f"{line} --python env")
    compare(transcript, "fix")


def test_install_dry_run(transcript):
    elsewhere = f"--platform windows --python-version 3.12 {MACHINE}"
    transcript.run(f"install torch==2.8.0 torchvision triton --dry-run {elsewhere}")
    transcript.run(f"install torch==2.8.0 torchvision --export requirements {elsewhere}")
    compare(transcript, "install")


def test_verify(transcript):
    write(transcript.shop.site / "torch/__init__.py", "import sympy\n")
    transcript.run("verify --python env")
    compare(transcript, "verify")


def test_why(transcript):
    transcript.shop.has("liger-kernel", "0.5.0", {"liger_kernel/__init__.py": "import triton\n"})
    transcript.run("why triton --python env")
    compare(transcript, "why")
