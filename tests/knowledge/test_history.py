"""The generator of the history of names, on a loopback index, and the history that ships."""

import lzma

import pytest

from tests.index.server import serving, wheel
from tools.refresh.history.__main__ import DATA, PACKAGES, main
from torchmend.knowledge.history import History, packages
from torchmend.knowledge.spans import presence, span_in
from torchmend.model.fault import Fault

RELEASES = {
    "1.0.0": "def old(x): pass\ndef back(): pass",
    "1.1.0": "def old(fast=False): pass",
    "1.1.1": "def old(fast=False): pass\nfixed = 1",
    "2.0.1": "def new(): pass\ndef back(): pass\nfixed = 1",
}


@pytest.fixture
def generate(monkeypatch, tmp_path):
    with serving(monkeypatch) as server:

        def generating(*versions, folder="history"):
            for version in versions:
                files = {"kit/__init__.py": RELEASES[version], "kit/big.dll": "x" * 3_000_000}
                server.publish(wheel(tmp_path, "kit", version, files))
            data = tmp_path / folder
            assert main(["kit", "--data", str(data), "--index-url", f"{server.url}/simple"]) == 0
            return lzma.decompress((data / "kit.xz").read_bytes())

        generating.server = server
        yield generating


def test_each_name_gets_its_releases_and_only_sources_are_fetched(generate):
    history = History("kit", generate(*RELEASES))

    def specifier(lack, owner, name, installed=None):
        found = presence(history, Fault(lack, owner, name, ""))
        span = span_in(history, found, installed)
        return span and span.specifier

    assert specifier("name", "kit", "old") == "<2"
    assert specifier("name", "kit", "new") == ">=2"  # 2.0.0 was withdrawn
    assert specifier("name", "kit", "fixed") == ">=1.1.1"
    assert specifier("keyword", "old", "fast") == ">=1.1,<2"
    assert specifier("name", "kit", "back") == "!=1.1.*"
    assert specifier("name", "kit", "back", installed="1.1.1+cpu") == "<1.1"
    assert specifier("name", "kit", "old", installed="1.1.0") is None
    assert specifier("name", "kit", "never") is None
    assert max(generate.server.sent.values()) < 500_000


def test_a_later_run_reads_only_new_releases_and_gives_the_same(generate):
    generate("1.0.0", "2.0.1")
    generate.server.requests.clear()
    added = generate("1.1.0", "1.1.1")
    assert not generate.server.asked_for("kit-1.0.0")
    assert added == generate(folder="anew")


def test_a_private_class_keeps_its_members_only_if_a_public_one_rests_on_it(generate, tmp_path):
    files = {
        "kit/__init__.py": "from kit._core import Tool",
        "kit/_core.py": "class Base:\n def grip(self): pass\nclass Tool(Base): pass\n"
        "class Helper:\n def assist(self): pass",
    }
    generate.server.publish(wheel(tmp_path, "kit", "3.0", files))
    history = History("kit", generate())
    assert presence(history, Fault("member", "Tool", "grip", "")).having
    assert presence(history, Fault("name", "kit._core", "Helper", "")).having
    assert not history.names("Helper:")


def test_the_shipped_history_is_whole_and_within_its_size():
    assert sorted(packages()) == sorted(PACKAGES)
    assert sum(path.stat().st_size for path in DATA.iterdir()) < 4_000_000
