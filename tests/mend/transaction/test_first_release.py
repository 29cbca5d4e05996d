"""first-launcher.zip holds what `fix` of the first release wrote: the launcher, and its journal."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import lab
import torchmend
from tests.builders import write
from tests.mend.shop import GOOD_TRITON, TRITON, shop  # noqa: F401
from torchmend.observe.snapshots import take_snapshot


def unpack(prefix, site):
    moved = "lib/python3.11/site-packages", site.relative_to(prefix).as_posix()
    with zipfile.ZipFile(Path(__file__).with_name("first-launcher.zip")) as archive:
        for name in archive.namelist():
            data = archive.read(name)
            if name.endswith("/"):
                (prefix / name.replace(*moved)).mkdir(parents=True, exist_ok=True)
            else:
                journal = name.endswith(".jsonl")
                write(
                    prefix / name.replace(*moved),
                    data.decode().replace(*moved) if journal else data,
                )


def test_its_launcher_is_recognised_starts_and_is_undone(shop):  # noqa: F811
    shop.has_torch()
    shop.has(TRITON, GOOD_TRITON, {"triton/__init__.py": ""})
    before = shop.state()
    unpack(shop.prefix, shop.site)
    snapshot = take_snapshot(shop.prefix)
    assert snapshot.no_compiler_hook
    hooked = "import sys; sys.meta_path[0].is_torchmend_hook"
    subprocess.run([snapshot.interpreter.executable, "-c", hooked], check=True)
    assert "C compiler" in torchmend.undo(shop.prefix).summary
    assert shop.state() == before


@pytest.mark.lab
@pytest.mark.skipif(sys.platform != "linux", reason="it hides Linux's compilers")
def test_its_launcher_serves_a_real_triton(tmp_path, monkeypatch):
    env = lab.fresh("lin-healthy", tmp_path / "env")
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    is_adapted = (
        "from triton.backends import backends\n"
        "print('_adapted_by_torchmend' in backends['nvidia'].driver.is_active.__globals__)"
    )
    assert "c-compiler-missing" in [f.code for f in torchmend.check(env.prefix, gpu="sm89").errors]
    assert env.run(["-c", is_adapted]).stdout == "False\n"
    unpack(env.prefix, env.site_packages)
    assert not torchmend.check(env.prefix, gpu="sm89").errors
    assert env.run(["-c", is_adapted]).stdout == "True\n"
