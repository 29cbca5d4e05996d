"""How often `explain` gives the right releases for a name: python -m benchmarks.names PYTHON

PYTHON has torch. Pairs of releases are installed beside it and looked into as they run, so the
history has no part in choosing the names. Each name that only one of a pair has is then used with
the other, and the real traceback is explained. Misspellings of real names are tried likewise.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

from tools.refresh.remote import default_index, releases
from torchmend import explain

# The modules to look into, with those that they load; the quick ones first.
PACKAGES = {
    "huggingface-hub": "huggingface_hub huggingface_hub.hf_api",
    "numpy": "numpy",
    "pillow": "PIL PIL.Image PIL.ImageDraw PIL.ImageFont PIL.ImageOps",
    "setuptools": "setuptools",
    "pydantic": "pydantic pydantic.main",
    "httpx": "httpx",
    "gguf": "gguf",
    "tokenizers": "tokenizers",
    "scipy": "scipy scipy.signal scipy.integrate scipy.linalg",
    "scikit-image": "skimage skimage.morphology skimage.measure",
    "triton": "triton",
    "datasets": "datasets",
    "albumentations": "albumentations",
    "accelerate": "accelerate",
    "diffusers": "diffusers diffusers.loaders diffusers.pipelines.pipeline_utils",
    "transformers": "transformers transformers.trainer transformers.cache_utils",
    "peft": "peft",
    "kornia": "kornia",
    "torchmetrics": "torchmetrics",
}
# Large, so always the lab's two.
FIXED = {"torch": ("2.6.0", "2.8.0"), "torchvision": ("0.21.0", "0.23.0")}
MODULES = PACKAGES | {"torch": "torch torch.nn.attention", "torchvision": "torchvision"}
SINCE = "2023-07"  # older ones do not run beside a current Python and torch
NAMES_A_RELEASE, TYPOS_A_PACKAGE = 15, 5
CHILD = Path(__file__).with_name("names_child.py")


def install(python: str, package: str, version: str, date: str, folder: Path) -> bool:
    """With the dependencies of its day."""
    command = [find_uv_bin(), "pip", "install", "-q", "--python", python, "--target", str(folder)]
    command += ["--only-binary", ":all:", f"{package}=={version}"]
    if package not in FIXED:
        without_torch = folder.with_suffix(".txt")
        without_torch.write_text("torch; sys_platform == 'none'\n")
        command += ["--override", str(without_torch), "--exclude-newer", date]
    return not subprocess.run(command, capture_output=True).returncode


def run(python: str, folder: Path, job: dict) -> object:
    environment = os.environ | {"PYTHONPATH": str(folder), "HF_HUB_OFFLINE": "1"}
    script = shutil.copy(CHILD, folder.parents[2] / "program.py")
    done = subprocess.run(
        [python, script], input=json.dumps(job), capture_output=True, text=True, env=environment
    )
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def working_releases(python: str, package: str, seed: int, home: Path) -> dict[str, tuple]:
    """Two that install and import: the folder of each, and the statements that it can run."""
    dates = {str(v): w[0].uploaded for v, w in releases(default_index(), package, "0").items()}
    recent = [version for version, date in dates.items() if date >= SINCE]
    found = {}
    for version in FIXED.get(package) or random.Random(f"{seed}{package}").sample(recent, 6):
        folder = home / version / "lib" / "site-packages"
        folder.mkdir(parents=True)
        if install(python, package, version, dates[version], folder) and (
            uses := run(python, folder, {"modules": MODULES[package].split()})
        ):
            found[version] = folder, uses
        if len(found) == 2:
            break
    return found


def misspelt(statement: str, name: str, chance: random.Random) -> str:
    at = chance.randrange(1, len(name) - 1)
    swapped = name[:at] + name[at + 1] + name[at] + name[at + 2 :]
    slips = (name[:at] + name[at + 1 :], name[:at] + name[at] + name[at:], swapped)
    before, _, after = statement.rpartition(name)
    return before + chance.choice([slip for slip in slips if slip != name]) + after


def some(uses: dict[str, list[str]], count: int, chance: random.Random) -> list[str]:
    """The kinds take turns, or plain names would crowd the others out."""
    kinds: dict[str, list[str]] = {}
    for statement in chance.sample(sorted(uses), len(uses)):
        kinds.setdefault(uses[statement][0], []).append(statement)
    turns = sorted((turn, chance.random(), s) for k in kinds.values() for turn, s in enumerate(k))
    return [statement for _, _, statement in turns[:count]]


def cases(python: str, package: str, seed: int) -> Iterator[dict]:
    chance = random.Random(f"{seed}{package}")
    with tempfile.TemporaryDirectory() as home:
        pair = working_releases(python, package, seed, Path(home))
        for failing, working in zip(pair, reversed(pair), strict=True):
            (folder, own), other = pair[failing], pair[working][1]
            lacking = {statement: use for statement, use in other.items() if statement not in own}
            tried = some(lacking, 3 * NAMES_A_RELEASE, chance)
            long = {s: use for s, use in own.items() if len(use[1]) > 4 and failing < working}
            typos = [misspelt(s, own[s][1], chance) for s in some(long, TYPOS_A_PACKAGE, chance)]
            logs = run(python, folder, {"statements": tried + typos}) or {}
            base = {"package": package, "failing": failing, "working": working}
            for statement in [s for s in tried if s in logs][:NAMES_A_RELEASE]:
                yield base | {"kind": lacking[statement][0], "log": logs[statement]}
            yield from (base | {"kind": "typo", "log": logs[s]} for s in typos if s in logs)


def is_right(case: dict) -> bool:
    findings = explain(case["log"]).findings
    if case["kind"] == "typo":
        return not findings or findings[0].code == "not-environment"
    wanted = map(Requirement, findings[0].fix.install if findings and findings[0].fix else ())
    ranges = [each.specifier for each in wanted if each.name == case["package"]]
    return any(case["working"] in each and case["failing"] not in each for each in ranges)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the tracebacks, to score again")
    arguments = parser.parse_args()
    right, total = Counter(), Counter()
    for package in MODULES:
        kept = arguments.keep and arguments.keep / f"{package}-{arguments.seed}.json"
        if kept and kept.exists():
            found = json.loads(kept.read_text())
        else:
            found = list(cases(arguments.python, package, arguments.seed))
        if kept:
            kept.write_text(json.dumps(found))
        for case in found:
            total[case["kind"]] += 1
            if is_right(case):
                right[case["kind"]] += 1
            else:
                last = case["log"].strip().splitlines()[-1][:150]
                print(f"MISS {package} {case['failing']} ({case['working']} works): {last}")
    for kind in sorted(total):
        print(f"{kind}: {right[kind]} of {total[kind]}")


if __name__ == "__main__":
    main()
