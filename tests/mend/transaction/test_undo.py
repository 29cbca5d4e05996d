import json
import os
import shutil
from pathlib import Path

import pytest

from tests.mend.transaction import operation
from tests.mend.transaction.patient import Patient, make_wheel, write
from torchmend.mend.transaction.history import changes, prune, undo_last
from torchmend.model.change import Change, PackageChange
from torchmend.model.errors import TorchmendError
from torchmend.observe.environment.journal import interrupted_change
from torchmend.system.files import FileView

FORMAT_1 = Path(__file__).with_name("format_1.jsonl")


@pytest.fixture
def changed(tmp_path):
    patient = operation.prepare(tmp_path)
    patient.before = patient.everything()
    operation.apply(patient)
    return patient


def test_changes_are_taken_back_newest_first(patient, tmp_path):
    states = []
    for version in "123":
        states.append(patient.state())
        patient.change(
            make_wheel(tmp_path, "kern", version, {"kern/a.py": version}), summary=version
        )
    assert [change.summary for change in changes(patient.store)] == ["3", "2", "1"]
    for version in "321":
        assert patient.undo().summary == version
        assert patient.state() == states.pop()
    assert patient.undo() is None
    assert not (patient.prefix / ".torchmend").exists()


@pytest.mark.parametrize(
    ("path", "how"),
    [
        ("kern/__init__.py", "changed"),
        ("kern/more/mine.py", "added"),
        ("spare/b.py", "added"),
        ("kern-2.0.dist-info/METADATA", "deleted"),
    ],
)
def test_undo_refuses_where_files_have_changed_since(changed, path, how):
    file = changed.site / path
    if how == "deleted":
        file.unlink()
    else:
        write(file, "wen")  # as long as the original
    before = changed.everything()
    with pytest.raises(TorchmendError, match=rf"{file.name} \({how}\)"):
        changed.undo()
    assert changed.everything() == before


def test_later_bytecode_and_unrelated_packages_do_not_stop_undo(changed):
    write(changed.site / "kern/more/__pycache__/b.cpython-312.pyc")
    changed.preinstall("later", "1.0", {"ns/later/z.so": "z"})
    changed.undo()
    assert (changed.site / "kern/__init__.py").read_text() == "old"
    assert (changed.site / "ns/later/z.so").read_text() == "z"


@pytest.mark.parametrize(
    "lost", ["env/.torchmend/0001/old/0", "env/.torchmend/0001", "base/.torchmend-*"]
)
def test_undo_refuses_when_its_backup_is_gone(changed, lost):
    (folder,) = changed.root.glob(lost)
    folder.rename(changed.root.parent / "elsewhere")
    before = changed.state()
    with pytest.raises(TorchmendError, match="gone"):
        changed.undo()
    assert changed.state() == before


def test_undo_works_after_everything_was_moved(changed, tmp_path):
    moved = Patient(changed.root.rename(tmp_path / "on another stick"))
    moved.undo()
    assert moved.everything() == changed.before


def test_undo_takes_back_only_the_change_that_was_agreed_to(changed, tmp_path):
    (agreed,) = changes(changed.store)
    changed.change(make_wheel(tmp_path, "later", "1", {}))
    with pytest.raises(TorchmendError, match="just changed"):
        undo_last(changed.store, agreed)


def test_prune_forgets_the_oldest_and_changes_no_package(changed, tmp_path):
    changed.change(make_wheel(tmp_path, "later", "1", {}), summary="Later")
    state = changed.state()
    assert prune(changed.store, keep=1) == 1
    assert [change.summary for change in changes(changed.store)] == ["Later"]
    assert prune(changed.store) == 1
    assert changed.everything() == state


@pytest.mark.parametrize("name", ["0001.jsonl", "pending.jsonl"])
def test_a_journal_of_format_1_keeps_opening(patient, name):
    kept = patient.prefix / ".torchmend"
    write(patient.prefix / "site/kern/a.py", "new")
    write(patient.base / "runtime.dll", "new")
    write(kept / "0001/old/0/a.py", "old")
    (kept / "0001/new/site").mkdir(parents=True)
    write(patient.base / ".torchmend-0123abcd/old/1", "old")
    (patient.base / ".torchmend-0123abcd/new").mkdir()
    shutil.copy(FORMAT_1, kept / name)
    packages = (PackageChange("kern", "1.0", "2.0"),)
    assert patient.undo() == Change(
        1, "2026-12-25T08:00:00+00:00", "Install kern 2.0", packages, (), name == "pending.jsonl"
    )
    assert (patient.prefix / "site/kern/a.py").read_text() == "old"
    assert (patient.base / "runtime.dll").read_text() == "old"
    assert patient.everything() == patient.state()


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ('"format": 1', '"format": 3', "newer torchmend"),
        ('"site/kern"', '"../../kern"', "leads out of the environment"),
        (".torchmend-0123abcd", "Lib", "not one of torchmend's folders"),
        ('"move": "in"', '"move": 7', "damaged"),
        ("{", "", "damaged"),
    ],
)
def test_a_journal_that_cannot_be_followed_changes_nothing(patient, old, new, why):
    write(Path(patient.store.pending), FORMAT_1.read_text().replace(old, new))
    write(patient.prefix / ".torchmend/0001/old/0/a.py", "old")
    before = patient.everything()
    assert interrupted_change(FileView(), str(patient.prefix))
    with pytest.raises(TorchmendError, match=why):
        patient.undo()
    assert patient.everything() == before


def test_prune_is_the_way_out_of_a_damaged_journal(patient):
    before = patient.everything()
    write(Path(patient.store.pending), json.dumps([]))
    assert prune(patient.store) == 1
    assert patient.everything() == before
    assert not os.path.exists(patient.store.root)
