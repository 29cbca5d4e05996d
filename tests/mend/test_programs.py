"""`verify`, `fix` and `install` on a tiny application of our own that logs as ComfyUI does."""

import json
import re
import subprocess

import pytest

import torchmend
from tests.builders import write
from tests.mend.shop import shop  # noqa: F401
from tests.mend.test_judging import moved, package
from torchmend.commands.main import main
from torchmend.observe.environment.locate import locate

MAIN = """
import importlib.util, os, sys, traceback
import folder_paths

def loads(path):
    spec = importlib.util.spec_from_file_location(path, os.path.join(path, "__init__.py"))
    try:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
    except Exception as error:
        traceback.print_exc()
        print(f"Cannot import {path} module for custom nodes: {error}", file=sys.stderr)
        return False
    return True

if __name__ == "__main__":
    assert "--quick-test-for-ci" in sys.argv
    home = os.path.dirname(__file__)
    open(os.path.join(home, "started"), "w").close()
    folder = os.path.join(home, "custom_nodes")
    paths = [os.path.join(folder, n) for n in os.listdir(folder) if not n.endswith(".disabled")]
    marks = {path: "" if loads(path) else " (IMPORT FAILED)" for path in paths}
    print("Import times for custom nodes:")
    for path, mark in marks.items():
        print(f"   0.0 seconds{mark}: {path}")
"""


@pytest.fixture
def app(shop, tmp_path):  # noqa: F811
    shop.home = tmp_path / "ComfyUI"
    write(shop.home / "main.py", MAIN)
    write(shop.home / "folder_paths.py")
    for version, names in {"1.0": "old", "1.1": "old = new", "2.0": "new"}.items():
        shop.sells("pixels", version, {"pixels/__init__.py": f"{names} = 1"})
    shop.has("pixels", "1.0", {"pixels/__init__.py": "old = 1"})
    node(shop, "Old", "from pixels import old")
    return shop


def node(app, name, source, requirements=None, folder=None):
    folder = folder or app.home / "custom_nodes" / name
    write(folder / "__init__.py", f"{source}\nNODE_CLASS_MAPPINGS = {{}}\n")
    if requirements:
        write(folder / "requirements.txt", requirements)
    return folder


def really_failing(app):
    command = [locate(app.prefix).executable, "-B", app.home / "main.py", "--quick-test-for-ci"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return set(re.findall(r"FAILED\): .*[\\/](.+)", log))


def statuses(report):
    return {program["name"]: program["status"] for program in report["programs"]}


def test_verify_starts_the_application_and_says_so(app, capsys):
    node(app, "Hidden", "exec('import nowhere')")
    assert main(["verify", str(app.home), "--python", str(app.prefix), "--json"]) == 1
    out, err = capsys.readouterr()
    report = json.loads(out)
    assert statuses(report) == {"Hidden": "fails", "ComfyUI": "loads", "Old": "loads"}
    assert report["programs"][0]["findings"][0]["code"] == "dependency-missing"
    assert "will start ComfyUI" in err


def test_check_and_the_public_functions_start_nothing_unless_asked(app):
    assert app.run("check", app.home)[0] == app.run("verify", app.home, "--no-start")[0] == 0
    assert torchmend.fix(app.prefix, program=app.home).ok
    assert torchmend.verify(app.prefix, program=app.home).programs[0].status == "unknown"
    assert not (app.home / "started").exists()
    assert torchmend.verify(app.prefix, program=app.home, start=True).programs[0].status == "loads"


def test_a_package_that_a_plugin_changes_during_the_start_is_reported(app):
    info = app.site / "sneaky-1.0.dist-info"
    node(app, "Installer", f"import os; os.mkdir({str(info)!r})")
    status, text = app.run("verify", app.home)
    assert (status, "sneaky (none) -> 1.0" in text) == (1, True)


def test_fix_installs_what_a_requirements_file_names_and_never_a_guess(app):
    node(app, "Listed", "import exifs", "exifs>=1")
    node(app, "Unlisted", "import strangers")
    app.sells("exifs", "1.0")
    app.sells("strangers", "1.0")
    report = app.change("fix", app.home, verify=True)
    assert (report["ok"], moved(report)) == (False, {"exifs": "1.0"})
    assert really_failing(app) == {"Unlisted"}
    assert statuses(report)["Listed"] == "loads"


@pytest.mark.parametrize("line", ["from pixels import new", "exec('from pixels import new')"])
def test_fix_takes_the_release_that_every_plugin_can_live_with(app, line):
    node(app, "New", line, "pixels")
    report = app.change("fix", app.home, verify=True)
    assert (report["ok"], moved(report), really_failing(app)) == (True, {"pixels": "1.1"}, set())


def test_a_failure_inside_a_package_that_only_the_start_shows_is_mended(app):
    app.has(*package("arrays", "1.5"))
    for add in (app.has, app.sells):
        add(
            "frames",
            "1.0",
            {
                "frames/__init__.py": "",
                "frames/io.py": "import arrays\nassert eval('arrays.release < (1, 5)')",
            },
        )
    for version in ("1.4", "1.5"):
        app.sells(*package("arrays", version))
    node(app, "Tables", "import arrays, frames.io")
    assert moved(app.change("fix", app.home, verify=True)) == {"arrays": "1.4"}


def test_where_two_plugins_cannot_share_a_release_one_is_disabled_on_request(app):
    app.server.pages.clear()
    app.sells("pixels", "1.0", {"pixels/__init__.py": "old = 1"})
    app.sells("pixels", "2.0", {"pixels/__init__.py": "new = 1"})
    node(app, "New", "from pixels import new")
    before = app.state()
    report = app.change("fix", app.home, verify=True)
    assert ("--disable Old" in report["problem"], app.state()) == (True, before)
    report = app.change("fix", app.home, "--disable", "Old", verify=True)
    assert (report["ok"], moved(report), really_failing(app)) == (True, {"pixels": "2.0"}, set())
    assert (app.home / "custom_nodes/Old.disabled/__init__.py").exists()
    assert app.run("undo", "--yes")[0] == 0
    assert (app.state(), really_failing(app)) == (before, {"New"})


def test_pruning_the_history_leaves_a_disabled_plugin_alone(app):
    assert app.change("fix", app.home, "--disable", "old")["status"] == "changed"
    assert app.run("history", "--prune", "--yes")[0] == 0
    assert (app.home / "custom_nodes/Old.disabled/__init__.py").exists()
    assert app.run("fix", app.home, "--disable", "Absent")[0] == 2


def test_a_preview_names_what_would_break_and_install_refuses_it(app, tmp_path, monkeypatch):
    monkeypatch.chdir(app.home)
    wanted = node(app, "New", "from pixels import new", "pixels>=2", tmp_path / "downloads/New")
    before = app.state()
    status, text = app.run("install", "--preview", wanted)
    assert (status, "FAILS Old" in text, "loads New" in text) == (1, True, True)
    assert "It would break: Old" in app.change("install", wanted)["problem"]
    assert app.state() == before
    assert not (app.home / "started").exists()
    assert app.change("install", wanted, "--allow-breaking")["ok"]
    assert really_failing(app) == {"Old"}


def test_a_harmless_preview_needs_no_yes_and_lists_what_it_overwrites(app, capsys):
    app.sells("pixels-gpu", "1.0", {"pixels/__init__.py": "old = 2"})
    before = app.state()
    main(["install", "--preview", "pixels-gpu", "--python", str(app.prefix), "--json"])
    report = json.loads(capsys.readouterr().out)
    assert (report["ok"], moved(report), app.state()) == (True, {"pixels-gpu": "1.0"}, before)
    (entry,) = report["overwritten"]
    assert (entry["path"].endswith("pixels/__init__.py"), entry["package"]) == (True, "pixels")


def test_only_a_scripts_imports_are_run(app, tmp_path):
    trained = tmp_path / "trained"
    script = write(
        tmp_path / "job/train.py", f"from pixels import new\nopen({str(trained)!r}, 'w')"
    )
    assert app.run("verify", script)[0] == 1
    report = app.change("fix", script, verify=True)
    assert (moved(report), statuses(report)) == ({"pixels": "1.1"}, {"train.py": "loads"})
    assert not trained.exists()
