"""The models against the real loaders, on real wheels."""

import json
import os
import re

import pytest

import lab
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate
from torchmend.observe.native.package import Package
from torchmend.observe.native.survey import start_process, torch_faults

pytestmark = pytest.mark.lab


def environment(name):
    if tool := lab.missing_tool(lab.scenarios()[name].recipe.platform):
        pytest.skip(f"needs {tool}")
    return lab.environment(name)


def predicted(env, packages):
    """The files that the model loads for `import torch` and each of the packages."""
    site = open_site(locate(str(env.python)))
    bare = start_process(site)
    with_torch = bare.fork()
    assert list(torch_faults(with_torch, set())) == []
    picks = list(with_torch.loaded.values())
    for name in packages:
        package = Package(site.installed[name], bare, with_torch)
        assert package.problems == {}
        picks += package.process.loaded.values()
    return {os.path.realpath(pick.library.path) for pick in picks}


@pytest.mark.skipif(os.name == "nt", reason="reads Wine's trace")
@pytest.mark.parametrize(
    ("name", "packages"),
    [
        ("win-healthy", ["torchvision", "triton-windows"]),
        ("win-venv-triton-new", ["triton-windows"]),
    ],
)
def test_windows_picks_the_files_that_wine_does(name, packages):
    env = environment(name)
    modules = ", ".join(package.removesuffix("-windows") for package in packages)
    trace = env.run(["-c", f"import torch, {modules}"], env={"WINEDEBUG": "-all,+loaddll"}).stderr
    loaded = re.findall(r'Loaded L"(Z:.*?)" at \w+: native', trace)
    real = {
        os.path.realpath(lab.wine.host_path(path.replace("\\\\", "\\"))).lower() for path in loaded
    }
    ours = {path.lower() for path in predicted(env, packages) if not path.endswith(".exe")}
    # The standard library is not modelled, and this Python's has loaded its own zlib.dll first.
    assert {os.path.basename(path) for path in ours - real} <= {"zlib.dll"}
    assert {path for path in real if re.search("/(torch|torchvision|triton)/", path)} <= ours


@pytest.mark.parametrize("name", ["lin-healthy", "lin-comfyui"])
def test_linux_picks_the_files_that_are_really_mapped(name):
    env = environment(name)
    code = "import json, torch, torchvision; print(json.dumps(open('/proc/self/maps').read()))"
    maps = json.loads(env.run(["-c", code]).stdout)
    real = set(re.findall(r" (/\S+\.so\S*)$", maps, re.MULTILINE))
    ours = {path for path in predicted(env, ["torchvision"]) if ".so" in path}
    assert ours - real == set()
    assert {path for path in real if re.search("/(torch|torchvision|nvidia)/", path)} <= ours
