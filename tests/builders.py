"""Snapshots and small environments for tests."""

import base64
import hashlib
from dataclasses import replace
from pathlib import Path

from torchmend.diagnose.engine import diagnose
from torchmend.model.environment import Distribution, Interpreter
from torchmend.model.machine import Machine
from torchmend.model.snapshot import Snapshot
from torchmend.observe.environment.machine import with_stated_facts
from torchmend.observe.environment.torch_build import build_from_version


def snapshot(*packages, platform="windows", python="3.12.2", gpu=None, driver=None, **fields):
    """A pasted environment. A package is "name==version" or a Distribution."""
    distributions = tuple(
        Distribution(*package.split("==")) if isinstance(package, str) else package
        for package in packages
    )
    torch = next((found for found in distributions if found.name == "torch"), None)
    machine = with_stated_facts(fields.pop("machine", Machine()), gpu, driver)
    built = Snapshot(
        origin="text",
        platform=platform,
        interpreter=Interpreter(version=python),
        distributions=distributions,
        torch=torch and build_from_version(torch.version),
        machine=machine,
    )
    return replace(built, **fields)


def verdicts(examined):
    """The (code, severity) of each error and warning, in order."""
    findings = diagnose(examined).findings
    return [(found.code, found.severity) for found in findings if found.severity != "note"]


def first_finding(examined):
    return diagnose(examined).findings[0]


def write(path, content=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def install(site_packages, name, version, files=(), requires=(), tag="py3-none-any", summary=""):
    """Write a distribution as pip would have left it."""
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    fields = [f"Name: {name}", f"Version: {version}", f"Summary: {summary}"]
    fields += [f"Requires-Dist: {line}" for line in requires]
    contents = dict(files) | {
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *fields, ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nTag: {tag}\n",
        f"{info}/INSTALLER": "pip\n",
    }
    record = []
    for relative, content in contents.items():
        data = write(site_packages / relative, content).read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record.append(f"{relative},sha256={digest},{len(data)}\n")
    write(site_packages / info / "RECORD", "".join(record) + f"{info}/RECORD,,\n")
    return site_packages / info


class FakeEnv:
    """The files of a Python 3.12 installation. It does not run."""

    def __init__(self, root, platform="linux"):
        self.prefix = Path(root) / "env"
        if platform == "windows":
            self.python = write(self.prefix / "python.exe", b"MZ")
            write(self.prefix / "python312.dll", b"MZ")
            write(self.prefix / "libs" / "python312.lib")
            stdlib, include = self.prefix / "Lib", self.prefix / "include"
        else:
            self.python = write(self.prefix / "bin" / "python3.12", b"\x7fELF")
            stdlib, include = self.prefix / "lib/python3.12", self.prefix / "include/python3.12"
        write(stdlib / "os.py")
        write(include / "Python.h")
        write(include / "patchlevel.h", '#define PY_VERSION "3.12.2"\n')
        self.site_packages = stdlib / "site-packages"
        self.site_packages.mkdir()

    def add(self, name, version, files=(), requires=(), **details):
        return install(self.site_packages, name, version, files, requires, **details)

    def add_torch(self, version="2.6.0+cu124", cuda="12.4", files=(), requires=()):
        source = f"__version__ = {version!r}\ncuda: Optional[str] = {cuda!r}\nhip = None\n"
        own = {"torch/__init__.py": "", "torch/version.py": source}
        return self.add("torch", version, own | dict(files), requires)
