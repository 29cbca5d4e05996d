"""From the files to the finding: which package must change, and which way."""

import pytest

import lab
from tests.observe.imports.worlds import add, environment
from torchmend.diagnose.faults.imports import failed_imports
from torchmend.model.finding import Finding, Goal
from torchmend.observe.snapshots import take_snapshot

HINTS = """
def _is_triton_available():
    try:
        import triton
        return True
    except ImportError:
        return False

if _is_triton_available():
    from triton.compiler import Descriptor
"""
CODECACHE = """
class CacheBase:
    @staticmethod
    def get_system():
        try:
            from triton.compiler import key
        except ModuleNotFoundError:
            pass
"""
INDUCTOR = {
    "torch/_inductor/__init__.py": "",
    "torch/_inductor/runtime/__init__.py": "",
    "torch/_inductor/runtime/hints.py": HINTS,
    "torch/_inductor/codecache.py": CODECACHE,
}


def findings(env):
    results = failed_imports(take_snapshot(str(env.python)))
    return [result for result in results if isinstance(result, Finding)]


def with_triton(tmp_path, compiler, version="3.5.1"):
    env = environment(tmp_path, "windows", INDUCTOR, ['triton==3.2.0; platform_system == "Linux"'])
    files = {"triton/__init__.py": "", "triton/compiler.py": compiler}
    add(env, "triton-windows", files, version, requires=())
    return env


def test_triton_is_blamed_and_not_the_package_that_the_traceback_starts_in(tmp_path):
    env = with_triton(tmp_path, "key = 1")
    add(env, "torchao", "import torch._inductor.runtime.hints")
    (finding,) = findings(env)
    assert (finding.code, finding.packages) == (
        "triton-torch-mismatch",
        ("triton-windows", "torch"),
    )
    assert finding.evidence[0].startswith("torch/_inductor/runtime/hints.py:10 imports Descriptor")
    assert finding.breaks == "torch.compile, import torchao"
    assert finding.fix.install == ("triton-windows>=3.2,<3.3",)


def test_a_function_on_the_path_of_torch_compile_is_run(tmp_path):
    (finding,) = findings(with_triton(tmp_path, "Descriptor = 1"))
    assert finding.evidence[0].startswith("torch/_inductor/codecache.py:6 imports key")


def test_a_fitting_triton_and_no_triton_are_both_fine(tmp_path):
    assert findings(with_triton(tmp_path / "a", "Descriptor = key = 1")) == []
    assert findings(environment(tmp_path / "b", "windows", INDUCTOR)) == []


@pytest.mark.parametrize("version", ["3.2.0", "3.3.0"])
def test_the_importer_is_blamed_where_no_triton_for_this_torch_has_the_module(tmp_path, version):
    env = with_triton(tmp_path, "Descriptor = key = 1", version)
    add(env, "quantiser", "import triton.ops")
    (finding,) = findings(env)
    assert finding.code == "package-api-mismatch"
    assert finding.fix.goals == (Goal("refit", "quantiser", ">1.0"),)


def test_missing_triton_names_the_chain(tmp_path):
    env = environment(tmp_path, "windows")
    add(env, "sage", "\nimport triton")
    add(env, "flows", "import sage")
    (finding,) = findings(env)
    assert (finding.code, finding.packages) == ("triton-missing", ("triton-windows", "sage"))
    assert "import flows: flows/__init__.py:1 -> sage/__init__.py:2" in finding.evidence[1]


@pytest.mark.parametrize(
    ("requirement", "goal"),
    [
        ("torch>=2.9", Goal("refit", "app", "<1.0")),
        ("torch<2", Goal("refit", "app", ">1.0")),
        ("torch", Goal("refit", "app", "!=1.0")),
    ],
)
def test_torch_is_kept(tmp_path, requirement, goal):
    env = environment(tmp_path)
    add(env, "app", "from torch import new", requires=[requirement])
    assert findings(env)[0].fix.goals == (goal,)


def test_a_violated_requirement_moves_the_provider(tmp_path):
    env = environment(tmp_path)
    add(env, "lib", "", requires=())
    add(env, "app", "from lib import new", requires=["torch", "lib>=2"])
    assert findings(env)[0].fix.goals == (Goal("install", "lib", ">=2"),)


@pytest.mark.parametrize(
    ("needs", "goal"),
    [
        ("huggingface-hub>=0.20", Goal("install", "huggingface-hub", "<0.26")),
        ("huggingface-hub>=0.30", Goal("refit", "app", ">1.0")),
    ],
)
def test_a_removed_name_comes_back_only_if_no_other_package_objects(tmp_path, needs, goal):
    env = environment(tmp_path)
    add(env, "huggingface_hub", "", "0.34.0", requires=())
    add(env, "app", "from huggingface_hub import cached_download")
    add(env, "bystander", "", requires=[needs])
    assert findings(env)[0].fix.goals == (goal,)


@pytest.mark.parametrize(
    ("version", "files", "wanted"),
    [
        ("69.5.1", {"pkg_resources/__init__.py": "globals().update(packaging=1)"}, []),
        ("70.0.0", {"pkg_resources/__init__.py": "globals().update(a=1)"}, ["setuptools<70"]),
        ("82.0.0", {"setuptools/__init__.py": ""}, ["setuptools<82"]),
    ],
)
def test_what_setuptools_dropped(tmp_path, version, files, wanted):
    env = environment(tmp_path)
    add(env, "setuptools", files, version, requires=())
    add(env, "clip", "from pkg_resources import packaging")
    assert [each.fix.install[0] for each in findings(env)] == wanted


def test_the_name_of_a_missing_package_is_never_guessed(tmp_path):
    env = environment(tmp_path)
    add(env, "first", "import declared", requires=["torch", "declared>=3"])
    add(env, "second", "import mystery")
    assert [(each.code, each.fix.install) for each in findings(env)] == [
        ("dependency-missing", ("declared>=3",)),
        ("dependency-missing", ()),
    ]


@pytest.mark.parametrize(("installed", "expected"), [("0.9", ["lib>=1.2"]), ("1.10", [])])
def test_a_package_that_checks_versions_itself(tmp_path, installed, expected):
    env = environment(tmp_path)
    add(env, "packaging", {"packaging/__init__.py": "", "packaging/version.py": ""}, requires=())
    add(env, "lib", "", installed, requires=())
    check = """
        from importlib.metadata import version
        from packaging.version import Version
        if Version(version("lib")) < Version("1.2"):
            raise ImportError("too old")
        """
    add(env, "app", check)
    assert [each.fix.install[0] for each in findings(env)] == expected


@pytest.mark.parametrize(("installed", "expected"), [("0.22.0", 1), ("0.21.4", 0)])
def test_the_dependency_check_of_transformers(tmp_path, installed, expected):
    env = environment(tmp_path)
    add(env, "tokenizers", "", installed, requires=())
    files = {
        "transformers/__init__.py": """
            from .utils.versions import require_version
            deps = {"tokenizers": "tokenizers>=0.21,<0.22"}
            for name in ["tokenizers"]:
                if name not in deps:
                    raise ValueError(name)
                require_version(deps[name])
            """,
        "transformers/utils/__init__.py": "",
        "transformers/utils/versions.py": "def require_version(line, hint=None):\n    pass",
    }
    add(env, "transformers", files)
    assert [each.fix.install for each in findings(env)] == [("tokenizers>=0.21,<0.22",)] * expected


def test_lost_files_are_not_blamed_on_a_version(tmp_path):
    env = environment(tmp_path)
    add(env, "peft", {"peft/__init__.py": "", "peft/part.py": ""})
    add(env, "app", "import peft.part")
    (env.site_packages / "peft" / "part.py").unlink()
    assert findings(env) == []


@pytest.mark.lab
@pytest.mark.parametrize(
    ("scenario", "code", "proof"),
    [
        ("lin-triton-new", "triton-torch-mismatch", "AttrsDescriptor"),
        ("win-triton-new", "triton-torch-mismatch", "AttrsDescriptor"),
        ("lin-torchao-new", "package-api-mismatch", "register_constant"),
        ("win-sage-no-triton", "triton-missing", "attention_dispatch.py"),
        ("lin-healthy", None, None),
        ("win-healthy", None, None),
    ],
)
def test_real_environments(scenario, code, proof):
    if tool := lab.missing_tool(lab.scenarios()[scenario].recipe.platform):
        pytest.skip(f"needs {tool}")
    found = findings(lab.environment(scenario))
    assert {finding.code for finding in found} == ({code} if code else set())
    assert not code or proof in " ".join(found[0].evidence)
