"""`fix --log`: the program really fails, its traceback is the log, and then it really runs."""

import subprocess

import pytest

from tests.mend.shop import WINDOWS, shop  # noqa: F401

CACHED = "def cached_download(): pass"


@pytest.fixture
def program(shop, tmp_path):  # noqa: F811
    python = shop.prefix / ("Scripts/python.exe" if WINDOWS else "bin/python")

    def run(source=None):
        if source:
            (tmp_path / "work.py").write_text(source)
        done = subprocess.run([python, "-B", tmp_path / "work.py"], capture_output=True)
        if done.returncode:
            shop.log.write_bytes(done.stderr)
        return done.returncode == 0

    shop.has_torch()
    shop.log, shop.works = tmp_path / "error.log", run
    return shop


def module(name, source):
    return {f"{name}/__init__.py": source}


def test_an_import_inside_a_function_goes_straight_to_the_release_with_the_name(program):
    program.has("huggingface-hub", "0.30.0", module("huggingface_hub", ""))
    source = "def fetch():\n    from huggingface_hub import cached_download"
    program.has("loader", "1.0", module("loader", source))
    program.sells("loader", "1.0", module("loader", source))
    for version in ("0.24.7", "0.25.2", "0.26.5", "0.28.1", "0.30.0"):
        program.sells(
            "huggingface-hub", version, module("huggingface_hub", CACHED * (version < "0.26"))
        )
    assert not program.works("import loader; loader.fetch()")
    assert program.change("fix")["status"] == "unchanged"
    report = program.change("fix", "--log", program.log)
    assert (report["ok"], program.versions()["huggingface-hub"]) == (True, "0.25.2")
    assert program.works()
    assert program.change("fix", "--log", program.log)["status"] == "unchanged"


def test_a_keyword_outside_the_history_is_found_without_downloading_the_others(program):
    def files(version):
        keyword = ", fast=False" if version < "1.2" else ""
        return module("painter", f"def paint(what{keyword}): pass") | {
            "painter/weights.bin": "x" * 2_000_000
        }

    program.has("painter", "1.4", files("1.4"))
    wheels = {v: program.sells("painter", v, files(v)) for v in ("1.0", "1.1", "1.2", "1.3", "1.4")}
    assert not program.works("import painter\npainter.paint(1, fast=True)")
    report = program.change("fix", "--log", program.log)
    assert report["ok"]
    assert report["mended"][0]["title"] == "painter 1.4 does not work with the program"
    assert program.works()
    assert program.versions()["painter"] == "1.1"
    assert program.server.sent[f"/files/{wheels['1.3'].name}"] < 1_000_000


def test_a_missing_package_is_installed_only_if_a_table_names_it(program):
    program.sells("einops", "0.8.0")
    program.sells("mystery", "1.0")
    assert not program.works("def late():\n    import mystery\nlate()")
    assert not program.change("fix", "--log", program.log)["ok"]
    assert not program.works("def late():\n    import einops\nlate()")
    assert program.change("fix", "--log", program.log)["ok"]
    assert program.works()
    assert "mystery" not in program.versions()


@pytest.mark.parametrize(
    ("log", "ok"),
    [
        ("ImportError: cannot import name 'cached_download' from 'huggingface_hub'", True),
        ("ValueError: 'aimv2' is already used by a Transformers config", False),
        ("WobbleError: sideways", False),
    ],
)
def test_a_log_that_the_files_do_not_confirm_changes_nothing(program, log, ok):
    program.has("huggingface-hub", "0.25.2", module("huggingface_hub", CACHED))
    program.has("transformers", "4.55.0")
    program.sells("transformers", "4.53.0")
    program.log.write_text(log)
    before = program.state()
    assert program.change("fix", "--log", program.log)["ok"] == ok
    assert program.state() == before


def test_a_log_that_cannot_be_read_is_named(program):
    status, text = program.run("fix", "--log", program.log)
    assert (status, "error.log cannot be read" in text) == (2, True)
