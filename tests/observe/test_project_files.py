"""Lock and project files, with uv itself as the oracle."""

import subprocess

import pytest
from packaging.requirements import Requirement
from uv import find_uv_bin

import torchmend
from tests.builders import write
from tests.index.server import serving, wheel
from tests.mend.shop import shop  # noqa: F401
from torchmend.model.environment import Interpreter
from torchmend.model.requirements import marker_environment
from torchmend.observe.text.project_files import read_project_file

PROJECT = """
[project]
name = "demo"
version = "1"
requires-python = ">=3.10"
dependencies = [
    "torch==2.6.0", "app[fast]", "old<2; python_version<'3.12'", "old>=2; python_version>='3.12'",
]
optional-dependencies = {plots = ["unused"]}
[dependency-groups]
dev = ["tool"]
"""
STOCK = [
    ("torch", "2.6.0", ["triton==3.2.0; sys_platform=='linux'"]),
    ("app", "1.0", ["speedup; extra=='fast'", "unused; extra=='other'"]),
    ("triton", "3.2.0", []),
    ("old", "2.0", []),
    *((name, "1.0", []) for name in ("old", "speedup", "unused", "tool")),
]


def test_a_lock_gives_what_uv_exports_for_each_system(tmp_path, monkeypatch):
    def uv(*words):
        command = [find_uv_bin(), *words, "--no-cache", "--default-index", f"{server.url}/simple"]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    write(tmp_path / "pyproject.toml", PROJECT)
    with serving(monkeypatch) as server:
        for name, version, requires in STOCK:
            server.publish(wheel(tmp_path / "stock", name, version, None, requires), metadata=True)
        exported = uv("export", "--no-hashes", "--no-annotate", "--no-header").splitlines()
        uv("export", "--format", "pylock.toml", "-o", "pylock.toml")
    seen = set()
    for target in (("linux", "3.10"), ("linux", "3.13"), ("windows", "3.13")):
        markers = marker_environment(target[0], Interpreter(version=target[1]))
        wanted = [
            each
            for each in map(Requirement, exported)
            if not each.marker or each.marker.evaluate(markers)
        ]
        lines = tuple(f"{each.name}{each.specifier}" for each in wanted)
        seen.add(lines)
        for name in ("uv.lock", "pylock.toml"):
            assert read_project_file((tmp_path / name).read_text(), name, markers).lines == lines
    assert len(seen) == 3


def project(*dependencies):
    return f"[project]\nname = 'demo'\ndependencies = {list(dependencies)}\n"


def unchecked(diagnosis):
    return [each.what for each in diagnosis.unchecked]


@pytest.mark.parametrize(
    "form", [project, lambda *lines: "\n".join(lines)], ids=["pyproject", "txt"]
)
def test_check_judges_what_is_pinned_and_names_what_is_not(form):
    wrong = torchmend.check(text=form("torch==2.6.0", "torchvision==0.20.1", "peft>=0.15", "trl"))
    assert [error.code for error in wrong.errors] == ["extension-torch-mismatch"]
    assert {"peft, trl", "whether the packages import"} <= set(unchecked(wrong))
    loose = torchmend.check(text=form("torch==2.6.0", "torchvision>=0.20.1"))
    assert (loose.ok, "torchvision" in unchecked(loose)) == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "[project]\nname = ",
        project("not a requirement"),
        "[project]\ndynamic = ['dependencies']",
        "version = 1\n[[package]]\nname = 'a'",
        "[[package]]\nname = 'poetry-lock'",
        "lock-version = '1.0'\npackages = 5",
    ],
)
def test_a_file_that_cannot_be_followed_is_refused(text):
    with pytest.raises(torchmend.InputError, match="the text"):
        torchmend.check(text=text)


def test_install_takes_a_project_with_its_constraints(shop, tmp_path):  # noqa: F811
    shop.sells("app", "1.0", requires=["base"])
    shop.sells("base", "1.0")
    shop.sells("base", "2.0")
    mine = shop.wheel("mine", "1.0").relative_to(tmp_path).as_posix()
    uv = f"[tool.uv]\nconstraint-dependencies = ['base<2']\nsources.mine.path = '{mine}'"
    assert shop.change(
        "install", "-r", write(tmp_path / "pyproject.toml", project("app", "mine") + uv)
    )["ok"]
    assert shop.versions() == {"app": "1.0", "base": "1.0", "mine": "1.0"}
