"""Real ComfyUI with real node packs: a clone with a venv on Linux, the portable layout on Windows.

Its own trial start says which packs load.
"""

import functools
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lab import builder, clones, store, tools
from lab.environment import Environment, inherited_variables
from lab.recipe import CHECKOUT, Recipe, read_toml

_IMPORT_TIME = re.compile(r"^ *[\d.]+ seconds( \(IMPORT FAILED\))?: .*[\\/](.+?)\s*$", re.M)
_SUMMARY = "Import times for custom nodes:"
_TIMEOUT_S = 900
# Packs run pip and download as they load. With numba's compiler on, pymatting takes minutes.
_OFFLINE = {
    "PIP_NO_INDEX": "1",
    "UV_OFFLINE": "1",
    "HF_HUB_OFFLINE": "1",
    "YOLO_OFFLINE": "true",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "NUMBA_DISABLE_JIT": "1",
}
_LEAVE_THE_NETWORK = """\
import ctypes, os, sys
if sys.prefix == {prefix!r}:
    new_network, new_user = 0x40000000, 0x10000000
    ctypes.CDLL(None).unshare(new_network | (new_user if os.geteuid() else 0))
"""


@dataclass(frozen=True)
class Start:
    loads: dict[str, bool]  # by the program's name; only "ComfyUI" if that itself fails
    log: str
    seconds: float

    @property
    def failed(self) -> list[str]:
        return sorted(name for name, loads in self.loads.items() if not loads)


@dataclass(frozen=True)
class ComfyUI:
    root: Path  # holds everything
    env: Environment

    @property
    def folder(self) -> Path:
        return self.root / "ComfyUI"

    @property
    def nodes(self) -> Path:
        return self.folder / "custom_nodes"

    def copy(self, destination: str | Path) -> "ComfyUI":
        """A private copy made of hard links: replace its files, never edit them in place."""
        root = Path(destination).resolve()
        store.link_tree(self.root, root)
        prefix = root / self.env.prefix.relative_to(self.root)
        return ComfyUI(root, replace(self.env, prefix=prefix))

    def restore(self, original: "ComfyUI") -> None:
        """Make a copy like its original again, at a small part of the cost of a new copy."""
        for folder in (self.env.site_packages, self.nodes, self.folder):
            source = original.root / folder.relative_to(self.root)
            for name in {*os.listdir(folder), *os.listdir(source)}:
                ours, theirs = folder / name, source / name
                if ours not in (self.nodes, self.env.prefix) and not _is_same(ours, theirs):
                    shutil.rmtree(ours) if ours.is_dir() else ours.unlink(missing_ok=True)
                    if theirs.exists():
                        (store.link_tree if theirs.is_dir() else store.link)(theirs, ours)

    def add_pack(self, repository: str, commit: str) -> None:
        folder = self.nodes / repository.partition("/")[2]
        _copy_files(repository, commit, folder)
        for name, source in table()["inside"].get(repository, {}).items():
            _copy_files(*source, folder / name)

    def move_to(self, repository: str, commit: str) -> None:
        """As `git checkout` would: ComfyUI itself, or a pack."""
        if repository not in table()["application"]:
            shutil.rmtree(self.nodes / repository.partition("/")[2])
            self.add_pack(repository, commit)
            return
        for path in self.folder.iterdir():
            if path not in (self.nodes, self.env.prefix):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        source, ignore = (
            clones.files_of(repository, commit),
            shutil.ignore_patterns(self.nodes.name),
        )
        shutil.copytree(source, self.folder, ignore=ignore, dirs_exist_ok=True)

    def start(self, *options: str, variables: Mapping[str, str] | None = None) -> Start:
        """`main.py --cpu --quick-test-for-ci`, cut off from the network."""
        arguments = ["-s", self.folder / "main.py", "--cpu", "--quick-test-for-ci", *options]
        began = time.monotonic()
        done = subprocess.run(
            [*_without_network(), *self.env.command([self.env.python, *arguments])],
            env={**inherited_variables(), **self.env.variables(), **_OFFLINE, **(variables or {})},
            cwd=self.folder,
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_S,
        )
        summary = done.stdout.partition(_SUMMARY)[2]
        packs = {name: not failed for failed, name in _IMPORT_TIME.findall(summary)}
        loads = {"ComfyUI": done.returncode == 0, **packs}
        return Start(loads, done.stdout, time.monotonic() - began)

    def fix(self) -> subprocess.CompletedProcess[str]:
        """`fix --yes`. On Linux it reaches the index, while the packs that it starts do not."""
        with tempfile.TemporaryDirectory() as folder:
            hook = _LEAVE_THE_NETWORK.format(prefix=str(self.env.prefix))
            Path(folder, "sitecustomize.py").write_text(hook, encoding="utf-8")
            variables = {n: v for n, v in _OFFLINE.items() if not n.startswith(("PIP", "UV"))}
            variables["TORCHMEND_DATA_DIR"] = self.env.path(Path(folder, "data"))
            variables |= {} if self.env.is_windows else {"PYTHONPATH": folder}
            return self.env.torchmend(["fix", "--yes"], variables, timeout=4 * _TIMEOUT_S)


@functools.cache
def table() -> dict[str, Any]:
    return read_toml(CHECKOUT / "lab" / "comfyui.toml")


def comfyui(platform: str = "linux", packs: str = "packs") -> ComfyUI:
    """Shared: change only a `copy`. `packs` names a section of comfyui.toml."""
    repositories: Mapping[str, str] = table()[packs]
    wanted = dict.fromkeys(_requirements({**table()["application"], **repositories}))
    recipe = Recipe(
        platform,
        layout="embedded" if platform == "windows" else "plain",
        packages=[f"--exclude-newer={table()['date']}", *table()["packages"], *wanted],
    )
    name = f"comfyui-{platform}-{packs}"
    root = store.root() / name
    prefix = root / ("python_embeded" if platform == "windows" else "ComfyUI/venv")
    app = ComfyUI(root, Environment(prefix, recipe))
    fingerprint = recipe.fingerprint + "".join(repositories.values())
    store.cached(name, fingerprint, lambda _: _build(app, repositories))
    return app


def _build(app: ComfyUI, packs: Mapping[str, str]) -> None:
    _copy_files(*next(iter(table()["application"].items())), app.folder)
    for repository, commit in packs.items():
        app.add_pack(repository, commit)
    builder.build(app.env)
    for search_path in app.env.prefix.glob("python3*._pth"):
        store.replace_text(search_path, "../ComfyUI\n" + search_path.read_text(encoding="utf-8"))
    app.start()  # writes the bytecode, and the settings that packs make on their first start


def _is_same(ours: Path, theirs: Path) -> bool:
    """An install, a checkout or a drawn deletion shows within two levels of a package's folder."""

    def files(path: Path, depth: int) -> object:
        if not path.is_dir():
            return path.exists() and path.stat().st_ino
        with os.scandir(path) as entries:
            return {
                each.name: depth and files(Path(each), depth - 1) if each.is_dir() else each.inode()
                for each in entries
                if each.name != "__pycache__"
            }

    return files(ours, 1) == files(theirs, 1)


def _copy_files(repository: str, commit: str, folder: Path) -> None:
    """Real copies, because packs rewrite their own files."""
    shutil.copytree(clones.files_of(repository, commit), folder, symlinks=True, dirs_exist_ok=True)


def _requirements(repositories: Mapping[str, str]) -> Iterator[str]:
    for repository, commit in repositories.items():
        file = clones.files_of(repository, commit) / "requirements.txt"
        for line in file.read_text(encoding="utf-8").splitlines() if file.is_file() else ():
            name = re.match(r"[\w.-]*", line)[0].lower().replace("_", "-")
            if name and name not in table()["left_out"] and not line.startswith(("git+", "-")):
                yield line.partition("#")[0].strip()


def _without_network() -> list[str]:
    if tools.ON_WINDOWS:
        raise store.LabError("the lab starts ComfyUI only where it can cut off the network")
    return [tools.require("unshare"), "-n" if os.geteuid() == 0 else "-rn"]
