"""Packages beyond the stack are screened apart from it, and must fare as if they were not."""

import pytest

from tests.observe.imports.worlds import add, environment, failures, real_error, site_of
from torchmend.observe.imports.screening import screen

TORCH = {"torch/fine.py": "", "torch/board.py": "import tensorboard"}
FALLBACK = "try:\n    import torch.{}\nexcept ImportError:\n    from torch import gone"


def passed(env):
    return {root.package for root in screen(site_of(env)).passed}


def test_the_stack_is_assumed_and_only_sound_packages_pass(tmp_path):
    env = environment(tmp_path, torch_files=TORCH)
    add(env, "sound", "import torch.fine")
    add(env, "broken", "from torch import gone")
    assert passed(env) == {"sound"}
    assert screen(site_of(env)).assumed == ("torch", "torch.fine")
    assert [failure.breaks for failure in failures(env)] == [("import broken",)]


@pytest.mark.parametrize(
    ("code", "lacking"),
    [
        ("import torch.fine", None),
        ("import torch.board", "tensorboard"),
        ("try:\n    import torch.board\nexcept ImportError:\n    pass", None),
        (FALLBACK.format("fine"), None),
        (FALLBACK.format("board"), "gone"),
    ],
)
def test_an_assumption_that_fails_voids_the_screening(tmp_path, code, lacking):
    env = environment(tmp_path, torch_files=TORCH)
    add(env, "app", code)
    assert passed(env) == {"app"}
    found = [failure.name or failure.module for failure in failures(env)]
    assert found == ([lacking] if lacking else [])
    error = real_error(env, "import app")
    assert lacking in error if lacking else error is None


def test_a_broken_torch_breaks_what_passed(tmp_path):
    env = environment(tmp_path, torch_files={"torch/__init__.py": "import sympy"})
    add(env, "app", "import torch")
    assert [failure.breaks for failure in failures(env)] == [("import torch", "import app")]
