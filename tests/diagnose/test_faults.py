"""The files, a log and a real run show one failure as one fault, with one culprit."""

import subprocess
import sys

import pytest

import torchmend
from tests.observe.imports.worlds import add, environment
from torchmend.model.finding import Goal
from torchmend.observe.text.faults import fault_of
from torchmend.observe.text.log import Log


def traceback_of(env, code):
    start = f"import sys; sys.path.insert(0, {str(env.site_packages)!r}); {code}"
    return subprocess.run(
        [sys.executable, "-S", "-c", start], capture_output=True, text=True
    ).stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("import absent", ("package", "absent", "", "absent")),
        ("import hub.gone", ("module", "hub.gone", "", "hub")),
        ("from hub import download", ("name", "hub", "download", "hub")),
        ("import hub; hub.download", ("attribute", "hub", "download", "hub")),
        ("import hub; hub.fetch(resume=True)", ("keyword", "fetch", "resume", None)),
    ],
)
def test_a_real_traceback_gives_its_fault(tmp_path, line, expected):
    env = environment(tmp_path)
    add(env, "hub", {"hub/__init__.py": "def fetch(): pass"})
    add(env, "trainer", {"trainer/__init__.py": line})
    fault = fault_of(Log(traceback_of(env, "import trainer")).tracebacks[-1], str)
    assert (fault.lack, fault.module, fault.name, fault.provider) == expected
    assert (fault.user, fault.user_kind) == ("trainer", "distribution")


def test_a_log_alone_leads_to_the_goal_that_the_files_would(tmp_path):
    source = {"on-import": "from timm import load", "later": "def run():\n from timm import load"}
    found = {}
    for when, text in source.items():
        env = environment(tmp_path / when)
        add(env, "timm", {"timm/__init__.py": ""}, "1.0")
        add(env, "trainer", {"trainer/__init__.py": text}, requires=("torch", "timm>=2"))
        log = traceback_of(env, "import trainer; trainer.run()")
        found[when] = torchmend.check(env.python), torchmend.explain(log, python=env.python)
    assert found["later"][0].ok
    for finding in (found["on-import"][0].errors[0], found["later"][1].errors[0]):
        fault = finding.faults[0]
        assert (fault.name, fault.user, fault.provider) == ("load", "trainer", "timm")
        assert finding.fix.goals == (Goal("install", "timm", ">=2"),)
