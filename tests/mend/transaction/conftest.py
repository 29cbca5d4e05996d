import pytest

from tests.mend.transaction.patient import WINDOWS, Patient


@pytest.fixture
def patient(tmp_path):
    return Patient(tmp_path / "patient").create()


@pytest.fixture(autouse=True)
def caches(tmp_path, monkeypatch):
    """Keeps the tests away from the developer's own compile caches."""
    variables = {
        "triton": "TRITON_CACHE_DIR",
        "inductor": "TORCHINDUCTOR_CACHE_DIR",
        "extensions": "TORCH_EXTENSIONS_DIR",
        "cuda": "CUDA_CACHE_PATH",
    }
    for name, variable in variables.items():
        monkeypatch.setenv(variable, str(tmp_path / "caches" / name))
    return tmp_path / "caches"


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    """Only a power cut could tell, and thousands of syncs take minutes on a busy disk."""
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


@pytest.fixture(autouse=True)
def _copy_as_wine_can(monkeypatch):
    """Wine 8 ends the process at CopyFile2, which `venv` and `copytree` use where it exists."""
    if WINDOWS:
        monkeypatch.delattr("_winapi.CopyFile2", raising=False)
