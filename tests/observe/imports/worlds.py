"""Tiny environments, with the real interpreter as the judge of what importing them does."""

import subprocess
import sys
from textwrap import dedent

from tests.builders import FakeEnv
from torchmend.observe.collect import open_site
from torchmend.observe.environment.locate import locate
from torchmend.observe.imports.report import analyse_imports


def environment(tmp_path, platform="linux", torch_files=(), torch_requires=()):
    env = FakeEnv(tmp_path, platform)
    files = {"torch/__init__.py": "__version__ = '2.6.0'\ndef old(x=None):\n    return x\n"}
    files |= {
        "torch/_C/__init__.pyi": "def native() -> None: ...",
        "torch/lib/torch_python.dll": "MZ",
    }
    files |= {path: dedent(text) for path, text in dict(torch_files).items()}
    env.add_torch("2.6.0", files=files, requires=torch_requires)
    return env


def add(env, name, files, version="1.0", requires=("torch",)):
    """`files` may be just the text of the package's __init__.py."""
    if isinstance(files, str):
        files = {f"{name}/__init__.py": files}
    env.add(name, version, {path: dedent(text) for path, text in files.items()}, requires)


def site_of(env):
    return open_site(locate(str(env.python)))


def failures(env):
    return analyse_imports(site_of(env)).failures


def real_error(env, code):
    """The last line of the traceback, or None if the code runs."""
    start = f"import sys; sys.path.insert(0, {str(env.site_packages)!r})\n"
    done = subprocess.run([sys.executable, "-ISB", "-c", start + code], capture_output=True)
    return done.stderr.decode().splitlines()[-1] if done.returncode else None
