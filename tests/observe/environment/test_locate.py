"""Which environment is meant."""

import json
import os

import pytest

from tests.builders import FakeEnv, write
from torchmend.commands.envs import environments
from torchmend.model.errors import InputError
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate

BIN = "Scripts/python.exe" if os.name == "nt" else "bin/python"


@pytest.fixture(autouse=True)
def _nothing_active(monkeypatch, tmp_path):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.chdir(tmp_path)


def interpreter(folder):
    path = write(folder / BIN)
    path.chmod(0o755)
    return str(path)


def test_active_then_current_folder_then_path(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--python"):
        locate()
    on_path = interpreter(tmp_path / "system")
    monkeypatch.setenv("PATH", os.path.dirname(on_path))
    assert locate().executable == on_path
    here = interpreter(tmp_path / ".venv")
    assert locate().executable == here
    active = interpreter(tmp_path / "active")
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "active"))
    assert (locate().executable, locate().because) == (active, "the active environment")


@pytest.mark.parametrize(
    ("folder", "receipt"),
    [("tool", "uv-receipt.toml"), ("tool", "pipx_metadata.json"), ("uv/archive-v0/abc", "x")],
)
def test_never_the_environment_of_uvx_or_pipx(tmp_path, monkeypatch, folder, receipt):
    own, wanted = interpreter(tmp_path / folder), interpreter(tmp_path / "system")
    write(tmp_path / folder / receipt)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / folder))
    monkeypatch.setenv("PATH", os.pathsep.join(map(os.path.dirname, (own, wanted))))
    assert locate().executable == wanted


@pytest.mark.parametrize("given", [".", "ComfyUI", "python_embeded", "run_nvidia_gpu.bat"])
def test_any_part_of_comfyui_portable(tmp_path, given):
    python = write(tmp_path / "python_embeded/python.exe")
    (tmp_path / "ComfyUI/custom_nodes").mkdir(parents=True)
    write(tmp_path / "run_nvidia_gpu.bat")
    found = locate(given)
    assert (found.executable, found.application) == (str(python), "ComfyUI portable")


def test_comfyui_desktop_names_its_data_folder(tmp_path, monkeypatch):
    python = write(tmp_path / "data/.venv/Scripts/python.exe")
    write(tmp_path / "app/ComfyUI.exe")
    write(
        tmp_path / "roaming/ComfyUI/config.json", json.dumps({"basePath": str(tmp_path / "data")})
    )
    monkeypatch.setenv("APPDATA", str(tmp_path / "roaming"))
    assert locate("app").executable == str(python)


def test_blender_is_known_as_a_host(tmp_path):
    for name in ("blender.exe", "4.2/python/bin/python.exe", "4.2/python/bin/python311.dll"):
        write(tmp_path / "Blender [4]" / name)
    (tmp_path / "Blender [4]/4.2/python/lib/site-packages").mkdir(parents=True)
    found = open_site(locate("Blender [4]")).interpreter
    assert (found.kind, found.version) == ("blender", "3.11")
    assert found.site_packages in found.search_path


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("nowhere", "no such file"),
        (".", "no Python environment"),
        ("list.txt", "--from"),
        ("", "empty"),
    ],
)
def test_a_wrong_path_is_named(tmp_path, given, message):
    write(tmp_path / "list.txt")
    with pytest.raises(InputError, match=message):
        locate(given)


def test_envs_finds_each_environment_once(tmp_path):
    FakeEnv(tmp_path / "a").add_torch()
    FakeEnv(tmp_path / "b", "windows")
    found = [
        (each.platform == "windows", bool(each.torch)) for each in environments([str(tmp_path)])
    ]
    assert found == [(False, True), (True, False)]


def test_the_pythons_of_the_install_manager_are_found_and_its_alias_is_followed(
    tmp_path, monkeypatch
):
    home = tmp_path / "Local" / "Python"
    home.mkdir(parents=True)
    real = FakeEnv(tmp_path, "windows").prefix.rename(home / "pythoncore-3.12-64") / "python.exe"
    alias = write(home / "bin" / "python.exe", b"MZ")
    write(home / "bin" / "python.exe.__target__", str(real))
    monkeypatch.setenv("LOCALAPPDATA", str(home.parent))
    assert real.parent.name in repr(list(environments()))
    assert open_site(locate(alias)).interpreter.executable == str(real)
