import pytest

from tests.index.server import serving


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHMEND_CACHE_DIR", str(tmp_path / "cache"))
    with serving(monkeypatch) as running:
        yield running
