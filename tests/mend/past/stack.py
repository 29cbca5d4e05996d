import subprocess

import pytest

from tests.mend.shop import shop  # noqa: F401
from torchmend.observe.environment.locate import locate

HARMLESS = ("aa", "bb", "cc", "dd", "ee")


def release(name, version):
    return name, version, {f"{name}/__init__.py": f"release = {int(version)}\n"}


def runs(env, code):
    done = subprocess.run([locate(env.prefix).executable, "-B", "-c", code], capture_output=True)
    return done.returncode == 0


def moved(report):
    return {each["name"]: each["new"] for each in report["packages"]}


@pytest.fixture
def stack(shop, tmp_path, monkeypatch):  # noqa: F811
    """All in release 1 of 4. Only a run shows that `frames` needs an `arrays` below 3."""
    monkeypatch.setenv("TORCHMEND_DATA_DIR", str(tmp_path / "data"))
    for name in ("arrays", *HARMLESS):
        shop.has(*release(name, "1"))
        for version in "1234":
            shop.server.publish(shop.wheel(*release(name, version)), metadata=True)
    source = "import arrays\nif eval('arrays.release > 2'):\n    raise ValueError('size changed')\n"
    frames = "frames", "1", {"frames/__init__.py": source}, ["arrays"]
    shop.has(*frames)
    shop.server.publish(shop.wheel(*frames), metadata=True)
    return shop
