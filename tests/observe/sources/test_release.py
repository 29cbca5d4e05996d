"""What the sources show, with the real interpreter as the judge."""

from textwrap import dedent

import pytest

from tests.observe.imports.worlds import add, environment, real_error
from torchmend.knowledge.spans import presence
from torchmend.model.fault import Fault
from torchmend.observe.sources.release import Release
from torchmend.observe.text.faults import fault_of
from torchmend.observe.text.tracebacks import parse_tracebacks

FILES = {
    "kit/__init__.py": """
        from typing import TYPE_CHECKING
        from .core import *
        from .listed import *
        if TYPE_CHECKING:
            from .core import _typed
        print(made := 1)
        for each in ("looped",):
            locals()[each] = 1
        temporary = 1
        del temporary
        if __name__ == "__main__":
            demo = 1
    """,
    "kit/listed.py": "__all__ = ['shown']\nshown = hidden = 1",
    "kit/core.py": '''
        from dataclasses import dataclass
        TEXT = """
        def in_a_string(): pass
        """
        def fetch(
            url, pattern=":",
            *, retries: dict[str, int] = {},
        ) -> None:
            """def in_a_doc(): pass"""
            def inner(): pass
        class Base:
            def __init__(self):
                self.size = 1
            def grow(self, by=1): ...
        class Child(Base):
            limit = 2
        @dataclass
        class Settings:
            depth: int = 0
        @dataclass
        class More(Settings):
            width: int = 0
    ''',
    "kit/lazy/__init__.py": """
        _served = {"late": ["Thing"]}
        _gone = {"Former": "use Thing"}
        def __getattr__(name):
            if name in _gone:
                raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
            if name in _served["late"] or name == "Alias":
                return 1
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    """,
    "kit/folder/part.py": "",
}
USES = {
    "import kit.{}": ("module", "kit.{}", "core folder folder.part absent"),
    "from kit import {}": (
        "name",
        "kit",
        "fetch lazy made looped shown hidden temporary demo _typed in_a_string in_a_doc",
    ),
    "import kit.lazy; kit.lazy.{}": ("attribute", "kit.lazy", "Thing Alias Former Other"),
    "import kit; kit.Child().{}": ("member", "Child", "size grow limit shrink"),
    "import kit; kit.fetch('', {}=1)": ("keyword", "fetch", "pattern retries resume"),
    "import kit; kit.Child().grow({}=1)": ("keyword", "Base.grow", "by to"),
    "import kit; kit.More({}=1)": ("keyword", "More.__init__", "depth width height"),
}


def release_of(files):
    return Release(files, lambda paths: ((path, dedent(files[path]).encode()) for path in paths))


@pytest.mark.parametrize("use", USES)
def test_a_name_is_found_exactly_where_python_finds_it(tmp_path, use):
    env = environment(tmp_path)
    add(env, "kit", FILES)
    lack, owner, names = USES[use]
    for name in names.split():
        fault = Fault(lack, owner.format(name), "" if lack == "module" else name, "")
        error = real_error(env, use.format(name))
        assert bool(presence(release_of(FILES), fault).having) == (error is None), name
        if error:
            read = fault_of(next(parse_tracebacks([error])), lambda module: None)
            assert (read.lack, read.module, read.name) == (lack, fault.module, fault.name)


def test_a_file_that_cannot_be_read_leaves_its_names_open():
    release = release_of({"kit/__init__.py": "def (", "kit/fast.cp312-win_amd64.pyd": ""})
    for module in ("kit", "kit.fast"):
        found = presence(release, Fault("name", module, "anything", ""))
        assert (found.having, found.failing, found.unsure) == (0, 0, 1)
