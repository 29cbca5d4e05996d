"""A small environment to operate on, wheels to put in it, and a way to compare it byte for byte."""

import hashlib
import os
import stat
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

from torchmend.mend.transaction.history import undo_last
from torchmend.mend.transaction.journal import Store
from torchmend.mend.transaction.transaction import open_transaction
from torchmend.mend.transaction.wheels import record_hash
from torchmend.model.environment import Distribution, Interpreter
from torchmend.model.snapshot import Snapshot
from torchmend.system.disk import is_real_folder, long_path
from torchmend.system.host import host_platform

WINDOWS = sys.platform == "win32"


def record(files, info):
    rows = (
        f"{name},sha256={record_hash(hashlib.sha256(data).digest())},{len(data)}\n"
        for name, data in files.items()
    )
    return ("".join(rows) + f"{info}/RECORD,,\n").encode()


def contents(name, version, files, entry_points=None):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    files = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **({f"{info}/entry_points.txt": entry_points} if entry_points else {}),
    }
    files = {path: data.encode() if isinstance(data, str) else data for path, data in files.items()}
    return {**files, f"{info}/RECORD": record(files, info)}


def make_wheel(folder, name, version, files, entry_points=None, tampered=None):
    path = Path(folder, f"{name.replace('-', '_')}-{version}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for member, data in (
            contents(name, version, files, entry_points) | (tampered or {})
        ).items():
            archive.writestr(member, data)
    return path


def write(path, data="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def fingerprint(root, skip=()):
    """The mode and the bytes of everything, empty folders and links included."""
    found = {}

    def visit(path, name):
        mode = stat.S_IMODE(os.lstat(path).st_mode)
        if is_real_folder(path):
            found[name] = mode, None
            for child in os.listdir(path):
                if not child.startswith(tuple(skip)):
                    visit(os.path.join(path, child), f"{name}/{child}")
        elif os.path.islink(path):
            found[name] = mode, os.readlink(path)
        else:
            found[name] = mode, hashlib.sha256(Path(path).read_bytes()).hexdigest()

    visit(long_path(str(root)), "")
    return found


class Patient:
    """`root` holds the environment and its base Python. Neither can start."""

    def __init__(self, root):
        self.root = Path(root)
        self.prefix, self.base = self.root / "env", self.root / "base"
        self.site = self.prefix / ("Lib" if WINDOWS else "lib/python3.12") / "site-packages"
        self.scripts = self.prefix / ("Scripts" if WINDOWS else "bin")
        self.store = Store(str(self.prefix))
        self.snapshot = Snapshot(
            platform=host_platform(),
            interpreter=Interpreter(
                executable=str(self.scripts / "python"),
                version="3.12.4",
                architecture="x86_64",
                prefix=str(self.prefix),
                base_prefix=str(self.base),
                base_executable=str(self.base / "python.exe"),
                site_packages=str(self.site),
            ),
        )

    def create(self):
        self.site.mkdir(parents=True)
        write(self.scripts / "python")
        write(self.base / "python.exe")
        return self

    def described(self, platform=None, **interpreter):
        return replace(
            self.snapshot,
            platform=platform or self.snapshot.platform,
            interpreter=replace(self.snapshot.interpreter, **interpreter),
        )

    def preinstall(self, name, version, files):
        """Install as another installer would."""
        for path, data in contents(name, version, files).items():
            write(Path(os.path.normpath(self.site / path)), data)
        info = self.site / f"{name.replace('-', '_')}-{version}.dist-info"
        return Distribution(name, version, str(info), str(self.site))

    def change(self, *wheels, remove=(), summary="Test"):
        with open_transaction(self.snapshot, summary) as transaction:
            for distribution in remove:
                transaction.remove(distribution)
            for wheel in wheels:
                transaction.add_wheel(wheel)
            return transaction.commit()

    def undo(self):
        return undo_last(self.store)

    def state(self):
        """Without torchmend's own folders."""
        return fingerprint(self.root, skip=[".torchmend"])

    def everything(self):
        return fingerprint(self.root)

    def packages(self):
        return sorted(os.listdir(self.site))
