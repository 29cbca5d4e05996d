"""Triton's own C launcher and ours make the same driver calls with the same bytes."""

import json
import shutil
from pathlib import Path

import pytest

import lab
from tests.injected.launcher import stand_in
from torchmend.injected.launcher import bundle
from torchmend.injected.launcher.interfaces import INTERFACES, release_series

pytestmark = pytest.mark.lab

REPLAY = Path(__file__).with_name("replay.py")
RELEASES = {
    "linux": ["3.2.0", "3.3.1", "3.4.0", "3.5.1", "3.6.0", "3.7.1", "3.8.0", "3.9.0"],
    "windows": [
        "3.2.0.post21",
        "3.3.1.post21",
        "3.4.0.post21",
        "3.5.1.post24",
        "3.6.0.post26",
        "3.7.1.post27",
        "3.8.0.post29",
    ],
}


class Replayer:
    def __init__(self, env, folder):
        self.env, self.folder = env, folder
        compiler = stand_in.MINGW if env.is_windows else "gcc"
        if not shutil.which(compiler):
            pytest.skip(f"needs {compiler}")
        name = "nvcuda.dll" if env.is_windows else "libcuda.so.1"
        self.library = stand_in.build(compiler, folder / name)
        shutil.copy(self.library, folder / "libcuda.so")  # the name that Triton links against

    def run(self, name, signatures, **variables):
        variables["TRITON_CACHE_DIR"] = self.env.path(self.folder / name)
        return self.env.run([REPLAY, self.library, str(signatures)], variables)

    def stock(self, signatures):
        linking = {} if self.env.is_windows else {"TRITON_LIBCUDA_PATH": str(self.folder)}
        done = self.run("stock", signatures, **linking)
        if self.env.is_windows:  # built by TinyCC, Triton 3.7 misaligns tensor maps; ours must not
            done.stdout = done.stdout.replace("aligned=0", "aligned=1")
        return events(done)

    def ours(self, signatures):
        hook = bundle.child_environment(self.folder, {})["PYTHONPATH"]
        return events(self.run("ours", signatures, PYTHONPATH=self.env.path(hook), CC="absent"))


def events(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def require(platform):
    if missing := lab.missing_tool(platform):
        pytest.skip(f"needs {missing}")


def assert_same(replayer, signatures):
    stock, ours = replayer.stock(signatures), replayer.ours(signatures)
    assert ours.keys() == stock.keys()
    for name, expected in stock.items():
        assert ours[name] == expected, name
    # Two launchers that fail alike would prove nothing.
    random = [each for name, each in stock.items() if name.startswith("[")]
    assert [each["outcome"] for each in random] == [None] * 20 * signatures
    assert sum("cuLaunchKernel" in each["calls"][-1] for each in random) > 15 * signatures
    assert stock["real kernel, second launch"]["outcome"] == "scale"


def test_every_adapter_has_a_release_to_compare_with():
    assert [release_series(release) for release in RELEASES["linux"]] == list(INTERFACES)


@pytest.mark.parametrize(
    ("platform", "release"), [(name, each) for name in RELEASES for each in RELEASES[name]]
)
def test_calls_and_bytes_are_equal(platform, release, tmp_path):
    require(platform)
    triton = f"{'triton' if platform == 'linux' else 'triton-windows'}=={release}"
    assert_same(Replayer(lab.custom(platform, [triton, "setuptools"]), tmp_path), 30)


@pytest.mark.quick
def test_calls_and_bytes_are_equal_with_the_triton_of_torch_2_6(tmp_path):
    require("linux")
    assert_same(Replayer(lab.environment("lin-healthy"), tmp_path), 6)


def test_the_start_up_hook_serves_an_embedded_python_with_no_headers(tmp_path):
    require("windows")
    shared = lab.custom("windows", ["triton-windows==3.6.0.post26"], layout="embedded")
    replayer = Replayer(shared.copy(tmp_path / "python"), tmp_path)
    broken = replayer.run("before", 0)
    assert "Python.h" in broken.stdout + broken.stderr
    assert broken.returncode != 0

    for name, content in bundle.startup_files().items():
        (replayer.env.site_packages / name).parent.mkdir(exist_ok=True)
        (replayer.env.site_packages / name).write_bytes(content)
    launch = events(replayer.run("after", 0))["real kernel, second launch"]
    assert launch["calls"][-1].startswith("cuLaunchKernelEx bbbb00000002 extra=0 grid=8,1,1")
