"""torchmend.pyz on bare Pythons, and torchmend.bat in a ComfyUI portable folder."""

import os
import shutil
import subprocess

import pytest

import lab
import lab.tools
from tests.builders import write
from tools.bundle.__main__ import bundle

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    bundle(folder)
    return folder


def needs(platform):
    if tool := lab.missing_tool(platform):
        pytest.skip(f"needs {tool}")


@pytest.mark.parametrize("python", ["python=3.10", "python"])
def test_the_zipapp_checks_mends_and_undoes(files, tmp_path, python):
    needs("linux")
    bare = tmp_path / "my-packages" / "bare"
    lab.tools.call("micromamba", "create", "-y", "-q", "-p", bare, "-c", "conda-forge", python)
    patient = lab.fresh("lin-triton-new", tmp_path / "patient")

    def status(*arguments):
        # -S leaves this Python with nothing but its standard library.
        command = [bare / "bin/python", "-S", files / "torchmend.pyz", *arguments]
        return subprocess.run([*command, "--python", patient.prefix]).returncode

    assert status("check") == 1
    assert (status("fix", "--yes"), status("check"), patient.probe().returncode) == (0, 0, 0)
    assert (status("undo", "--yes"), status("check"), patient.probe().returncode) == (0, 1, 1)


@pytest.fixture
def portable(files, tmp_path):
    needs("windows")
    root = tmp_path / "绘图 工具 (2)" / "ComfyUI_windows_portable"
    patient = lab.fresh("win-portable", root / "python_embeded")
    shutil.copytree(files, root, dirs_exist_ok=True)
    # The patient's own copy of a dependency must not be the one that is loaded.
    write(patient.site_packages / "platformdirs.py", "raise SystemExit('from the patient')")
    (root / "ComfyUI/user").mkdir(parents=True)

    def start(*arguments, typed=""):
        command = ["cmd", "/c", "call", root / "torchmend.bat", *arguments]
        return patient.execute(command, input=typed)

    return root, patient, start


def test_the_bat_checks_mends_and_undoes(portable):
    _, patient, start = portable
    assert "extension-torch-mismatch" in start("check").stdout
    mended = start("fix", "--yes")
    assert (mended.returncode, patient.probe().returncode) == (0, 0), mended.stdout + mended.stderr
    assert (start("undo", "--yes").returncode, start("check").returncode) == (0, 1)


@pytest.mark.quick
def test_a_double_click_offers_the_menu(portable):
    root, patient, start = portable
    write(root / "ComfyUI/user/comfyui.log", patient.probe().stderr)
    output = start(typed="3\nwhat\n4\n\n").stdout
    before_menu, after_choice = output.split("Type a number", 1)
    assert "python_embeded" in before_menu.splitlines()[0]
    assert "extension-torch-mismatch" in before_menu
    assert "extension-torch-mismatch" in after_choice
    assert "--use-sage-attention" not in after_choice
    assert "any key" in output.splitlines()[-1].lower() or os.name == "nt"
    assert "torchvision==0.22.1" in (root / "torchmend-report.md").read_text(encoding="utf-8")
