"""Real wheels and real interpreters; Windows ones run under Wine."""

import sys
from pathlib import Path

import pytest

import lab
from tests.mend.transaction.patient import fingerprint
from torchmend.knowledge.tables import tomllib

pytestmark = pytest.mark.lab
CHECKOUT = Path(__file__).parents[3]
SUBJECTS = ("faults", "transaction", "undo", "commands", "repairs", "other_installers")
UNDER_WINE = [
    *(f"tests/mend/transaction/test_{subject}.py" for subject in SUBJECTS),
    "tests/system/test_processes.py",
]
needs_windows = pytest.mark.skipif(
    bool(lab.missing_tool("windows")), reason="needs Windows or Wine"
)


@needs_windows
@pytest.mark.skipif(sys.platform == "win32", reason="they run here already")
@pytest.mark.parametrize("path", UNDER_WINE)
def test_the_other_tests_pass_under_wine(tmp_path, path):
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    env = lab.custom("windows", ["pytest", "hypothesis<6.140", *project["dependencies"]])
    words = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "t"]
    variables = {
        "PYTHONPATH": env.path(CHECKOUT / "src"),
        "PYTHONPYCACHEPREFIX": env.path(tmp_path),
    }
    done = env.run([*words, path], variables, cwd=CHECKOUT)
    assert done.returncode == 0, done.stdout


@needs_windows
@pytest.mark.parametrize("on", ["other", "own"])
@pytest.mark.parametrize("name", ["win-vc-runtime-old", "win-no-headers"])
def test_a_repair_mends_and_undoes(tmp_path, name, on):
    env = lab.fresh(name, tmp_path / "env")
    # The lab has no NuGet; the headers come from another Python on PATH.
    variables = {"WINEPATH": env.path(lab.custom("windows").prefix)}
    ignored = ["__pycache__", ".torchmend"]
    before = fingerprint(env.prefix, ignored)
    assert env.scenario.error in env.probe().stderr
    fixed = env.torchmend(["fix", "--yes"], variables, on=on)
    assert fixed.returncode == 0, fixed.stdout + fixed.stderr
    assert env.probe().returncode == 0
    undone = env.torchmend(["undo", "--yes"], on=on)
    assert undone.returncode == 0, undone.stderr
    assert fingerprint(env.prefix, ignored) == before
