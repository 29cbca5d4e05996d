import io

import pytest

from tests.builders import write
from tests.mend.shop import shop  # noqa: F401
from tests.mend.test_programs import app, node, really_failing  # noqa: F401
from torchmend.commands import changing, menu

LOG = "Traceback (most recent call last):\nModuleNotFoundError: No module named 'triton'\n"
FREEZE = "".join(f"package{number}==1.0\n" for number in range(15)) + "torch==2.6.0\nsympy==1.13\n"


@pytest.fixture
def choose(app, monkeypatch):  # noqa: F811
    def typing(*lines):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        return app.run("menu")[1]

    monkeypatch.setattr(changing, "can_ask", lambda: True)
    monkeypatch.setattr(changing, "confirm", lambda question: True)
    # Its environment lies in the application's folder, as a clone's does.
    app.prefix = app.prefix.rename(app.home / "venv")
    app.site = next(app.prefix.rglob("site-packages"))
    return typing


def test_it_lists_the_nodes_and_mends_them(app, choose):  # noqa: F811
    node(app, "New", "from pixels import new", "pixels")
    assert "FAILS New" in choose(1)
    assert really_failing(app) == set()


def test_it_mends_a_warning_that_was_shown_with_a_fix(app, choose):  # noqa: F811
    folder = node(
        app, "Parts", "try:\n    from . import extra\nexcept ImportError:\n    pass", "exifs"
    )
    write(folder / "extra.py", "import exifs\nNODE_CLASS_MAPPINGS = {}")
    app.sells("exifs", "1.0")
    assert "nothing to mend" not in choose(1)
    assert "exifs" in app.versions()


def test_it_checks_a_node_before_installing_it(app, choose, tmp_path):  # noqa: F811
    folder = node(app, "New", "from pixels import new", "pixels>=2", tmp_path / "my downloads/New")
    number = choose().partition(" Check a node before")[0][-1]
    assert "FAILS Old" in choose(number, f'"{folder}"')


def test_a_sageattention_that_does_not_work_is_not_advised(app, choose):  # noqa: F811
    app.has("sageattention", "2.2.0", {"sageattention/__init__.py": "raise OSError"})
    assert "--use-sage-attention" not in choose()


@pytest.mark.parametrize("log", ["logs/comfyui.log", "roaming/ComfyUI/logs/comfyui.log"])
def test_it_finds_the_logs_of_the_desktops(app, choose, tmp_path, monkeypatch, log):  # noqa: F811
    monkeypatch.setenv("APPDATA", str(tmp_path / "roaming"))
    if "roaming" in log:
        (app.home / "folder_paths.py").unlink()  # the first Desktop keeps the code elsewhere
    write(tmp_path / log, LOG)
    assert "triton-missing" in choose(3)


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("error.txt", FREEZE + LOG, "explain"),
        ("packages.txt", FREEZE, "check --from"),
        ("requirements.txt", "pixels>=2", "install --preview -r"),
        ("pixels-2.0-py3-none-any.whl", "", "install --preview"),
        ("train.py", "import pixels", "check"),
    ],
)
def test_a_dropped_file_is_recognised(app, tmp_path, monkeypatch, name, text, command):  # noqa: F811
    path, given = write(tmp_path / name, text), []
    monkeypatch.setattr(menu, "main", lambda words: given.extend(words) or 0)
    app.run("menu", path)
    assert " ".join(given[: given.index(str(path))]) == command
