"""Real ComfyUI with real node packs, and an add-on in Blender's user folders."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

import lab
from lab import comfyui, mutations, store, wheels

pytestmark = pytest.mark.lab


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(dir=store.root()) as scratch:
        yield Path(scratch)


def check(env, /, **how):
    return json.loads(env.torchmend(["check", "--json"], **how).stdout)


def failing(report):
    return sorted(each["name"] for each in report["programs"] if each["status"] != "loads")


@pytest.mark.parametrize("platform", ["linux", "windows"])
def test_check_agrees_with_comfyuis_own_start(platform, folder):
    if missing := lab.missing_tool(platform):
        pytest.skip(f"needs {missing}")
    app = comfyui.comfyui(platform).copy(folder)
    healthy = check(app.env)
    assert (len(healthy["programs"]), failing(healthy)) == (32, [])
    assert [each["title"] for each in healthy["findings"] if each["severity"] == "error"] == []
    wheels.uninstall(app.env, "piexif", "gguf", "contourpy")
    broken, really = check(app.env), app.start()
    assert {"ComfyUI-GGUF", "ComfyUI-Impact-Pack"} <= set(really.failed)
    assert failing(broken) == really.failed
    errors = [each for each in broken["findings"] if each["severity"] == "error"]
    wheels.install(app.env, "--no-deps", *(name for e in errors for name in e["fix"]["install"]))
    assert failing(check(app.env)) == []


@pytest.mark.parametrize(("runtime", "status"), [("14.29.30139", "fails"), (None, "loads")])
def test_an_addon_that_meets_blenders_old_runtime_is_named(folder, runtime, status):
    if missing := lab.missing_tool("windows"):
        pytest.skip(f"needs {missing}")
    packages = ["torch==2.6.0", "diffusers==0.35.1", "transformers==4.51.3", "sageattention==1.0.6"]
    relabel = {"do": "relabel", "package": "sageattention", "version": "2.1.1"}
    shared = lab.custom("windows", [*packages, "triton-windows==3.4.0.post21"], mutations=[relabel])
    env = shared.copy(folder / "Blender/4.5/python")
    # diffusers takes further names from a real SageAttention 2, which PyPI does not have.
    init = env.site_packages / "sageattention/__init__.py"
    store.replace_text(init, init.read_text() + "\ndef __getattr__(name):\n    return sageattn\n")
    if runtime:
        mutations.vc_runtime(env, runtime)
    line = "from diffusers import FluxPipeline"
    really = env.run(["-c", line if runtime else "import sageattention"])
    assert ("DLL load failed while importing libtriton" in really.stderr) == bool(runtime)
    assert (really.returncode == 0) == (status == "loads"), really.stderr[-2000:]

    # Now as Blender has it: the runtime is the program's, and the packages are the user's.
    store.link(env.python, folder / "Blender/blender.exe")
    (folder / "Blender/blender.crt").mkdir()
    for dll in [*env.prefix.glob("msvcp140*.dll"), *env.prefix.glob("vcruntime140*.dll")]:
        dll.rename(folder / "Blender/blender.crt" / dll.name)
    addons = folder / "roaming/Blender Foundation/Blender/4.5/scripts/addons"
    store.replace_text(addons / "painter/__init__.py", f"import bpy\n{line}\n")
    shutil.move(env.site_packages, addons / "modules")
    report = check(env, on="host", env={"APPDATA": str(folder / "roaming")})
    (addon,) = (each for each in report["programs"] if each["kind"] == "plugin")
    assert (addon["name"], addon["status"]) == ("painter", status)
    assert [each["code"] for each in addon["findings"]] == ["vc-runtime-old"] * bool(runtime)
    assert report["environment"]["torch"].startswith("2.6.0")
