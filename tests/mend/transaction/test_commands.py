"""`undo`, `history` and `cache`, and what pip and uv make of our work, on a venv that runs."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import packaging
import pytest

import torchmend
from tests.mend.transaction.patient import WINDOWS, fingerprint, make_wheel, write
from torchmend.commands.cache import cache_snapshot, clear_caches_if_changed
from torchmend.commands.main import main
from torchmend.mend.past.states import note
from torchmend.mend.repairs import plan_repair
from torchmend.mend.transaction.transaction import open_transaction
from torchmend.model.errors import TorchmendError
from torchmend.model.finding import Diagnosis

KERNEL = "triton/" + "A" * 52 + "/__grp__add.json"


class Venv:
    def __init__(self, folder, name="my env é"):
        self.folder, self.prefix = folder, folder / name
        venv.create(self.prefix, symlinks=not WINDOWS)
        self.scripts = self.prefix / ("Scripts" if WINDOWS else "bin")
        self.python = self.scripts / ("python.exe" if WINDOWS else "python")
        self.site = Path(self.snapshot().interpreter.site_packages)

    def snapshot(self):
        return cache_snapshot(self.prefix)

    def install(self, name, version, files=None, entry_points=None):
        with open_transaction(self.snapshot(), f"Install {name} {version}") as transaction:
            transaction.add_wheel(make_wheel(self.folder, name, version, files or {}, entry_points))
            transaction.commit()

    def tool(self, name, *words):
        pytest.importorskip(name)
        python = ["--python", self.python]
        if name == "pip":
            return run(sys.executable, "-m", "pip", *python, "--disable-pip-version-check", *words)
        return run(sys.executable, "-m", "uv", "pip", *words, *python, "--no-cache", "--offline")


def run(*words):
    return subprocess.run(words, capture_output=True, text=True, errors="replace", input="")


@pytest.fixture
def env(tmp_path):
    return Venv(tmp_path)


@pytest.fixture
def command(env, capsys):
    def command(*words):
        status = main([*words, "--python", str(env.prefix)])
        output = capsys.readouterr()
        return status, json.loads(output.out) if "--json" in words else output.out + output.err

    return command


def test_undo_needs_a_yes_and_clears_the_caches(env, command, caches):
    before = fingerprint(env.prefix)
    env.install("kern", "2.0", {"kern.py": ""})
    kernel = write(caches / KERNEL)
    status, output = command("undo")
    assert (status, "Add --yes" in output, "kern  2.0 added" in output) == (1, True, True)
    assert (env.site / "kern.py").exists()
    status, data = command("undo", "--yes", "--json")
    assert (status, data["schema"]) == (0, 1)
    assert data["undone"]["packages"] == [{"name": "kern", "old": None, "new": "2.0"}]
    assert fingerprint(env.prefix) == before
    assert not kernel.exists()
    assert command("undo") == (0, "There is nothing to undo.\n")


def test_undo_recovers_an_environment_that_does_not_start(env, command):
    env.install("kern", "2.0", {"kern.pth": "import os; os._exit(9)\n"})
    os.rename(env.prefix / ".torchmend/0001.jsonl", env.prefix / ".torchmend/pending.jsonl")
    assert run(env.python, "-c", "").returncode == 9
    assert "(interrupted)" in command("history")[1]
    assert command("undo", "--yes")[0] == 0
    assert run(env.python, "-c", "").returncode == 0


def test_history_lists_prunes_and_compares_with_the_last_good_state(env, command):
    assert "no change on record" in command("history")[1]
    env.install("kern", "1.0")
    note(env.snapshot(), Diagnosis())
    assert "No package changed" in command("history")[1]
    env.install("kern", "2.0")
    write(env.site / "by_pip-3.dist-info/METADATA", "Name: by-pip\nVersion: 3\n")
    assert "kern    1.0 -> 2.0" in command("history")[1]
    data = command("history", "--json")[1]
    assert [change["number"] for change in data["changes"]] == [2, 1]
    assert [package["name"] for package in data["since_last_good"]] == ["by-pip", "kern"]
    assert command("history", "--prune")[0] == 1
    assert command("history", "--keep", "1")[0] == 2
    assert command("history", "--prune", "--keep", "-1", "--yes")[0] == 2
    assert command("history", "--prune", "--keep", "1", "--yes") == (0, "Forgot 1 change.\n")


def test_cache_shows_and_clears(command, caches):
    kernel = write(caches / KERNEL, "12345")
    assert command("cache", "--json")[1]["caches"][0]["size"] == 5
    assert command("cache", "--clear")[0] == 1
    assert command("cache", "--clear", "--only", "cuda", "--yes")[0] == 0
    assert kernel.exists()
    assert "Cleared:" in command("cache", "--clear", "--yes")[1]
    assert not kernel.exists()


def test_caches_are_cleared_when_any_installer_changed_the_stack(env, command, caches):
    assert clear_caches_if_changed(env.prefix)
    kernel = write(caches / KERNEL)
    write(env.site / "requests-2.dist-info/METADATA", "Name: requests\nVersion: 2\n")
    assert not clear_caches_if_changed(env.prefix)
    assert kernel.exists()
    write(env.site / "triton-3.2.dist-info/METADATA", "Name: triton\nVersion: 3.2\n")
    assert command("cache", "--clear-if-changed", "--json")[1]["changed"]
    assert not kernel.exists()
    assert not clear_caches_if_changed(env.prefix)


def test_only_what_is_recognisably_cache_is_deleted(command, caches):
    key = "abcdefgh234567" * 3 + "abcdefghi"
    ninja = "cflags = -DTORCH_EXTENSION_NAME=fused"
    generated = {
        KERNEL: "",
        f"triton/{'0f' * 16}/cuda_utils.cp312-win_amd64.pyd": "",
        f"inductor/ab/c{key}.py": "",
        f"inductor/ab/__pycache__/c{key}.cpython-312.pyc": "",
        f"inductor/fxgraph/ab/f{key}/{key}": "",
        f"inductor/triton/0/{'A' * 52}/k.cubin": "",
        "extensions/py312_cu124/fused/build.ninja": ninja,
        "extensions/fused/build.ninja": ninja,
        "extensions/fused/main.o": "",
        "cuda/a/3/1b2c3d4e5f6a7b": "",
    }
    mine = {
        "triton/thesis.json": "",
        f"triton/{'1e' * 16}/photo.json": "",
        "inductor/ab/notes.py": "",
        "inductor/triton/kernel.py": "",
        "inductor/cache/model.safetensors": "",
        "extensions/game/build.ninja": "cflags = -O2",
        "extensions/game/main.cpp": "",
        "extensions/sources/build.ninja": ninja,
        "extensions/sources/my_kernel.cu": "",
        "cuda/a/3/holiday.jpg": "",
    }
    for path, text in (generated | mine).items():
        write(caches / path, text)
    assert "not recognisably cache" in command("cache", "--clear", "--yes")[1]
    left = {path.relative_to(caches).as_posix() for path in caches.rglob("*") if path.is_file()}
    assert left == mine.keys()


@pytest.mark.parametrize("tool", ["pip", "uv"])
def test_other_installers_see_a_normal_installation(env, tool):
    before = {path for path in env.prefix.rglob("*") if path.is_file()}
    files = {
        "kern/__init__.py": "def main(): import sys; print(sys.prefix[-8:-2])",
        "kern-2.0.data/data/share/kern.txt": "",
        "kern-2.0.data/headers/kern.h": "",
        "kern-2.0.data/scripts/plain.py": "#!python\nprint(1)\n",
        "kern-2.0.data/platlib/kern/native.py": "",
    }
    env.install("kern", "2.0", files, "[console_scripts]\nkern = kern:main\n")
    assert run(env.scripts / ("kern.exe" if WINDOWS else "kern")).stdout == "my env\n"
    assert (env.scripts / "plain.py").read_bytes().startswith(b"#!" + str(env.python).encode())
    assert (env.prefix / "share/kern.txt").exists()
    assert env.tool(tool, "freeze").stdout.split() == ["kern==2.0"]
    assert env.tool(tool, "uninstall", "kern", *(["-y"] if tool == "pip" else [])).returncode == 0
    shutil.rmtree(env.prefix / ".torchmend")
    left = {path for path in env.prefix.rglob("*") if path.is_file() and path.name != ".lock"}
    assert left == before


def test_pip_and_uv_obey_the_constraints_and_they_follow_the_stack(env, monkeypatch):
    for variable in ("PIP_CONSTRAINT", "UV_CONSTRAINT", "PIP_CONFIG_FILE"):
        monkeypatch.delenv(variable, raising=False)
    env.install("torch", "2.6.0+cu124")
    config = write(env.prefix / ("pip.ini" if WINDOWS else "pip.conf"), "[install]\r\nquiet = 1")
    repair = plan_repair(env.snapshot(), "constraints")
    with open_transaction(env.snapshot(), repair.summary) as transaction:
        repair.stage(transaction)
        transaction.commit()
    assert config.read_bytes().endswith(b"/torchmend-constraints.txt\r\nquiet = 1")
    make_wheel(env.folder, "torch", "2.9.0", {})
    upgrade = ("install", "--no-index", "--find-links", env.folder, "torch>2.8")
    assert "ResolutionImpossible" in env.tool("pip", *upgrade).stderr
    address = repair.notes[1].partition("UV_CONSTRAINT=")[2]
    monkeypatch.setenv("UV_CONSTRAINT", address)
    assert "torch==2.6.0+cu124" in env.tool("uv", *upgrade).stderr
    env.install("torch", "2.7.0")
    assert (env.prefix / "torchmend-constraints.txt").read_text().endswith("\ntorch==2.7.0\n")


def test_uv_is_given_the_constraints_by_python_and_by_activation(tmp_path, monkeypatch):
    monkeypatch.delenv("UV_CONSTRAINT", raising=False)
    # Wine's cmd misreads the %% with which a batch file writes the %20 of an address.
    env = Venv(tmp_path, "env" if WINDOWS else "my env é")
    with open_transaction(env.snapshot(), "Hold") as transaction:
        plan_repair(env.snapshot(), "constraints").stage(transaction)
        transaction.commit()
    address = (env.prefix / "torchmend-constraints.txt").as_uri()
    assert (
        run(env.python, "-c", "import os; print(os.environ['UV_CONSTRAINT'])").stdout.strip()
        == address
    )
    if WINDOWS:
        show = "echo [%UV_CONSTRAINT%]"
        lines = ["@echo off", 'call "%~dp0activate.bat"', show, 'call "%~dp0deactivate.bat"', show]
        shown = run("cmd", "/c", "call", write(env.scripts / "show.bat", "\r\n".join(lines)))
    else:
        show = 'echo "[$UV_CONSTRAINT]"'
        shown = run("sh", "-c", f'. "$0"; {show}; deactivate; {show}', env.scripts / "activate")
    assert shown.stdout.split()[-2:] == [f"[{address}]", "[]"]


def test_a_users_own_constraint_setting_stays(env):
    config = env.prefix / ("pip.ini" if WINDOWS else "pip.conf")
    write(config, "[global]\nconstraint = mine.txt\n")
    repair = plan_repair(env.snapshot(), "constraints")
    with open_transaction(env.snapshot(), repair.summary) as transaction:
        repair.stage(transaction)
        assert config.name not in transaction.commit().files
    assert "already has a constraint setting" in repair.notes[0]


def test_torchmend_survives_replacing_a_library_that_it_runs_on(env):
    shutil.copytree(Path(packaging.__file__).parent, env.site / "packaging")
    files = [path.relative_to(env.site).as_posix() for path in env.site.rglob("*.py")]
    write(env.site / "packaging-1.dist-info/RECORD", "".join(f"{file},,\n" for file in files))
    wheel = make_wheel(env.folder, "packaging", "2", {"packaging/__init__.py": ""})
    folders = [str(Path(torchmend.__file__).parents[1]), sysconfig.get_path("purelib")]
    code = f"""
import sys
sys.path += {folders!a}
from torchmend.commands.cache import cache_snapshot
from torchmend.mend.transaction.transaction import open_transaction
with open_transaction(cache_snapshot(sys.prefix), "Test") as transaction:
    transaction.add_wheel({str(wheel)!a})
    transaction.commit()
import packaging.metadata
assert packaging.metadata.__file__.startswith(sys.prefix)
"""
    assert run(env.python, "-c", code).stderr == ""
    assert not (env.site / "packaging/metadata.py").exists()


@pytest.mark.skipif(not WINDOWS, reason="only Windows holds on to loaded files")
def test_a_loaded_library_stops_the_change_before_it_starts(env, command):
    library = Path(sys.base_prefix, "DLLs", "select.pyd").read_bytes()
    env.install("kern", "1.0", {"kern/native.dll": library})
    before = fingerprint(env.prefix)
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(flush=True); sys.stdin.read()"
    words = [env.python, "-c", code, env.site / "kern/native.dll"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        with pytest.raises(TorchmendError, match=r"(?s)in use.*native\.dll"):
            env.install("kern", "2.0")
        assert "in use" in command("undo", "--yes")[1]
    assert fingerprint(env.prefix) == before
    assert command("undo", "--yes")[0] == 0
