"""Which programs are found, and what is said about those that fail."""

import json
import os
import shutil

import pytest

import torchmend
from tests.builders import FakeEnv, write
from tests.observe.imports.worlds import add, environment
from tests.observe.programs.apps import NODES, App
from torchmend.commands.main import main
from torchmend.commands.why import why


@pytest.fixture
def app(tmp_path):
    return App(tmp_path)


def only_error(app):
    (error,) = app.check().errors
    return error


def test_enabled_plugins_are_found_in_every_listed_folder(app, tmp_path):
    app.pack("good", NODES)
    app.pack("off.disabled", "import gone")
    app.write(app.folder, {"custom_nodes/single.py": NODES, "custom_nodes/notes.txt": ""})
    app.write(tmp_path / "more", {"a/far/__init__.py": "import gone", "b/other.py": NODES})
    listing = "mine:\n  base_path: ../more\n  custom_nodes: |\n    a\n    b\nempty:\n"
    write(app.folder / "extra_model_paths.yaml", listing)
    loading = dict.fromkeys(["ComfyUI", "good", "other.py", "single.py"], "loads")
    assert list(app.statuses().items()) == [("far", "fails"), *loading.items()]
    write(app.folder / "extra_model_paths.yaml", "custom_nodes: [unclosed")
    assert "far" not in app.statuses()


@pytest.mark.parametrize(
    ("place", "found"),
    [("ComfyUI/.venv", True), ("python_embeded", True), ("elsewhere/deep/venv", False)],
)
def test_the_application_is_found_from_its_python(app, tmp_path, place, found):
    (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    shutil.move(app.env.prefix, tmp_path / place)
    python = tmp_path / place / app.env.python.relative_to(app.env.prefix)
    names = [program.name for program in torchmend.check(python).programs]
    assert names == ["ComfyUI"] * found


def test_the_folder_around_an_application_is_no_plugin_but_another_folder_is(app, tmp_path):
    app.write(tmp_path / "a/b/c/d/new", {"__init__.py": NODES})
    shutil.move(app.env.prefix, tmp_path / "python_embeded")
    assert [each.name for each in torchmend.check(program=tmp_path).programs] == ["ComfyUI"]
    tried = torchmend.check(tmp_path, program=tmp_path / "a/b/c/d/new").programs
    assert [each.name for each in tried] == ["ComfyUI", "new"]


def test_the_first_desktop_keeps_its_code_apart(app, tmp_path, monkeypatch):
    app.pack("pack", "import server, comfy.tools\nfrom comfy.tools import new" + NODES)
    base = tmp_path / "base"
    shutil.move(app.folder / "custom_nodes", base / "custom_nodes")
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "local"))

    def statuses():
        return [each.status for each in torchmend.check(app.env.python, program=base).programs]

    assert statuses() == ["unknown", "loads"]
    write(app.folder / "server.py", "")
    shutil.move(app.folder, tmp_path / "local/Programs/ComfyUI/resources/ComfyUI")
    assert statuses() == ["fails", "loads"]


@pytest.mark.parametrize(
    "line", ["from comfy.tools import new", "import comfy.ldm.wan", "import comfy_api.latest"]
)
def test_a_pack_that_is_newer_than_its_application(app, line):
    app.pack("pack", line + NODES)
    app.pack("fitting", "from comfy.tools import old" + NODES)
    assert app.really_loads() == {"pack": False, "fitting": True}
    error = only_error(app)
    assert (error.code, error.programs, error.fix.goals) == ("app-version-mismatch", ("pack",), ())


@pytest.mark.parametrize(
    ("init", "evidence"),
    [
        ("x = 1", "pack/__init__.py defines no NODE_CLASS_MAPPINGS"),
        ("from .gone import x" + NODES, "pack/__init__.py:1 imports pack.gone"),
        ('"""a\nb"""\n<<<<<<< HEAD' + NODES, "pack/__init__.py:3 is not valid Python"),
        ("from . import gone" + NODES, "pack/__init__.py:1 imports pack.gone"),
        (None, "pack has no __init__.py"),
    ],
)
def test_a_pack_whose_own_files_are_at_fault(app, init, evidence):
    app.pack("pack", init or "", other="")
    if init is None:
        (app.folder / "custom_nodes/pack/__init__.py").unlink()
    assert app.really_loads() == {"pack": False}
    error = only_error(app)
    assert (error.code, error.evidence[0][: len(evidence)]) == ("plugin-failed", evidence)


def test_all_that_a_new_pack_lacks_is_installed_under_the_names_that_it_lists(app):
    listed = (
        "Colour-Science>=0.4  # why\npy-cpuinfo\nunused\n-r more.txt\ngit+https://x.test/a/cstr"
    )
    app.pack("pack", "import colour\nimport cpuinfo\nimport cstr\nimport stranger" + NODES)
    (app.folder / "custom_nodes/pack/requirements.txt").write_text(listed, encoding="utf-16")
    fix = only_error(app).fix
    assert fix.install == ("colour-science>=0.4", "py-cpuinfo")
    assert ["x.test/a/cstr" in step for step in fix.steps] == [True, False]


@pytest.mark.parametrize(
    ("line", "wanted"), [("from lib import new", ("lib>=2",)), ("import lib", None)]
)
def test_an_unmet_pin_counts_only_if_something_fails(app, line, wanted):
    add(app.env, "lib", "", requires=())
    app.pack("pack", line + NODES)
    write(app.folder / "custom_nodes/pack/pyproject.toml", '[project]\ndependencies = ["lib>=2"]')
    assert [error.fix.install for error in app.check().errors] == [wanted] * bool(wanted)


def test_a_fault_deep_in_a_package_names_every_pack_that_it_stops(app):
    add(app.env, "plots", "import parsing", requires=("pyparsing>=3",))
    for name in ("a", "b"):
        app.pack(name, "import plots" + NODES)
    app.pack("c", NODES)
    assert app.really_loads() == {"a": False, "b": False, "c": True}
    error = only_error(app)
    assert (sorted(error.programs), error.fix.install) == (["a", "b"], ("pyparsing>=3",))


def test_a_pack_that_catches_the_loss_of_some_nodes_is_a_warning(app):
    init = "try:\n    from . import extra\nexcept ImportError:\n    pass" + NODES
    app.pack("pack", init, extra="import lib\nINPUT_TYPES = 1", requirements="lib")
    app.pack("quiet", init, extra="import lib  # a faster way, if it is there")
    found = [(each.severity, each.programs) for each in app.check().findings if each.programs]
    assert found == [("warning", ("pack",))]
    assert set(app.statuses().values()) == {"loads"}


def test_when_the_application_fails_no_pack_is_said_to_load(app):
    app.pack("pack", "import tools, av" + NODES)
    tools = "import av, os, sys\nsys.path.append(os.path.dirname(__file__))"
    app.write(app.folder, {"comfy/tools.py": tools, "requirements.txt": "av>=14"})
    assert app.really_loads() is None
    assert app.statuses() == {"ComfyUI": "fails", "pack": "unknown"}
    assert only_error(app).fix.install == ("av>=14",)


@pytest.mark.parametrize(("start", "status"), [("", "fails"), (NODES, "loads")])
def test_an_entry_point_runs_only_without_the_older_mappings(app, start, status):
    app.pack(
        "pack", start + "async def comfy_entrypoint():\n    from . import part", part="import lib"
    )
    assert app.statuses()["pack"] == status


@pytest.mark.parametrize(("name", "status"), [("BertModel", "fails"), ("BertTokenizer", "loads")])
def test_a_class_of_a_lazy_package_that_lists_no_names(app, name, status):
    lazy = "if TYPE_CHECKING:\n    from .bert import *\nelse:\n    sys.modules[__name__] = _Lazy()"
    files = {
        "models/__init__.py": lazy,
        "models/bert/__init__.py": "",
        "models/bert/modeling_bert.py": 'import lib\nclass BertModel: ...\n__all__ = ["BertModel"]',
        "models/bert/tokenization_bert.py": "import lib\n@requires()\nclass BertTokenizer: ...\n"
        '__all__ = ["BertTokenizer"]',
    }
    add(app.env, "models", files, requires=())
    app.pack("pack", f"from models import {name}" + NODES)
    assert app.statuses()["pack"] == status


def test_a_pack_that_exits_ends_the_application(app):
    app.pack(
        "pack", "import sys\ntry:\n    import lib\nexcept ImportError:\n    sys.exit(1)" + NODES
    )
    app.pack("other", NODES)
    assert app.really_loads() is None
    assert app.statuses() == {"ComfyUI": "fails", "pack": "fails", "other": "unknown"}


def test_a_folder_of_data_does_not_stand_for_the_package_of_its_name(tmp_path):
    env = environment(tmp_path / "env")
    write(tmp_path / "work/datasets/train.csv", "")
    write(tmp_path / "work/requirements.txt", "datasets")
    write(tmp_path / "work/train.py", "from datasets import load_dataset")
    (error,) = torchmend.check(env.python, program=tmp_path / "work/train.py", gpu="none").errors
    assert error.fix.install == ("datasets",)


@pytest.mark.parametrize(
    ("code", "severity"), [("", "warning"), ("def f():\n    import tool", "error")]
)
def test_a_broken_package_that_no_program_uses_is_a_warning(app, code, severity):
    add(app.env, "tool", "from torch import gone")
    app.pack("pack", code + NODES)
    assert [each.severity for each in app.check().findings if "tool" in each.packages] == [severity]


def test_the_command_lists_the_programs_and_a_report_replays_them(app, capsys):
    app.pack("pack", "import lib" + NODES, requirements="lib")
    assert main(["check", str(app.folder), "--python", str(app.env.python), "--json"]) == 1
    first, second = json.loads(capsys.readouterr().out)["programs"]
    assert (first["name"], first["kind"], first["status"]) == ("pack", "plugin", "fails")
    assert [finding["code"] for finding in first["findings"]] == ["dependency-missing"]
    assert (second["kind"], second["path"], second["findings"]) == (
        "application",
        str(app.folder),
        [],
    )
    shutil.move(app.env.prefix, app.folder / "venv")
    report = torchmend.report(app.folder)
    assert "FAILS    pack: pack/__init__.py:1 imports lib" in report
    assert [each.programs for each in torchmend.check(text=report).errors] == [("pack",)]


@pytest.mark.parametrize(
    ("code", "users"),
    [
        ("import lib", ["pack"]),
        ("def f():\n    import lib", ["pack"]),
        ("import via", ["pack"]),
        ("", []),
    ],
)
def test_why_never_calls_removable_what_a_program_uses(app, code, users):
    add(app.env, "lib", "", requires=())
    add(app.env, "via", "import lib", requires=())
    app.pack("pack", code + NODES)
    shutil.move(app.env.prefix, app.folder / "venv")
    usage = why("lib", app.folder)[1]
    assert (list(usage.programs), bool(usage.obstacles)) == (users, bool(users))


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("train.py", "import helper\nif __name__ == '__main__':\n    helper.go()", "fails"),
        ("train.py", "import helper, torch", "loads"),
        ("train.py", "try:\n    import gone\nexcept ImportError:\n    raise SystemExit", "fails"),
        (
            "train.py",
            "import sys\ntry:\n    import gone\nexcept ImportError:\n    sys.exit(1)",
            "fails",
        ),
        ("train.ipynb", ["%matplotlib inline\n", "from torch import gone"], "fails"),
        ("train.ipynb", ["!pip install gone\n", "import gone"], "unknown"),
        ("train.ipynb", "no JSON", "unknown"),
    ],
)
def test_a_script_or_a_notebook(tmp_path, name, text, status):
    env = environment(tmp_path / "env")
    if isinstance(text, list):
        text = json.dumps({"cells": [{"cell_type": "code", "source": text}]})
    write(tmp_path / "work" / name, text)
    write(tmp_path / "work/helper.py", "def go():\n    import gone")
    diagnosis = torchmend.check(env.python, program=tmp_path / "work" / name, gpu="none")
    assert [(each.name, each.kind, each.status) for each in diagnosis.programs] == [
        (name, "script", status)
    ]
    assert diagnosis.ok == (status != "fails")


@pytest.mark.parametrize(("name", "message"), [("gone.py", "no such file"), ("list.txt", "--from")])
def test_a_path_that_is_no_program_is_refused(tmp_path, name, message):
    write(tmp_path / "list.txt", "torch==2.6.0")
    with pytest.raises(torchmend.InputError, match=message):
        torchmend.check(program=tmp_path / name)


def test_a_web_ui_loads_each_script_with_its_extension_on_the_path(tmp_path):
    env, home = environment(tmp_path / "env"), tmp_path / "webui"
    files = {
        "webui.py": "from modules import script_loading",
        "modules/script_loading.py": "",
        "config.json": '{"disabled_extensions": ["off"]}',
        "extensions/good/scripts/a.py": "import own_library",
        "extensions/good/own_library.py": "",
        "extensions/bad/scripts/a.py": "import gone",
        "extensions/installing/scripts/a.py": "import gone",
        "extensions/installing/install.py": "",
        "extensions/off/scripts/a.py": "import gone",
    }
    for name, text in files.items():
        write(home / name, text)
    found = torchmend.check(env.python, program=home).programs
    statuses = {each.name: each.status for each in found if each.kind == "plugin"}
    assert statuses == {"bad": "fails", "installing": "unknown", "good": "loads"}


def test_blender_sees_the_users_addons_and_their_packages(tmp_path, monkeypatch):
    env = FakeEnv(tmp_path / "env", "windows")
    shutil.move(env.prefix, tmp_path / "Blender/4.5/python")
    write(tmp_path / "Blender/blender.exe", "MZ")
    monkeypatch.setenv("APPDATA", str(tmp_path / "roaming"))
    home = tmp_path / "roaming/Blender Foundation/Blender/4.5"
    files = {
        "scripts/addons/modules/lib/__init__.py": "",
        "scripts/addons/modules/lib-1.0.dist-info/METADATA": "Name: lib\nVersion: 1.0",
        "scripts/addons/good.py": "import bpy, gpu, lib",
        "scripts/addons/off.py": "import gone",
        "scripts/addons/late/__init__.py": "def execute():\n    from lib import x",
        "extensions/user_default/bad/__init__.py": "def register():\n    import gone",
        "config/userpref.blend": "BLENDER good\0 late\0 bl_ext.user_default.bad\0",
    }
    for name, text in files.items():
        write(home / name, text)
    diagnosis = torchmend.check(os.fspath(tmp_path / "Blender"))
    statuses = {each.name: each.status for each in diagnosis.programs if each.kind == "plugin"}
    assert statuses == {"bad": "fails", "late": "loads", "good.py": "loads"}
    named = [(each.severity, each.programs) for each in diagnosis.findings if each.programs]
    assert named == [("error", ("bad",)), ("warning", ("late",))]
