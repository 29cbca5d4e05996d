"""A small real virtual environment without pip, and the loopback sources that supply it."""

import json
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.builders import install
from tests.index.server import serving, wheel
from tests.mend.transaction.patient import fingerprint
from torchmend.commands.main import main
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate

WINDOWS = sys.platform == "win32"
TRITON = "triton-windows" if WINDOWS else "triton"
# The tables must know this torch, and wheels of it and its Triton for the Python under test.
TORCH, VISION, GOOD_TRITON = "2.9.1", "0.24.1", "3.5.1"
CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR")


def torch_files(version=f"{TORCH}+cu128", source=""):
    label = version.partition("+cu")[2]
    cuda = f"{label[:2]}.{label[2:]}" if label else None
    facts = f"__version__ = {version!r}\ncuda = {cuda!r}\nhip = None\n"
    return {"torch/__init__.py": source, "torch/version.py": facts}


class Shop:
    def __init__(self, folder, server, capsys):
        self.server, self.prefix, self.stock = server, folder / "env", folder / "stock"
        self._capsys = capsys
        venv.create(self.prefix, symlinks=not WINDOWS)
        scheme = "nt" if WINDOWS else "posix_prefix"
        self.site = Path(sysconfig.get_path("purelib", scheme, {"base": str(self.prefix)}))

    def has(self, name, version, files=None, requires=()):
        files = {f"{name.replace('-', '_')}/__init__.py": ""} if files is None else files
        install(self.site, name, version, files, requires)

    def moves(self, name, version, *details, **named):
        """As another installer would, put this release in place of the one that is there."""
        for record in self.site.glob(f"{name.replace('-', '_')}-*.dist-info"):
            shutil.rmtree(record)
        self.has(name, version, *details, **named)

    def has_torch(self, source="", requires=()):
        self.has("torch", f"{TORCH}+cu128", torch_files(source=source), requires)

    def wheel(self, *details, **named):
        return wheel(self.stock, *details, **named)

    def sells(self, *details, index="simple", **named):
        path = self.wheel(*details, **named)
        self.server.publish(path, index)
        return path

    def run(self, command, *arguments):
        status = main([command, "--python", str(self.prefix), *map(str, arguments)])
        return status, " ".join("".join(self._capsys.readouterr()).split())

    def change(self, command, *arguments, verify=False):
        flags = ["--yes", "--json", *([] if verify else ["--no-verify"])]
        status = main([command, "--python", str(self.prefix), *flags, *map(str, arguments)])
        report = json.loads(self._capsys.readouterr().out)
        assert status == (not report["ok"])
        return report

    def versions(self):
        installed = open_site(locate(self.prefix)).installed
        return {name: found.version for name, found in installed.items()}

    def state(self):
        return fingerprint(self.prefix)


@pytest.fixture
def shop(tmp_path, monkeypatch, capsys):
    for variable in CACHES:
        monkeypatch.setenv(variable, str(tmp_path / variable))
    monkeypatch.setenv("TORCHMEND_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CC", sys.executable)  # any program will do, so that none need be installed
    with serving(monkeypatch) as server:
        yield Shop(tmp_path, server, capsys)
