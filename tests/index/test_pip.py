import pytest

from tests.index.server import wheel
from torchmend.index.http import FetchError
from torchmend.index.pip import Pip, fetch_wheel
from torchmend.index.pip_output import PipError
from torchmend.index.settings import load_settings
from torchmend.mend.install import target_snapshot
from torchmend.model.environment import Distribution

WINDOWS = target_snapshot("windows", "3.9")


def test_tags_markers_and_installed_packages_are_the_patients(server, tmp_path):
    requires = [
        "windows-only; sys_platform == 'win32' and python_version == '3.9'",
        "linux-only; platform_system == 'Linux'",
        "present>=1",
        "pytest",  # installed beside torchmend, not in the patient
    ]
    server.publish(wheel(tmp_path, "app", "1", requires=requires, tag="cp39-cp39-win_amd64"))
    server.publish(wheel(tmp_path, "app", "2", tag="cp312-cp312-win_amd64"))
    for name in ("windows-only", "linux-only", "present", "pytest"):
        server.publish(wheel(tmp_path, name, "2"))
    pip = Pip(WINDOWS, load_settings(), tmp_path / "work")
    found = pip.resolve(["app"], installed=[Distribution("present", "1")])
    chosen = {item.distribution.name: item.distribution.version for item in found}
    assert chosen == {"app": "1", "windows-only": "2", "pytest": "2"}
    assert all(pip.obtain(item).is_file() for item in found)
    assert len(server.asked_for("/files/app")) == 1


def test_a_private_index_with_separate_metadata(server, tmp_path, monkeypatch):
    path = wheel(tmp_path, "app", "1")
    server.publish(path, metadata=True)
    server.login = "ann:s3cret"
    monkeypatch.setenv("PIP_INDEX_URL", server.url.replace("//", "//ann:s3cret@") + "/simple")
    assert fetch_wheel("app", WINDOWS, tmp_path / "work").read_bytes() == path.read_bytes()


def test_failures_are_told_apart(server, tmp_path):
    server.publish(wheel(tmp_path, "app", "1"), sha256="0" * 64)
    with pytest.raises(FetchError, match="hash"):
        fetch_wheel("app", WINDOWS, tmp_path / "work")
    with pytest.raises(PipError, match="no wheel of absent>=1") as caught:
        fetch_wheel("absent>=1", WINDOWS, tmp_path / "work")
    assert caught.value.missing == "absent"


def test_an_index_that_does_not_answer_is_not_taken_for_an_empty_one(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(FetchError, match="cannot be reached"):
        fetch_wheel("app", WINDOWS, tmp_path / "work")
