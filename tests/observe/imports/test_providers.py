"""What the provider does: a name is absent only if nothing could have made it."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders import write
from tests.observe.imports.worlds import add, environment, failures, real_error
from torchmend.observe.collect import collect
from torchmend.observe.environment.locate import locate
from torchmend.observe.imports import masking
from torchmend.observe.imports.module_text import ModuleText
from torchmend.system.files import OverlayView

HOOK = """
_OLD = {{"{}": 1}}
def __getattr__(name):
    if name in _OLD:
        return _OLD[name]
    raise AttributeError(name)
"""
LAZY = """
import importlib, sys, types
from typing import TYPE_CHECKING

class _LazyModule(types.ModuleType):
    def __getattr__(self, name):
        if name not in ("Light", "Heavy"):
            raise AttributeError(name)
        return getattr(importlib.import_module("lib." + name.lower()), name)

if TYPE_CHECKING:
    from .heavy import Heavy
    from .misspelt import *
    from .light import (
        Light,
    )
else:
    path = __path__
    sys.modules[__name__] = _LazyModule(__name__)
    sys.modules[__name__].__path__ = path
"""
SUPPLIES = {
    "unpacking": "a, thing = 1, 2",
    "loop": "for thing in range(2):\n    pass",
    "with": "import io\nwith io.StringIO() as thing:\n    pass",
    "branch": "import time\nif time.time():\n    def thing():\n        pass",
    "decorated": "import functools\n@functools.cache\ndef thing():\n    pass",
    "renamed": "from os import path as thing",
    "star": "from .inner import *",
    "star from the standard library": "from os import *\nthing = sep",
    "globals": "globals()['th' + 'ing'] = 1",
    "exec": "exec('th' + 'ing = 1')",
    "setattr": "import sys\nsetattr(sys.modules[__name__], 'th' + 'ing', 1)",
    "global": "def f():\n    global thing\n    thing = 1\nf()",
    "walrus": "print(thing := 1)",
    "__getattr__": HOOK.format("thing"),
    "any __getattr__": "def __getattr__(name):\n    return name",
    "semicolon": "a = 1; thing = 2",
    "after a semicolon": "import os; thing = 2",
    "chained": "a = thing = 2",
    "except": "try:\n    1 / 0\nexcept Exception:\n    thing = 1",
    "one-line import": "import os, sys as thing",
    "after a from import": "from os import sep; thing = 2",
}
LACKS = {
    "empty": "",
    "local": "def f(thing):\n    thing = 1",
    "member": "class A:\n    thing = 1",
    "docstring": '"""\nthing = 1\n"""',
    "renamed away": "from .inner import thing as other",
    "not exported": "from .private import *",
    "__getattr__": HOOK.format("other"),
}


def pair(tmp_path, provider, importer="from lib import thing", **files):
    env = environment(tmp_path)
    own = {
        "lib/__init__.py": provider,
        "lib/inner.py": "thing = 1",
        "lib/private.py": "__all__ = ['a']\na = thing = 1",
    }
    add(env, "lib", own | {f"lib/{name}.py": text for name, text in files.items()})
    add(env, "app", importer)
    return env


@pytest.mark.parametrize("case", SUPPLIES)
def test_a_supplied_name_is_no_failure(tmp_path, case):
    env = pair(tmp_path, SUPPLIES[case])
    assert real_error(env, "import app") is None
    assert failures(env) == ()


@pytest.mark.parametrize("case", LACKS)
def test_a_lacking_name_is_found(tmp_path, case):
    env = pair(tmp_path, LACKS[case])
    assert "cannot import name 'thing'" in real_error(env, "import app")
    assert [(each.module, each.name) for each in failures(env)] == [("lib", "thing")]


@pytest.mark.parametrize(
    ("name", "missing"), [("Light", None), ("Heavy", "ghost"), ("Gone", "Gone")]
)
def test_a_lazy_module_imports_only_what_is_asked_of_it(tmp_path, name, missing):
    files = {"light": "Light = 1", "heavy": "import ghost"}
    env = pair(tmp_path, LAZY, f"from lib import {name}", **files)
    assert (real_error(env, "import app") is None) == (missing is None)
    assert [each.name or each.module for each in failures(env)] == ([missing] if missing else [])


def test_a_compiled_module_is_not_judged(tmp_path):
    env = pair(tmp_path, "from ._native import *")
    write(env.site_packages / "lib/_native.cpython-312-x86_64-linux-gnu.so", b"\x7fELF")
    assert failures(env) == ()


@pytest.mark.parametrize(
    ("name", "found"),
    [("from_stub", False), ("uint1", False), ("from_binary", False), ("int1", True), ("a_b", True)],
)
def test_native_names_of_torch_are_judged_by_its_stubs_headers_and_binary(tmp_path, name, found):
    native = {
        "torch/__init__.py": "from torch._C import *\nglobals().update(vars(_C))",
        "torch/_C.cpython-312-x86_64-linux-gnu.so": "",
        "torch/_C/__init__.pyi": "def from_stub(x: a_b) -> None: ...",
        "torch/include/c10/core/ScalarType.h": "_(c10::dummy_uint1_7_t<1>, UInt1)",
        "torch/lib/libtorch_python.so": "\0from_binary\0uint1\0",
    }
    env = environment(tmp_path, torch_files=native)
    add(env, "app", f"import torch\nx = torch.{name}")
    assert bool(failures(env)) == found


def collected_failures(env, view=None):
    return collect(locate(str(env.python)), view).imports.failures


def test_a_cached_answer_follows_the_files(tmp_path):
    env = pair(tmp_path, "from .moved import *", moved="")
    for path in env.prefix.rglob("*"):
        os.utime(path, (1, 1))
    assert collected_failures(env) == collected_failures(env) != ()
    write(env.site_packages / "lib/moved.py", "thing = 1")
    assert collected_failures(env) == ()


def test_an_overlay_shows_the_mended_environment(tmp_path):
    env = pair(tmp_path, "")
    staged = write(tmp_path / "staged.py", "thing = 1")
    view = OverlayView({str(env.site_packages / "lib" / "__init__.py"): str(staged)}, ())
    assert collected_failures(env, view) == ()


PIECES = [
    '"""',
    "'''",
    '"',
    "'",
    "\\",
    "#",
    "\n",
    "\n    ",
    "def f(",
    "):",
    "@",
    "if x:",
    "\0",
    "é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_masking_keeps_the_count_of_lines(pieces):
    text = "".join(pieces) + "\n"
    source = ModuleText(text.encode())
    assert source.line(len(source.code)) == text.count("\n") + 1
    statements = source.statements_with([""])
    assert all(source.code.startswith(each.text, each.offset) for each in statements)


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_quick_masking_agrees_with_careful_masking(pieces):
    text = "\n" + "".join(pieces)
    assert masking.mask_long_strings(text) == masking._mask_one_by_one(text)


def test_a_replaced_table_may_still_call_its_dynamic_modules_witnesses(tmp_path, monkeypatch):
    env = environment(tmp_path / "env")
    add(env, "app", "from torch import native")
    row = 'modules = ["torch"]\nstubs = ["_C/__init__.pyi"]\nsource = "a test"'
    for folder, table, absent in (("a", f"[[witness]]\n{row}", []), ("b", "", ["native"])):
        write(tmp_path / folder / "imports.toml", table)
        monkeypatch.setenv("TORCHMEND_TABLES", str(tmp_path / folder))
        assert [failure.name for failure in failures(env)] == absent
