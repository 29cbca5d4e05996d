"""Installed outside the checkout, the program runs."""

import os
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.builders import write

CHECKOUT = Path(__file__).parents[2]
pytestmark = [pytest.mark.lab, pytest.mark.quick]


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True)


def built_wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    "source", [built_wheel, lambda _: f"git+{CHECKOUT.as_uri()}"], ids=["wheel", "git"]
)
def test_an_installed_copy_diagnoses(tmp_path, source):
    uv("venv", tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", source(tmp_path))
    program = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "torchmend"
    listed = write(tmp_path / "list.txt", "torch==2.8.0\ntriton-windows==3.5.0.post21\n")
    done = subprocess.run([program, "--from", listed], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "")
    assert "triton-torch-mismatch" in done.stdout


def test_the_oldest_dependencies_resolve_download_and_build(tmp_path):
    for name in ("env", "patient"):
        uv("venv", tmp_path / name)
    uv("pip", "install", "--python", tmp_path / "env", "--resolution", "lowest-direct", CHECKOUT)
    program = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "torchmend"
    # This release, which omegaconf requires, has only a source archive.
    command = [program, "install", "antlr4-python3-runtime==4.9.3", "--yes", "--no-verify"]
    done = subprocess.run([*command, "--python", tmp_path / "patient"], capture_output=True)
    assert done.returncode == 0, done
    assert any(tmp_path.glob("patient/**/antlr4/__init__.py"))
