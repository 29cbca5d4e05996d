"""What the importer does: each case is also imported for real."""

# ruff: noqa: E501 - one case a line

import pytest

from tests.observe.imports.worlds import add, environment, failures, real_error

HELPERS = """
import functools, importlib.metadata, importlib.util, operator, os
OPERATIONS = {">=": operator.ge, "<": operator.lt}

def _available(name):
    exists, version = importlib.util.find_spec(name) is not None, "N/A"
    if exists:
        try:
            version = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            exists = False
    return exists, version

_has_torch, _torch_version = _available("torch")

@functools.lru_cache
def is_torch_available():
    return _has_torch and os.environ.get("APP_NO_TORCH", "0") != "1"

def is_ghost_available():
    return _available("ghost")[0]

def is_torch_version(symbol, wanted):
    return OPERATIONS[symbol](tuple(map(int, _torch_version.split(".")[:2])), wanted)

def register(cls):
    import torch
    torch.new(cls)
"""

FAILING = {
    "from import": "from torch import new",
    "renamed, in brackets": "from torch import (\n    old,  # (kept)\n    new as newer,\n)",
    "submodule": "import torch.new",
    "attribute": "import torch\nTABLE = {\n    'a': torch.old,\n    'b': torch.new,\n}",
    "alias": "import torch as th\nx = th.new",
    "decorator": "import torch\n@torch.new\ndef f():\n    pass",
    "base class": "import torch\nclass A(torch.new):\n    pass",
    "default": "import torch\nclass A:\n    def f(\n        self,\n        x=torch.new,\n    ):\n        pass",
    "annotation": "import torch\ndef f(x: torch.new):\n    pass\nf.__annotations__",
    "called function": "def set_up():\n    from torch import new\nset_up()",
    "own decorator": "from .helpers import register\n@register\nclass A:\n    pass",
    "fallback fails too": "try:\n    from torch import newer\nexcept ImportError:\n    from torch import new",
    "wrong handler": "import torch\ntry:\n    torch.new\nexcept ImportError:\n    pass",
    "narrow handler": "try:\n    from torch import new\nexcept ModuleNotFoundError:\n    pass",
    "reworded": "try:\n    from torch import new\nexcept ImportError as e:\n    raise RuntimeError('new')",
    "reworded either way": "import os\ntry:\n    os.getcwd()\n    import torch.new\nexcept Exception as e:\n    if 'x' in str(e):\n        raise OSError('new')\n    else:\n        raise",
    "named default": "LEAST = 2\ndef is_new(x=LEAST):\n    return x > 1\nif is_new():\n    import torch.new",
    "flag": "try:\n    import torch\n    OK = True\nexcept ImportError:\n    OK = False\nif OK:\n    torch.new",
    "helper": "from .helpers import *\nif is_torch_available():\n    from torch import new",
    "version": "from . import helpers\nif helpers.is_torch_version('>=', (2, 6)):\n    import torch.new",
    "else": "from .helpers import is_ghost_available\nif is_ghost_available():\n    pass\nelse:\n    import torch.new",
    "hasattr": "import torch\nif hasattr(torch, 'old'):\n    torch.new",
    "import_module": "import importlib\ntry:\n    importlib.import_module('torch.new')\nfinally:\n    pass",
    "import by a call": "import importlib\nx = importlib.import_module('torch.new')",
    "__import__": "__import__('torch.new').declare(__name__)",
    "__import__ in a branch": "if True:\n    __import__('torch.new')",
    "subscript": "import torch\nclass A(dict[str, torch.new]):\n    pass",
    "argument of the unknown": "import re, torch\nre.compile('a', flags=[torch.new])",
    "argument of a report": "import torch\nprint(torch.new)",
    "imported decorator": "from app.helpers import os, register\n@register\nclass A:\n    pass",
    "after a docstring": "'''\nimport ghost\n'''\nx = '\"\"\"'  # '''\nfrom torch import new",
    "CRLF and BOM": "\ufeffimport torch\r\nif True:\r\n    from torch import new\r\n",
}
WORKING = {
    "present": "from torch import old\nimport torch\nx = torch.old",
    "caught": "try:\n    from torch import new\nexcept (OSError, ImportError):\n    new = None",
    "caught by the caller": "try:\n    from . import broken\nexcept Exception:\n    pass",
    "suppressed": "import contextlib\nwith contextlib.suppress(ImportError):\n    import torch.new",
    "never called": "import torch\ndef f():\n    import ghost\n    return torch.new",
    "import by a call": "import importlib\nx = importlib.import_module('torch')\n__import__('os')",
    "call that never runs": "def f():\n    __import__('ghost')\nx = lambda: __import__('ghost')",
    "caught call": "try:\n    __import__('ghost')\nexcept ImportError:\n    pass",
    "lambda": "import torch\nf = lambda: torch.new",
    "string and comment": "import torch\nx = 'a torch.new'  # torch.new",
    "code in a string": 'X = """\nimport ghost\nfrom torch import new\n"""',
    "type checking": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import ghost",
    "postponed": "from __future__ import annotations\nimport torch\ndef f(x: torch.new):\n    pass",
    "main": "if __name__ == '__main__':\n    import ghost",
    "helper": "from .helpers import is_ghost_available\nif is_ghost_available():\n    import ghost",
    "version": "from .helpers import *\nif is_torch_version('>=', (2, 10)):\n    from torch import new",
    "hasattr": "import torch\nx = torch.new if hasattr(torch, 'new') else None",
    "and": "import torch\nx = hasattr(torch, 'new') and torch.new",
    "python": "import sys\nif sys.version_info < (3, 8):\n    import ghost",
    "undecidable": "import time\nif time.time() < 0:\n    import ghost",
    "undecidable return": "import time\ndef f():\n    if time.time():\n        return\n    import ghost\nf()",
    "doubtful try": "import os\ntry:\n    os.stat('?none')\n    OK = True\nexcept OSError:\n    OK = False\nif OK:\n    import ghost",
    "global flag": "ON = True\ndef off():\n    global ON\n    ON = False\noff()\nif ON:\n    import ghost",
    "mutated list": "NAMES = ['a']\nNAMES.remove('a')\nif NAMES:\n    import ghost",
    "rebound": "import torch\nclass torch:\n    new = 1\nx = torch.new",
    "assigned": "import torch\ntorch.new = 1\nx = torch.new",
    "setattr": "import torch\nsetattr(torch, 'new', 1)\nfrom torch import new",
    "registered": "import sys, torch\nsys.modules['torch.new'] = torch\nimport torch.new",
    "own path": "import sys\nsys.path.append(__path__[0] + '/vendor')\nimport ghost",
    "switch set first": "import os\nos.environ['APP_NO_TORCH'] = '1'\nfrom .helpers import *\nif is_torch_available():\n    import ghost",
    "wrapping decorator": "def quiet(f):\n    return lambda: None\n@quiet\ndef f():\n    import ghost\nf()",
    "generator": "def f():\n    import ghost\n    yield\nf()",
    "circular": "from . import first",
}  # fmt: skip


def app(tmp_path, source):
    env = environment(tmp_path)
    files = {
        "app/__init__.py": source,
        "app/helpers.py": HELPERS,
        "app/broken.py": "import ghost",
        "app/first.py": "from . import second",
        "app/second.py": "import app.first",
        "app/vendor/ghost.py": "",
    }
    add(env, "app", files)
    return env


@pytest.mark.parametrize("case", FAILING)
def test_a_certain_failure_is_found(tmp_path, case):
    env = app(tmp_path, FAILING[case])
    assert "new" in real_error(env, "import app")
    (failure,) = failures(env)
    assert "new" in (failure.name, failure.module.rpartition(".")[2])
    assert (failure.fault.user, failure.provider) == ("app", "torch")
    text = (env.site_packages / failure.place.file).read_text(encoding="utf-8")
    lines = text.splitlines()[failure.place.line - 1 :]
    assert "new" in lines[0] or lines[0].endswith("import (")


@pytest.mark.parametrize("case", WORKING)
def test_a_working_import_is_left_alone(tmp_path, case):
    env = app(tmp_path, WORKING[case])
    assert real_error(env, "import app") is None
    assert failures(env) == ()


def test_syntax_that_we_cannot_parse_costs_one_statement(tmp_path):
    source = "if True:\n    novel syntax FLAG\n    import ghost\nif FLAG:\n    import ghost\n"
    (failure,) = failures(app(tmp_path, source + "from torch import new"))
    assert (failure.name, failure.place.line) == ("new", 6)


def test_the_platform_is_that_of_the_environment(tmp_path):
    source = "import sys\nif sys.platform != 'darwin':\n    import fcntl"
    found = {}
    for platform in ("windows", "linux"):
        env = environment(tmp_path / platform, platform)
        add(env, "app", source)
        found[platform] = [failure.module for failure in failures(env)]
    assert found == {"windows": ["fcntl"], "linux": []}


def test_endless_code_ends(tmp_path):
    source = """
        def is_deep(x):
            return is_deep(x + x) or is_deep(x)
        while True:
            pass
        if is_deep('a'):
            import ghost
        """
    assert failures(app(tmp_path, source)) == ()


def test_an_importer_without_declared_requirements_is_followed(tmp_path):
    env = environment(tmp_path)
    files = {"kernels/__init__.py": "from . import core", "kernels/core.py": "import triton"}
    add(env, "kernels", files | {"tests/__init__.py": "import pytest"}, requires=())
    add(env, "unrelated", "import ghost", requires=())
    assert [(each.module, each.breaks) for each in failures(env)] == [
        ("triton", ("import kernels",))
    ]


def test_a_package_that_requires_torch_through_another_is_followed(tmp_path):
    env = environment(tmp_path)
    add(env, "loader", "", requires=["torch>=2"])
    add(env, "tuner", "import loader.gone", requires=["Loader (>=1)"])
    add(env, "unrelated", "import ghost", requires=["loader; extra == 'all'"])
    assert [each.breaks for each in failures(env)] == [("import tuner",)]
