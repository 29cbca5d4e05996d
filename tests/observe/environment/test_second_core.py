"""The helper process of a first run: it may be quick, slow or dead, and the answer is the same."""

import os
import subprocess
import sys
import time

import pytest

from tests.builders import write
from tests.observe.imports.worlds import add, environment, site_of
from torchmend.observe import second_core
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import locate
from torchmend.observe.second_core import SecondCore


@pytest.fixture
def env(tmp_path, monkeypatch):
    monkeypatch.setattr(second_core, "usable_cores", lambda: 2)
    monkeypatch.setattr(second_core, "_LARGE_RECORD_BYTES", 0)
    return environment(tmp_path)


def process_id(site):
    return os.getpid()


def never_ends(site):
    time.sleep(600)


def dies_in_the_helper(site):
    return os._exit(1) if sys.flags.no_site else os.getpid()


def prints_in_the_helper(site):
    if sys.flags.no_site:
        print("a start-up file that talks", flush=True)
    return os.getpid()


def test_the_helper_does_the_first_job(env):
    with SecondCore(site_of(env), process_id) as helper:
        helper.start()
        assert helper.result(process_id) != os.getpid()


def test_a_job_that_it_has_not_reached_is_done_here_and_it_is_ended(env, monkeypatch):
    children, start = [], subprocess.Popen.__enter__
    monkeypatch.setattr(subprocess.Popen, "__enter__", lambda c: children.append(c) or start(c))
    with SecondCore(site_of(env), never_ends, process_id) as helper:
        helper.start()
        assert helper.result(process_id) == os.getpid()
    assert [child.poll() is not None for child in children] == [True]


def test_a_callers_unguarded_script_runs_once(env, tmp_path):
    script = tmp_path / "caller.py"
    script.write_text(
        "import sys, torchmend\n"
        "from torchmend.observe import second_core\n"
        "second_core.usable_cores, second_core._LARGE_RECORD_BYTES = lambda: 2, 0\n"
        "print('.', end='', file=open(sys.argv[2], 'a'), flush=True)\n"
        "torchmend.check(python=sys.argv[1])\n"
    )
    subprocess.run([sys.executable, script, env.python, tmp_path / "runs"], check=True)
    assert (tmp_path / "runs").read_text() == "."


@pytest.mark.parametrize("job", [dies_in_the_helper, prints_in_the_helper])
def test_a_helper_that_goes_wrong_costs_only_time(env, job):
    with SecondCore(site_of(env), job) as helper:
        helper.start()
        assert helper.result(job) == os.getpid()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("usable_cores", lambda: 1),
        ("own_python", lambda: None),
        ("own_python", lambda: ["no-such-python"]),
        ("_LARGE_RECORD_BYTES", 10**9),
    ],
)
def test_without_a_helper_all_is_done_here(env, monkeypatch, name, value):
    monkeypatch.setattr(second_core, name, value)
    with SecondCore(site_of(env), process_id) as helper:
        helper.start()
        assert helper.result(process_id) == os.getpid()


def test_the_cache_follows_files_that_only_the_helper_read(env):
    add(env, "app", {"app/__init__.py": "from . import part", "app/part.py": "import torch"})
    for path in env.prefix.rglob("*"):
        os.utime(path, (1, 1))
    located = locate(str(env.python))
    assert collect(located).imports.failures == ()
    write(env.site_packages / "app/part.py", "from torch import gone")
    assert [failure.name for failure in collect(located).imports.failures] == ["gone"]


@pytest.mark.lab
def test_a_real_environment_gives_one_snapshot_on_one_core_and_two(tmp_path, monkeypatch):
    import lab

    located = locate(str(lab.environment("lin-triton-new").python))
    snapshots = []
    for cores in (1, 2):
        monkeypatch.setenv("TORCHMEND_CACHE_DIR", str(tmp_path / str(cores)))
        monkeypatch.setattr(second_core, "usable_cores", lambda cores=cores: cores)
        snapshots.append(collect(located))
    alone, helped = snapshots
    assert alone.imports.failures
    assert (alone.imports, alone.native) == (helped.imports, helped.native)
