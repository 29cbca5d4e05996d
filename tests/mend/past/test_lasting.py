"""A mend outlasts `uv sync`, and the user hears of whatever else would take it away."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

import torchmend
from tests.builders import write
from tests.mend.past.stack import moved, release, runs, shop, stack  # noqa: F401
from torchmend.mend.lasting.pyproject import with_wishes
from torchmend.mend.lasting.wishes import Wish

# ruff: noqa: F811

PROJECT = """\
[project]
name = "demo"  # my project
version = "1"
requires-python = ">=3.10"
dependencies = [
    {},  # keep this
]
"""


def uv(env, *words):
    return subprocess.run(
        [find_uv_bin(), *words], cwd=env.prefix.parent, capture_output=True, text=True
    )


def project(env, monkeypatch, dependencies):
    """uv itself picks the arrays that frames does not work with."""
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    home = env.prefix.parent
    own = {"UV_DEFAULT_INDEX": f"{env.server.url}/simple", "UV_CACHE_DIR": str(home / "uv-cache")}
    for name, value in {**own, "UV_PYTHON": sys._base_executable, "UV": find_uv_bin()}.items():
        monkeypatch.setenv(name, value)
    env.prefix = home / "demo" / ".venv"
    write(home / "demo/pyproject.toml", PROJECT.format(dependencies))
    assert uv(env, "sync").returncode == 0
    assert not runs(env, "import frames")


def files(env):
    return {path.name: path.is_file() and path.read_bytes() for path in env.prefix.parent.iterdir()}


def works_after_uv(env):
    return not (
        uv(env, "sync").returncode or uv(env, "run", "python", "-Bc", "import frames").returncode
    )


@pytest.mark.parametrize("dependencies", ['"frames"', '"frames", "arrays>=4"'])
def test_a_uv_project_stays_mended_and_undo_restores_its_files(stack, monkeypatch, dependencies):
    project(stack, monkeypatch, dependencies)
    before, versions = files(stack), stack.versions()
    report = stack.change("fix", "--allow-project-edit", verify=True)
    assert (report["ok"], report["advice"]) == (True, [])
    assert uv(stack, "lock", "--check").returncode == 0
    assert works_after_uv(stack)
    assert files(stack)["pyproject.toml"].count(b"  # ") == 2
    torchmend.undo(stack.prefix)
    assert (files(stack), stack.versions()) == (before, versions)


@pytest.mark.skipif(os.name == "nt", reason="it splits the command as sh does")
def test_without_consent_the_command_that_makes_it_last_is_printed(stack, monkeypatch):
    project(stack, monkeypatch, '"frames"')
    before = files(stack)
    (advice,) = stack.change("fix", verify=True)["advice"]
    assert files(stack) == before
    assert not works_after_uv(stack)
    for command in advice["commands"]:
        assert uv(stack, *shlex.split(command)[1:]).returncode == 0
    assert works_after_uv(stack)


def test_a_project_that_does_not_lock_is_left_as_it_was(stack, monkeypatch):
    project(stack, monkeypatch, '"frames"')
    write(stack.prefix.parent / "pyproject.toml", PROJECT.format('"frames", "unpublished"'))
    before = files(stack)
    report = stack.change("fix", "--allow-project-edit", verify=True)
    assert (moved(report), files(stack), bool(report["advice"])) == ({"arrays": "2"}, before, True)
    assert "`uv lock` failed" in " ".join(report["notes"])


def test_an_edit_keeps_extras_markers_and_line_ends():
    text = PROJECT.format("\"Torch[x]>=2.9; os_name == 'nt'\", 'gone'").replace("\n", "\r\n")
    edited = with_wishes(text, [Wish("torch", "2.7.1+cu128"), Wish("gone", None)])
    assert "Torch[x]==2.7.1+cu128; os_name" in edited
    assert ("gone" in edited, "\n" in edited.replace("\r\n", "")) == (False, False)
    assert 'torch = {index = "pytorch-cu128"}' in edited
    assert '/cu128"\r\nexplicit = true' in edited


@pytest.mark.parametrize(
    ("place", "beside", "command"),
    [
        (".venv", "poetry.lock", "poetry add aa==2"),
        (".pixi/envs/default", "pixi.toml", "pixi add --pypi aa==2"),
        (".venv", "README", None),
    ],
)
def test_other_managers_get_their_own_command(stack, tmp_path, place, beside, command):
    for name in ("pyproject.toml", beside):
        write(tmp_path / "demo" / name)
    (tmp_path / "demo" / place).parent.mkdir(parents=True, exist_ok=True)
    stack.prefix = shutil.move(stack.prefix, tmp_path / "demo" / place)
    advice = stack.change("install", "aa==2")["advice"]
    assert [line.replace('"', "") for each in advice for line in each["commands"]] == [
        command
    ] * bool(command)


@pytest.mark.parametrize("file", ["requirements_versions.txt", "user/__manager/pip_auto_fix.list"])
@pytest.mark.parametrize("has_other_way", [False, True])
def test_a_mend_that_a_launcher_would_reverse_is_avoided_or_told(stack, file, has_other_way):
    stack.moves(*release("arrays", "4"))
    write(stack.prefix.parent / file, "# pins\r\narrays==4\r\naa==1\r\n")
    if has_other_way:
        stack.sells(*release("frames", "2"), ["arrays"])
    report = stack.change("fix", verify=True)
    assert moved(report) == ({"frames": "2"} if has_other_way else {"arrays": "2"})
    assert ("Make that line arrays==2" in " ".join(report["notes"])) != has_other_way
