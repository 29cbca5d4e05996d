"""why, as a user calls it."""

import json

import pytest

from tests.observe.imports.worlds import add, environment, real_error
from torchmend.commands.main import main

FLOWS = """
from importlib.util import find_spec
if find_spec("sage"):
    import sage
if find_spec("quant"):
    import quant
"""


@pytest.fixture
def env(tmp_path):
    made = environment(tmp_path)
    add(made, "flows", FLOWS, requires=["torch", "triton>=3; extra == 'fast'"])
    add(made, "sage", "import triton")
    add(made, "quant", "\nimport triton.language")
    add(made, "careful", "try:\n    import triton\nexcept ImportError:\n    pass")
    add(made, "late", '"""\nimport triton\n"""\ndef f():\n    import triton', requires=())
    return made


def ask(capsys, env, name="triton"):
    assert main(["why", name, "--python", str(env.python), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def places(chain):
    return [f"{step['file']}:{step['line']}" for step in chain["steps"]]


def test_every_importer_is_listed_even_behind_another_failure(capsys, env):
    answer = ask(capsys, env)
    importers = {each["package"]: each for each in answer["imported_by"]}
    optional = {name: each["optional"] for name, each in importers.items()}
    assert optional == {"sage": False, "quant": False, "careful": True, "late": True}
    chains = [places(chain) for chain in importers["quant"]["chains"]]
    assert ["flows/__init__.py:6", "quant/__init__.py:2"] in chains
    assert [step["line"] for step in importers["late"]["elsewhere"]] == [5]
    assert answer["required_by"] == [
        {"package": "flows", "requirement": "triton>=3", "extras": ["fast"]}
    ]


def test_the_advised_removal_really_works(capsys, env):
    removal = ask(capsys, env)["removal"]
    assert removal == {"advised": True, "also_remove": ["quant", "sage"], "obstacles": []}
    for name in removal["also_remove"]:
        assert "triton" in real_error(env, "import flows")
        (env.site_packages / name).rename(env.prefix / name)
    assert real_error(env, "import flows, careful, late") is None


@pytest.mark.parametrize(("source", "requires"), [("import sage", []), ("", ["sage"])])
def test_no_removal_is_advised_that_would_break_another_package(capsys, env, source, requires):
    add(env, "video", source, requires=["torch", *requires])
    removal = ask(capsys, env)["removal"]
    assert (removal["advised"], removal["also_remove"]) == (False, [])
    assert "video" in removal["obstacles"][0]


def test_a_distribution_is_known_by_its_module_too(capsys, env):
    add(env, "triton-windows", {"triton/__init__.py": "", "triton/language.py": ""}, requires=())
    for name in ("triton", "Triton_Windows"):
        answer = ask(capsys, env, name)
        assert answer["installed"] == {"triton-windows": "1.0"}
        assert answer["removal"]["also_remove"] == ["quant", "sage"]


def test_text(capsys, env):
    assert main(["why", "triton", "--python", str(env.python)]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "import flows -> flows/__init__.py:4 -> sage/__init__.py:1" in text
    assert "remove quant and sage" in text


def test_a_name_that_nothing_knows(capsys, env):
    assert main(["why", "nothing-here", "--python", str(env.python)]) == 0
    assert "No installed package imports it." in capsys.readouterr().out


@pytest.mark.parametrize("name", ["triton>=3", "a b", "", "x" * 300])
def test_what_is_not_a_name_is_refused(capsys, env, name):
    assert main(["why", name, "--python", str(env.python)]) == 2
    assert "is not a package name" in capsys.readouterr().err
