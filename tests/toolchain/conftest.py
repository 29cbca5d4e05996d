import pytest

from tests.toolchain.machines import Computer


@pytest.fixture
def windows(tmp_path, monkeypatch):
    # The registry of a real Windows must not show through.
    monkeypatch.setattr("torchmend.system.registry.machine_value", lambda key, name: None)
    monkeypatch.setattr("torchmend.system.registry.long_paths_enabled", lambda: True)
    return Computer(tmp_path, "windows")


@pytest.fixture
def linux(tmp_path, monkeypatch):
    monkeypatch.setattr("torchmend.observe.compilers.cuda._LINUX_TOOLKITS", ())
    return Computer(tmp_path, "linux")
