"""The pairs of sweep.toml: their environments, and what really happens when they are imported."""

import functools
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from lab import builder, store, wheels, wine
from lab.environment import Environment
from lab.recipe import CHECKOUT, read_toml

# torch and NumPy are in every pair, so every probe begins with them.
_BASE_PROBE = "import torch\ntorch.zeros(1).numpy()\n"
_FIRST_TORCH_FOR_NUMPY_2 = Version("2.4.1")


@dataclass(frozen=True)
class Pair:
    platform: str
    torch: str
    text: str

    @property
    def name(self) -> str:
        words = f"{self.platform} {self.torch} {self.text.replace('!', 'forced')}"
        return re.sub(r"[ =]+", "-", words)

    @property
    def packages(self) -> list[str]:
        return [Requirement(word).name for word in self.text.replace("!", "").split()]

    @property
    def subject(self) -> str:
        return self.packages[0].partition("-")[0]

    @property
    def probe(self) -> str:
        subject = _table()["subjects"][self.subject]
        script = subject.get(f"{self.platform}_script")
        further = (CHECKOUT / "lab" / script).read_text(encoding="utf-8") if script else ""
        return _BASE_PROBE + subject["probe"] + further

    def environment(self) -> Environment:
        numpy = "numpy<2" if Version(self.torch) < _FIRST_TORCH_FOR_NUMPY_2 else "numpy"
        base = builder.custom(self.platform, [f"torch=={self.torch}", numpy, "setuptools"])
        needs = _table()["subjects"][self.subject].get("needs", [])
        resolved, _, forced = (part.split() for part in self.text.partition("!"))

        def build(folder: Path) -> None:
            _compile_torch(base)
            env = base.copy(folder)
            wheels.install(env, f"torch=={self.torch}", *needs, *resolved)
            if forced:
                wheels.install(env, "--no-deps", *forced)

        return replace(base, prefix=store.cached(f"sweep-{self.name}", self.text, build))

    def failure(self) -> str | None:
        """The last line of the real import's error, or None if the pair works. Cached."""

        def record(folder: Path) -> None:
            done = self.environment().run(["-c", self.probe], env=wine.REPORT_MISSING_IMPORTS)
            result = {"status": done.returncode, "stderr": done.stderr}
            store.replace_text(folder / "result.json", json.dumps(result))

        folder = store.cached(f"truth-{self.name}", self.probe, record)
        result = json.loads((folder / "result.json").read_text(encoding="utf-8"))
        if missing := wine.missing_imports(result["stderr"]):
            return "{} imports symbols that {} lacks".format(*missing[0])
        if result["status"] == 0:
            return None
        errors = re.findall(r"^[\w.]*(?:Error|Exception)\b.*", result["stderr"], re.MULTILINE)
        return errors[-1] if errors else f"exit status {result['status']}"


def all_pairs() -> list[Pair]:
    return [
        Pair(platform, torch, text)
        for platform, by_torch in _table()["pairs"].items()
        for torch, texts in by_torch.items()
        for text in texts
    ]


@functools.cache
def _table() -> dict:
    return read_toml(CHECKOUT / "lab" / "sweep.toml")


def _compile_torch(base: Environment) -> None:
    """Write torch's bytecode once; the pairs then share it, which halves their import time."""
    if not (base.site_packages / "torch/_dynamo/__pycache__").is_dir():
        base.run(["-c", "import torch._dynamo"])
