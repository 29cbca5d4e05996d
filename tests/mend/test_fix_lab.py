"""`fix` on real environments: the real failure, the mend, and the way back."""

import json
import os
import re

import pytest

import lab
from lab.doctor import windows_python
from tests.index.server import Server, running

pytestmark = pytest.mark.lab

BROKEN = [s for s in lab.scenarios().values() if s.error and s.severity == "error"]
LEFT_TO_THE_USER = {"lin-shadow", "lin-system-cuda"}
QUICK = {("lin-nvjitlink-old", "other")}


def cases():
    for scenario in BROKEN:
        if scenario.name in LEFT_TO_THE_USER:
            continue
        for host in ("other", "own") if scenario.recipe.platform == "windows" else ("other",):
            marks = [pytest.mark.quick] * ((scenario.name, host) in QUICK)
            yield pytest.param(scenario.name, host, marks=marks, id=f"{scenario.name}-{host}")


@pytest.fixture(autouse=True)
def only_the_index(monkeypatch):
    """Every other source is out of reach, as it is for many users."""
    with running(Server()) as server:
        for source in ("TORCH_INDEX", "GITHUB_API", "GITHUB_MIRROR", "MIRROR", "NUGET_URL"):
            monkeypatch.setenv(f"TORCHMEND_{source}", server.url)
        yield


@pytest.fixture
def copy_of(tmp_path):
    def make(name):
        if tool := lab.missing_tool(lab.scenarios()[name].recipe.platform):
            pytest.skip(f"needs {tool}")
        return lab.fresh(name, tmp_path / "patient")

    return make


def run(env, *arguments, on="other"):
    done = env.torchmend([*arguments, "--json"], on=on)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def identities(root):
    """Enough to show that a file is the very same, without reading gigabytes."""
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = (name for name in folders if name not in ("__pycache__", ".torchmend"))
        found[folder] = None
        for name in names:
            status = os.lstat(os.path.join(folder, name))
            found[folder, name] = status.st_ino, status.st_size, status.st_mtime_ns, status.st_mode
    return found


@pytest.mark.parametrize(("name", "host"), list(cases()))
def test_fix_mends_and_undo_restores(copy_of, monkeypatch, name, host):
    env, twin = copy_of(name), lab.environment(name)
    assert re.search(env.scenario.error, (failure := env.probe()).stdout + failure.stderr)
    if name == "win-no-headers":
        # In place of NuGet, the headers come from a full Python on PATH.
        monkeypatch.setenv("WINEPATH", env.path(windows_python().parent))
    before, twin_before = identities(env.prefix), identities(twin.prefix)

    status, report = run(env, "fix", "--yes", on=host)
    assert (status, report["status"], report["verified"]) == (0, "changed", True), report
    assert (probe := env.probe()).returncode == 0, probe.stderr
    assert run(env, "fix", "--yes", on=host)[1]["status"] == "unchanged"
    assert identities(twin.prefix) == twin_before

    assert run(env, "undo", "--yes", on=host)[0] == 0
    assert identities(env.prefix) == before


@pytest.mark.parametrize("name", ["lin-healthy", "win-healthy", *sorted(LEFT_TO_THE_USER)])
def test_fix_touches_nothing_where_there_is_nothing_for_it_to_do(copy_of, name):
    env = copy_of(name)
    before = identities(env.prefix)
    status, report = run(env, "fix", "--yes")
    assert (status, report["status"]) == (name in LEFT_TO_THE_USER, "unchanged")
    assert all(finding["fix"]["steps"] for finding in report["remaining"])
    assert identities(env.prefix) == before
    assert not (env.prefix / ".torchmend").exists()
