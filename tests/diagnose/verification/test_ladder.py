"""The ladder's own mechanics, in real child processes."""

import json
import os

import pytest

from tests.builders import FakeEnv, install, write
from tests.toolchain.machines import real_venv
from torchmend.commands.main import main
from torchmend.commands.verify import verify
from torchmend.model.errors import InputError
from torchmend.system.host import host_platform


@pytest.fixture
def venv(tmp_path):
    return real_venv(tmp_path / "venv")


def statuses(verification):
    return {step.name: step.status for step in verification.steps}


@pytest.mark.parametrize(
    ("code", "status", "detail"),
    [
        ('print(\'{"status": "failed"} 测试\'); __version__ = "1.2"', "passed", "1.2"),
        ("import threading; threading.Thread(target=threading.Event().wait).start()", "passed", ""),
        ("raise ValueError('测试')", "failed", "ValueError: 测试"),
        ("raise SystemExit(0)", "failed", "SystemExit"),
        ("import os; os._exit(0)", "failed", "ended early"),
        ("import faulthandler; faulthandler._sigsegv()", "failed", "Python "),
        ("input()", "failed", "EOFError"),
    ],
)
def test_whatever_an_import_does_is_a_result(venv, code, status, detail):
    write(venv[1] / "mine.py", code)
    step = verify(venv[0], imports=["mine"]).steps[-1]
    assert (step.name, step.status) == ("import:mine", status)
    assert detail in step.detail
    assert not (venv[1] / "__pycache__").exists()


def test_a_hang_is_a_result(venv):
    write(venv[1] / "mine.py", "import time; time.sleep(30)")
    (step,) = verify(venv[0], imports=["mine"], timeout=1).failed
    assert step.detail == "it did not finish in 1 seconds"


def test_a_failure_is_explained_and_what_builds_on_it_is_skipped(venv, capsys):
    message = "libcudnn.so.9: cannot open shared object file: No such file or directory"
    install(venv[1], "torch", "2.6.0", {"torch/__init__.py": f"raise ImportError({message!r})"})
    assert main(["verify", "--python", str(venv[0]), "--json"]) == 1
    answer = json.loads(capsys.readouterr().out)
    assert [step["status"] for step in answer["steps"][:2]] == ["failed", "skipped"]
    assert "passed" not in {step["status"] for step in answer["steps"]}
    assert answer["findings"][0]["code"] == "cuda-library-missing"


def test_an_unknown_failure_shows_its_output(venv, capsys):
    write(venv[1] / "mine.py", "raise RuntimeError('quite new')")
    assert main(["verify", "--python", str(venv[0]), "--import", "mine"]) == 1
    assert 'The cause is not known. "import mine" ended with' in capsys.readouterr().out


def test_an_empty_environment_does_not_pass(venv):
    assert [step.name for step in verify(venv[0]).failed] == ["torch"]


def test_a_module_in_the_current_folder_is_found(venv, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "app/mine.py").parent)
    assert verify(venv[0], imports="mine").ok
    assert os.listdir() == ["mine.py"]


@pytest.mark.parametrize(
    "options",
    [{"imports": ["os; print(1)"]}, {"timeout": 0}, {"timeout": float("nan")}, {"gpu": "abacus"}],
)
def test_bad_input(venv, options):
    with pytest.raises(InputError):
        verify(venv[0], **options)


def test_another_systems_environment_is_refused(tmp_path):
    other = "linux" if host_platform() == "windows" else "windows"
    with pytest.raises(InputError, match="another system"):
        verify(FakeEnv(tmp_path, other).python)


def test_steps_share_a_process_and_each_failure_is_its_own(venv, tmp_path):
    starts = tmp_path / "starts"
    install(venv[1], "base", "1", {"base.py": f"open({str(starts)!r}, 'a').write('.')"})
    for name in ("first", "last"):
        install(venv[1], name, "1", {f"{name}.py": "import base"})
    assert not verify(venv[0], imports="json").failed
    assert starts.read_text() == "."
    install(venv[1], "crash", "1", {"crash.py": "import faulthandler; faulthandler._sigsegv()"})
    install(venv[1], "hang", "1", {"hang.py": "import time; time.sleep(60)"})
    install(venv[1], "jealous", "1", {"jealous.py": "import sys; assert 'base' not in sys.modules"})
    found = statuses(verify(venv[0], imports="json", timeout=3))
    assert {name for name in found if found[name] == "failed"} == {"package:crash", "package:hang"}
    assert found["package:jealous"] == found["package:last"] == "passed"


def test_a_half_imported_package_makes_no_later_step_pass(venv):
    files = {"half/__init__.py": "import half.part\nraise ValueError", "half/part.py": ""}
    install(venv[1], "half", "1", files)
    assert statuses(verify(venv[0], imports="half.part"))["import:half.part"] == "failed"


def test_a_lazy_feature_is_imported_and_one_that_the_release_lacks_is_passed_over(venv):
    lazy = "__all__ = ['SFTTrainer']\ndef __getattr__(name):\n    import trl.trainer"
    install(venv[1], "trl", "1", {"trl/__init__.py": lazy, "trl/trainer.py": "import gone"})
    found = {name: status for name, status in statuses(verify(venv[0])).items() if "trl" in name}
    assert found == {"package:trl": "passed", "feature:trl:SFTTrainer": "failed"}
