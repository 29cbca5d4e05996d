import signal

import pytest
from hypothesis import settings

_CACHE_VARIABLES = (
    "TORCHMEND_CACHE_DIR",
    "TORCHMEND_DATA_DIR",
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
    "CUDA_CACHE_PATH",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--lab",
        choices=("none", "quick", "all"),
        default="none",
        help="which of the tests on real environments to run (they download wheels)",
    )


def pytest_configure(config):
    # A run in the background starts with Ctrl+C ignored, and some tests press it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    level = config.getoption("--lab")

    def wanted(item):
        if not item.get_closest_marker("lab") or level == "all":
            return True
        return level == "quick" and item.get_closest_marker("quick") is not None

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)
    # They share downloads and one Wine server, so one worker runs them in turn.
    for item in (item for item in items if item.get_closest_marker("lab")):
        item.add_marker(pytest.mark.xdist_group("lab"))


@pytest.fixture(autouse=True)
def _private_caches(tmp_path_factory, monkeypatch):
    """`fix` and `undo` clear the compile caches, which must not be the developer's."""
    for variable in _CACHE_VARIABLES:
        monkeypatch.setenv(variable, str(tmp_path_factory.getbasetemp() / variable.lower()))
