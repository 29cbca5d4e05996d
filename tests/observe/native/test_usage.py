"""How grave a module's failure is, for packages that no table knows."""

import pytest

from tests.observe.binaries.samples import pe
from tests.observe.native.patients import NEWER_TORCH_SYMBOL, TORCH_SYMBOL

MISFIT = pe({"torch_cpu.dll": [NEWER_TORCH_SYMBOL]})
FITS = pe({"torch_cpu.dll": [TORCH_SYMBOL]})
GUARDED = "try:\n    {}\nexcept {}:\n    {}"


@pytest.mark.parametrize(
    ("sources", "need"),
    [
        ({"__init__": "from ._C import f"}, "import"),
        ({"__init__": "import ext.a.b", "a/__init__": "from .. import _C", "a/b": ""}, "import"),
        ({"__init__": GUARDED.format("import ext._C", "ImportError", "raise Hint")}, "import"),
        ({"__init__": GUARDED.format("import ext._C", "ModuleNotFoundError", "pass")}, "import"),
        ({"ops": "from ext import _C"}, "main"),
        ({"__init__": "if not ROCM:\n    from . import _C"}, "main"),
        ({"__init__": "for path in found:\n    torch.ops.load_library(path)"}, "main"),
        ({"__init__": "module = importlib.import_module('ext._C')"}, "main"),
        ({}, "main"),
        ({"__init__": "def later():\n    import_module('ext._C')"}, "feature"),
        (
            {"a": GUARDED.format("import ext._C", "", "OK = 0"), "b": "if OK: import ext._C"},
            "feature",
        ),
        ({"__init__": "def start():\n    from . import _C\nstart()"}, "main"),
        ({"__init__": "def load(name):\n    ctypes.CDLL(name)\nload('_C')"}, "main"),
        (
            {"__init__": "def load(name):\n try: f(name)\n except OSError: pass\nload('_C')"},
            "feature",
        ),
        ({"__init__": "HAVE = find_spec('ext._C') and try_import('ext._C')"}, "feature"),
        (
            {"__init__": GUARDED.format("from . import _C", "(OSError, Exception)", "pass")},
            "feature",
        ),
        ({"__init__": "with contextlib.suppress(ImportError):\n    import ext._C"}, "feature"),
        ({"__init__": "def fast():\n    from . import _C"}, "feature"),
        ({"__init__": "if TYPE_CHECKING:\n    from . import _C"}, "feature"),
        (
            {
                "__init__": GUARDED.format("from . import gpu", "", "pass"),
                "gpu": "from . import _C",
            },
            "feature",
        ),
        ({"a": "from . import b, _C", "b": "from . import a"}, "feature"),
        ({"__init__": "def f():\n    import ext._C", "tests/test_c": "import ext._C"}, "feature"),
    ],
)
def test_the_source_tells_what_fails(env, sources, need):
    env.add_windows_torch()
    env.add_extension(MISFIT, "", files={f"ext/{name}.py": text for name, text in sources.items()})
    assert [fault.need for fault in env.snapshot().native.faults] == [need]
    assert env.findings()[0].severity == ("warning" if need == "feature" else "error")


def test_one_misfit_among_alternatives_is_not_mentioned(env):
    env.add_windows_torch()
    source = "if NEW:\n    from . import _C\nelse:\n    from . import _old, _older"
    env.add_extension(MISFIT, source, files={"ext/_old.pyd": FITS, "ext/_older.pyd": FITS})
    assert env.findings() == []


def test_a_cuda_module_behind_a_condition_is_only_a_warning(env):
    env.add_windows_torch()
    source = "if torch.cuda.is_available():\n    from . import _C"
    env.add_extension(pe({"torch_cuda.dll": ["launch"]}), source)
    assert env.verdicts() == [("extension-cuda-mismatch", "warning", "ext")]


def test_a_plug_in_that_nothing_names_is_not_mentioned(env):
    env.add("ext", "1", {"ext/__init__.py": "", "ext/plugin.dll": pe({"cudart64_12.dll": ["f"]})})
    assert env.findings() == []


def test_the_table_overrules_the_source(env):
    env.add_windows_torch()
    env.add_extension(MISFIT, GUARDED.format("import _C", "", "pass"), name="xformers")
    env.add_extension(MISFIT, name="torchao")
    assert env.verdicts() == [("extension-torch-mismatch", "error", "xformers")]


def test_source_that_does_not_parse_proves_nothing(env):
    env.add_windows_torch()
    env.add_extension(MISFIT, "from . import _C\n\0(((")
    assert env.verdicts() == [("extension-torch-mismatch", "warning", "ext")]
