import pytest

from tests.observe.native.patients import Patient


@pytest.fixture
def env(tmp_path):
    """A Windows installation with a current C++ runtime in System32, and no package."""
    return Patient(tmp_path, "windows")
