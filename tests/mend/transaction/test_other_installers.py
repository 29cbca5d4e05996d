"""What other installers leave behind, or do meanwhile and afterwards."""

import os
import shutil
import signal
import sys

import pytest

import torchmend
from tests.mend.shop import shop  # noqa: F401
from tests.mend.transaction import operation
from tests.mend.transaction.patient import make_wheel
from torchmend.mend.transaction.transaction import open_transaction
from torchmend.model.change import PackageChange
from torchmend.model.errors import TorchmendError
from torchmend.system import disk


@pytest.mark.parametrize("leftover", ["~ern-1.0.dist-info", "~-rn-0.9.dist-info"])
@pytest.mark.parametrize("action", ["replace", "remove"])
def test_pips_leftover_keeps_no_old_file_alive(patient, tmp_path, leftover, action):
    old = patient.preinstall("kern", "1.0", {"kern/__init__.py": "old", "kern/gone.py": ""})
    shutil.copytree(old.metadata_path, patient.site / leftover)
    before = patient.everything()
    if action == "replace":
        change = patient.change(make_wheel(tmp_path, "kern", "2.0", {"kern/__init__.py": "new"}))
        assert change.packages == (PackageChange("kern", "1.0", "2.0"),)
        assert patient.packages() == ["kern", "kern-2.0.dist-info"]
        assert os.listdir(patient.site / "kern") == ["__init__.py"]
    else:
        patient.change(remove=[old])
        assert patient.packages() == []
    patient.undo()
    assert patient.everything() == before


@pytest.mark.parametrize("name", ["kern", "other"])
def test_an_install_while_the_question_waits_stops_the_change(patient, tmp_path, name):
    patient.preinstall("kern", "1.0", {"kern/__init__.py": "1"})
    with open_transaction(patient.snapshot, "Test") as transaction:
        transaction.add_wheel(make_wheel(tmp_path, "kern", "2.0", {"kern/__init__.py": "2"}))
        patient.preinstall(name, "3.0", {f"{name}/__init__.py": "3"})
        theirs = patient.state()
        with pytest.raises(TorchmendError, match="run the command again"):
            transaction.commit()
    assert patient.everything() == theirs


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
@pytest.mark.parametrize("link", ["plain-1.dist-info", "other-1.dist-info"])
def test_a_record_that_links_to_nowhere_is_no_obstacle(shop, link):  # noqa: F811
    (shop.site / link).symlink_to("nowhere")
    before = shop.state()
    shop.sells("plain", "1")
    assert shop.change("install", "plain")["status"] == "changed"
    assert (shop.site / "plain-1.dist-info/METADATA").is_file()
    torchmend.undo(shop.prefix)
    assert shop.state() == before


@pytest.mark.parametrize("at_rename", [1, 3, 9])
def test_ctrl_c_lets_an_undo_finish_and_says_so(tmp_path, monkeypatch, at_rename):
    patient = operation.prepare(tmp_path)
    before, renames, rename = patient.everything(), [], disk.rename
    operation.apply(patient)

    def interrupted(*paths):
        rename(*paths)
        renames.append(paths)
        if len(renames) >= at_rename:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(disk, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt, match="finished first"):
        patient.undo()
    assert patient.everything() == before


def installed_later(env, *package, **details):
    env.has(*package, **details)
    (journal,) = env.prefix.glob(".torchmend/*.jsonl")
    later = journal.stat().st_mtime + 1
    os.utime(next(env.site.glob(f"{package[0]}-*")), (later, later))


@pytest.mark.parametrize(("before", "need"), [(None, "base"), ("1", "base>=2")])
def test_undo_does_not_silently_take_away_what_a_later_package_needs(shop, before, need):  # noqa: F811
    if before:
        shop.has("base", before)
    shop.change("install", shop.wheel("base", "2"))
    installed_later(shop, "app", "1", requires=[need])
    status, text = shop.run("undo", "--yes")
    assert (status, f"needs {need}" in text, shop.versions()["base"]) == (1, True, "2")
    status, text = shop.run("undo", "--yes", "--allow-breaking")
    assert (status, "Warning: app 1" in text, shop.versions().get("base")) == (0, True, before)


def test_needs_that_are_older_or_still_met_do_not_stop_undo(shop):  # noqa: F811
    shop.has("base", "1")
    shop.has("older", "1", requires=["base>=2"])
    shop.change("install", shop.wheel("base", "2"))
    installed_later(shop, "app", "1", requires=["base>=1"])
    assert torchmend.undo(shop.prefix)


def test_the_command_that_a_refusal_prints_leads_back(shop):  # noqa: F811
    shop.has("base", "1")
    shop.sells("base", "1")
    shop.change("install", shop.wheel("base", "2"))
    shutil.rmtree(shop.site / "base-2.dist-info")
    shop.has("base", "3")
    status, text = shop.run("undo", "--yes")
    assert (status, "torchmend install base==1" in text, "--prune" in text) == (1, True, True)
    assert shop.change("install", "base==1")["ok"]
