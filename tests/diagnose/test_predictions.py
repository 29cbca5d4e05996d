"""Failures that need more than one analysis, each beside the real import and a healthy twin."""

import json
import os
import shutil

import pytest

import torchmend
from tests.builders import write
from tests.observe.imports.worlds import add, environment, failures, real_error

NUMBERS = "tuple(map(int, lib.__version__.split('.')[:2]))"


@pytest.fixture
def env(tmp_path):
    return environment(tmp_path)


def errors(env):
    return torchmend.check(env.python, gpu="none").errors


@pytest.mark.parametrize(
    ("check", "wanted"),
    [
        (f"if {NUMBERS} > (2, 2):\n    raise ImportError", "<2.3"),
        (f"if {NUMBERS} < (3, 0):\n    raise ImportError", ">=3.0"),
        ("if int(lib.__version__.split('.')[0]) >= 2:\n    raise RuntimeError", "<2"),
        (f"FITS = {NUMBERS} <= (2, 3)\nif not FITS:\n    raise ImportError", "<2.4"),
        ("if lib.__version__ != '2.3.0':\n    raise SystemError", "==2.3.0"),
        (f"assert {NUMBERS} >= (2, 5)", ">=2.5"),
        (
            f"def version_check():\n    if {NUMBERS} != (1, 9):\n        raise ImportError\n"
            "if lib:\n    version_check()",
            "==1.9.*",
        ),
        (f"if {NUMBERS} > (2, 4):\n    raise ImportError", None),
        (f"if {NUMBERS} > (2, 2):\n    print('untested')", None),
    ],
)
def test_a_packages_own_refusal_gives_the_range_that_it_wants(env, check, wanted):
    add(env, "lib", "__version__ = '2.4.1'", "2.4.1", requires=())
    add(env, "app", f"import lib\n{check}")
    assert bool(real_error(env, "import app")) == bool(wanted)
    expected = [("version", "lib", wanted)] if wanted else []
    assert [(each.lack, each.provider, each.name) for each in failures(env)] == expected


@pytest.mark.parametrize(("version", "fails"), [("2.4.0", True), ("2.2.6", False)])
def test_a_package_outside_the_stack_is_followed_once_its_requirement_is_unmet(env, version, fails):
    add(env, "numpy", f"__version__ = '{version}'", version, requires=())
    refusal = "import numpy as lib\n" + f"if {NUMBERS} > (2, 2):\n    raise ImportError"
    add(env, "numba", refusal, requires=("numpy<2.3",))
    add(env, "audio", "import numba", requires=("numba",))
    add(env, "app", "import audio")
    assert bool(real_error(env, "import app")) == fails
    found = [(error.fix.install, {each.module for each in error.broken}) for error in errors(env)]
    assert found == ([(("numpy<2.3",), {"app", "numba"})] if fails else [])


@pytest.mark.parametrize(
    ("version", "name", "fails"),
    [("1.26.4", "float", True), ("1.23.5", "float", False), ("2.2.6", "bool", False)],
)
def test_a_name_that_numpy_removed(env, version, name, fails):
    hook = f"def __getattr__(name):\n    return vars(__builtins__)[name]\nOLD = ['{name}']"
    add(env, "numpy", hook, version, requires=())
    add(env, "app", f"import numpy as np\nKIND = np.{name}")
    assert [error.fix.install for error in errors(env)] == [("numpy<1.24",)] * fails


@pytest.mark.skipif(os.name == "nt", reason="links need privileges")
def test_a_dead_link_is_a_missing_file(env, tmp_path):
    add(env, "app", "import torch")
    file, target = env.site_packages / "torch/version.py", tmp_path / "cache.py"
    file.rename(target)
    file.symlink_to(target)
    assert errors(env) == ()
    target.unlink()
    assert [(error.code, error.packages) for error in errors(env)] == [
        ("broken-install", ("torch",))
    ]


@pytest.mark.parametrize(
    "line", ["import torch.utils.data", "import torch\nBASE = torch.nn.Module"]
)
def test_a_half_removed_torch_is_installed_again(env, line):
    add(env, "app", line)
    for path in env.site_packages.glob("torch*"):
        shutil.rmtree(path)
    write(env.site_packages / "torch/lib/left.dll", "MZ")
    assert real_error(env, "import app")
    (error,) = errors(env)
    assert (error.fix.install, "half removed" in error.title) == (("torch",), True)


def test_a_deleted_folder_of_a_package_outside_the_stack(env):
    add(env, "lib", "", requires=())
    add(env, "app", "import lib")
    assert errors(env) == ()
    shutil.rmtree(env.site_packages / "lib")
    assert [(error.code, error.fix.install) for error in errors(env)] == [
        ("broken-install", ("lib==1.0",))
    ]


def test_a_missing_module_is_matched_with_the_importers_requirements(env):
    add(env, "app", "import dateutil", requires=("torch", "python-dateutil>=2.7", "other"))
    assert [error.fix.install for error in errors(env)] == [("python-dateutil>=2.7",)]


def _conda_record(env, name, version):
    write(env.prefix / f"conda-meta/{name}-{version}-py311_0.json", json.dumps({}))


@pytest.mark.parametrize("conda_torch", ["2.5.1", None])
def test_pips_torch_over_condas_is_the_cause(env, conda_torch):
    add(env, "torchvision", "", "0.20.1", requires=("torch==2.5.1",))
    write(next(env.site_packages.glob("torchvision-*")) / "INSTALLER", "conda")
    write(next(env.site_packages.glob("torch-*")) / "INSTALLER", "pip")
    _conda_record(env, "torchvision", "0.20.1")
    if conda_torch:
        _conda_record(env, "pytorch", conda_torch)
    (error,) = errors(env)
    assert error.packages[0] == ("torch" if conda_torch else "torchvision")
    assert ("--force-reinstall pytorch==2.5.1" in error.fix.commands[-1]) == bool(conda_torch)
    assert error.fix.commands[-1].startswith("conda install")


@pytest.mark.parametrize("installer", ["conda", "pip"])
def test_fix_is_offered_only_for_what_it_would_change(env, installer, capsys):
    from torchmend.commands.main import main

    add(env, "app", "from torch import gone")
    write(next(env.site_packages.glob("app-*")) / "INSTALLER", installer)
    if installer == "conda":
        _conda_record(env, "app", "1.0")
    assert main(["check", "--python", str(env.python), "--gpu", "none"]) == 1
    assert ("torchmend fix" in capsys.readouterr().out) == (installer == "pip")
