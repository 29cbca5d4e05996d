import os
import shutil
import stat
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.mend.transaction.patient import WINDOWS, Patient, fingerprint, make_wheel, write
from torchmend.mend.stand_in_wheel import write_stand_in
from torchmend.mend.transaction.journal import read_journal
from torchmend.mend.transaction.transaction import open_transaction
from torchmend.model.change import PackageChange
from torchmend.model.environment import Distribution
from torchmend.model.errors import TorchmendError
from torchmend.model.snapshot import STAND_IN_SUMMARY

posix_only = pytest.mark.skipif(WINDOWS, reason="needs POSIX links and modes")


def steps_of(patient):
    site = patient.site.relative_to(patient.prefix).as_posix() + "/"
    steps = read_journal(patient.store.finished(1)).steps
    return {(step.move, step.path.removeprefix(site)) for step in steps}


def test_a_package_is_swapped_by_whole_folders(patient, tmp_path):
    patient.preinstall("kern", "1.0", {f"kern/sub/m{n}.py": "old" for n in range(20)})
    write(patient.site / "kern/sub/__pycache__/m1.cpython-312.pyc")
    change = patient.change(make_wheel(tmp_path, "kern", "2.0", {"kern/new.py": "new"}))
    assert change.packages == (PackageChange("kern", "1.0", "2.0"),)
    assert os.listdir(patient.site / "kern") == ["new.py"]
    assert steps_of(patient) == {
        ("out", "kern"),
        ("out", "kern-1.0.dist-info"),
        ("in", "kern"),
        ("in", "kern-2.0.dist-info"),
    }


def test_nothing_committed_leaves_no_trace(patient, tmp_path):
    before = patient.everything()
    with open_transaction(patient.snapshot, "Test") as transaction:
        transaction.add_wheel(make_wheel(tmp_path, "kern", "2.0", {"kern.py": ""}))
    assert patient.change() is None
    assert patient.everything() == before


def test_the_view_shows_the_result_and_reset_forgets_it(patient, tmp_path):
    patient.preinstall("kern", "1.0", {"kern/old.py": "old"})
    wheels = [make_wheel(tmp_path, "kern", version, {"kern/new.py": version}) for version in "23"]
    site = str(patient.site)
    with open_transaction(patient.snapshot, "Test") as transaction:
        transaction.add_wheel(wheels[0])
        transaction.add_file(patient.site / "extra.pth", b"")
        view = transaction.view()
        assert list(view.entries(site)) == ["extra.pth", "kern", "kern-2.dist-info"]
        assert list(view.entries(os.path.join(site, "kern"))) == ["new.py"]
        assert view.read_text(os.path.join(site, "kern", "new.py")) == "2"
        transaction.reset()
        assert list(transaction.view().entries(site)) == patient.packages()
        transaction.add_wheel(wheels[1])
        transaction.add_wheel(wheels[0])
        transaction.commit()
    assert patient.packages() == ["kern", "kern-2.dist-info"]
    assert (patient.site / "kern/new.py").read_text() == "2"


def test_take_back_after_a_failed_verification(patient, tmp_path):
    before = patient.everything()
    with open_transaction(patient.snapshot, "Test") as transaction:
        transaction.add_wheel(make_wheel(tmp_path, "kern", "2.0", {"kern.py": ""}))
        transaction.commit()
        write(patient.site / "__pycache__/kern.cpython-312.pyc")
        transaction.take_back()
    assert patient.everything() == before


def test_removal_spares_shared_files_and_the_users_own(patient, tmp_path):
    outside = write(tmp_path / "thesis.txt")
    linux = {"triton/__init__.py": "", "triton/lib.so": "", "triton/only/x.py": ""}
    linux = patient.preinstall("triton", "3.2", linux)
    patient.preinstall("triton-windows", "3.2", {"triton/__init__.py": "", "triton/lib.pyd": ""})
    write(patient.site / "triton/only/mine.py")
    with open(os.path.join(linux.metadata_path, "RECORD"), "a") as record:
        record.write(f"{outside},,\n{os.path.relpath(outside, patient.site)},,\ntriton,,\n")
    patient.change(remove=[linux])
    assert sorted(os.listdir(patient.site / "triton")) == ["__init__.py", "lib.pyd", "only"]
    assert os.listdir(patient.site / "triton/only") == ["mine.py"]
    assert outside.exists()


def test_a_users_module_is_not_overwritten_but_a_leftover_is(patient, tmp_path):
    wheel = make_wheel(tmp_path, "kern", "2.0", {"kern.py": "theirs", "pack/a.py": "new"})
    write(patient.site / "pack/a.py", "left by a broken uninstall")
    mine = write(patient.site / "kern.py", "mine")
    with pytest.raises(TorchmendError, match=r"kern\.py is in the way"):
        patient.change(wheel)
    mine.unlink()
    patient.change(wheel)
    assert (patient.site / "pack/a.py").read_text() == "new"


def test_a_package_that_was_deleted_by_hand_can_be_installed_again(patient, tmp_path):
    patient.change(make_wheel(tmp_path, "kern", "1.0", {}, "[console_scripts]\nkern = kern:old"))
    shutil.rmtree(patient.site / "kern-1.0.dist-info")
    patient.change(make_wheel(tmp_path, "kern", "2.0", {}, "[console_scripts]\nkern = kern:new"))
    (script,) = patient.scripts.glob("kern*")
    assert b"import new" in script.read_bytes()


def test_a_wheel_cannot_replace_the_interpreter(patient, tmp_path):
    patient.preinstall("kern", "1.0", {})
    wheel = make_wheel(tmp_path, "kern", "2.0", {"kern-2.0.data/scripts/python": "not Python"})
    with pytest.raises(TorchmendError, match="python is in the way"):
        patient.change(wheel)


@pytest.mark.parametrize("known_by", ["INSTALLER", "conda-meta"])
def test_condas_files_are_left_to_conda(patient, tmp_path, known_by):
    kern = patient.preinstall("kern", "1.0", {"kern/a.py": ""})
    listed = '["lib/site-packages/kern-1.0.dist-info/RECORD"]' if known_by == "conda-meta" else "[]"
    write(patient.prefix / "conda-meta/py-kern-1.0-0.json", listed)
    if known_by == "INSTALLER":
        write(patient.site / "kern-1.0.dist-info/INSTALLER", "conda\n")
    for wheels, remove in (
        ([], [kern]),
        ([make_wheel(tmp_path, "kern", "2.0", {})], []),
        ([make_wheel(tmp_path, "rival", "2.0", {"kern/a.py": "mine"})], []),
    ):
        with pytest.raises(TorchmendError, match="installed by conda"):
            patient.change(*wheels, remove=remove)
    assert patient.change(make_wheel(tmp_path, "unrelated", "1", {"unrelated.py": ""}))


def test_a_package_without_a_record_can_be_reinstalled_but_not_removed(patient, tmp_path):
    kern = patient.preinstall("kern", "1.0", {"kern.py": "damaged"})
    (patient.site / "kern-1.0.dist-info/RECORD").unlink()
    with pytest.raises(TorchmendError, match="no list of its files"):
        patient.change(remove=[kern])
    patient.change(make_wheel(tmp_path, "kern", "2.0", {"kern.py": "whole"}))
    assert patient.packages() == ["kern-2.0.dist-info", "kern.py"]


def test_an_egg_info_install_is_replaced(patient, tmp_path):
    write(patient.site / "kern/old.py")
    write(patient.site / "kern-1.0-py3.12.egg-info/installed-files.txt", "../kern/old.py\n")
    change = patient.change(make_wheel(tmp_path, "kern", "2.0", {"kern.py": ""}))
    assert change.packages == (PackageChange("kern", "1.0", "2.0"),)
    assert patient.packages() == ["kern-2.0.dist-info", "kern.py"]


def test_a_package_of_another_environment_is_not_removed(patient, tmp_path):
    theirs = Patient(tmp_path / "other").create().preinstall("kern", "1.0", {"kern.py": ""})
    with pytest.raises(TorchmendError, match="outside this environment"):
        patient.change(remove=[theirs])
    gone = Distribution("kern", "1.0", str(patient.site / "kern-1.0.dist-info"))
    with pytest.raises(TorchmendError, match="no longer installed"):
        patient.change(remove=[gone])


def test_stale_bytecode_survives_neither_the_change_nor_its_undo(patient, tmp_path):
    patient.preinstall("kern", "1.0", {"kern.py": "1", "dropped.py": ""})
    write(patient.site / "dropped.pyc")
    bytecode = write(patient.site / "__pycache__/kern.cpython-312.pyc", "of 1")
    unrelated = write(patient.site / "__pycache__/kernel.cpython-312.pyc")
    before = patient.everything()
    patient.change(make_wheel(tmp_path, "kern", "2.0", {"kern.py": "2"}))
    assert os.listdir(bytecode.parent) == [unrelated.name]
    assert "dropped.pyc" not in patient.packages()
    write(bytecode, "of 2")
    write(bytecode.with_name("kern.cpython-312.opt-1.pyc"), "of 2")
    patient.undo()
    assert patient.everything() == before


def test_a_hard_linked_twin_is_untouched(patient, tmp_path):
    patient.preinstall("kern", "1.0", {"kern/a.py": "old"})
    write(patient.prefix / "pip.conf", "old")
    twin = shutil.copytree(patient.root, tmp_path / "twin", copy_function=os.link)
    before = fingerprint(twin)
    with open_transaction(patient.snapshot, "Test") as transaction:
        transaction.add_wheel(make_wheel(tmp_path, "kern", "1.0", {"kern/a.py": "new"}))
        transaction.add_file(patient.prefix / "pip.conf", b"new")
        transaction.commit()
    assert fingerprint(twin) == before


@posix_only
def test_nothing_is_changed_through_a_link(patient, tmp_path):
    patient.preinstall("kern", "1.0", {"kern/a.py": "my checkout"})
    (patient.site / "kern").rename(tmp_path / "checkout")
    (patient.site / "kern").symlink_to(tmp_path / "checkout")
    with pytest.raises(TorchmendError, match="is a link"):
        patient.change(make_wheel(tmp_path, "kern", "2.0", {"kern/a.py": ""}))
    assert (tmp_path / "checkout/a.py").read_text() == "my checkout"


@posix_only
def test_a_replaced_file_keeps_its_mode(patient):
    write(patient.prefix / "pip.conf").chmod(0o600)
    with open_transaction(patient.snapshot, "Test") as transaction:
        transaction.add_file(patient.prefix / "pip.conf", b"new")
        transaction.commit()
    assert stat.S_IMODE((patient.prefix / "pip.conf").stat().st_mode) == 0o600


def test_the_base_python_needs_consent_and_the_rest_is_out_of_bounds(patient, tmp_path):
    with open_transaction(patient.snapshot, "Test") as transaction:
        with pytest.raises(TorchmendError, match="its own consent"):
            transaction.add_file(patient.base / "a.dll", b"")
        transaction.may_change_base = True
        for path in (tmp_path / "a.dll", patient.prefix / ".." / "env2" / "a.dll"):
            with pytest.raises(TorchmendError, match="outside the environment"):
                transaction.add_file(path, b"")


def test_environments_that_are_not_ours_to_change(patient, tmp_path):
    before = patient.everything()
    for snapshot, why in (
        (patient.described(externally_managed=True), "externally managed"),
        (patient.described(site_packages=str(tmp_path)), "outside its own folder"),
        (replace(patient.snapshot, foreign=True), "Run torchmend there"),
        (replace(patient.snapshot, origin="text"), "not a report"),
        (
            patient.described(
                prefix=str(tmp_path / "gone"), site_packages=str(tmp_path / "gone/s")
            ),
            "Cannot write",
        ),
    ):
        with pytest.raises(TorchmendError, match=why), open_transaction(snapshot, "Test"):
            pass
    assert patient.everything() == before


@pytest.mark.parametrize(
    "member",
    [
        "../escape.py",
        "kern/../../escape.py",
        "/escape.py",
        "C:/escape.py",
        "..\\escape.py",
        "kern-2.0.data/data/../../escape.py",
        "kern-2.0.data/data/.torchmend/pending.jsonl",
        "kern-2.0.data/elsewhere/escape.py",
        "kern-2.0.data",
        "other-1.dist-info/METADATA",
    ],
)
def test_a_wheel_with_a_bad_path_is_refused(patient, tmp_path, member):
    wheel = make_wheel(tmp_path, "kern", "2.0", {"kern/a.py": "", member: ""})
    before = fingerprint(tmp_path)
    with pytest.raises(TorchmendError, match=r"kern-2\.0-py3-none-any\.whl cannot be installed"):
        patient.change(wheel)
    assert fingerprint(tmp_path) == before


@pytest.mark.parametrize(
    "entry_points", ["[console_scripts]\n../../x = a:b", "]", "[gui_scripts]\nx = ?"]
)
def test_a_wheel_with_a_bad_script_is_refused(patient, tmp_path, entry_points):
    with pytest.raises(TorchmendError, match="cannot be installed"):
        patient.change(make_wheel(tmp_path, "kern", "2.0", {}, entry_points))


def test_a_wrong_hash_is_refused_unless_the_publisher_vouches_for_the_archive(patient, tmp_path):
    wheel = make_wheel(tmp_path, "kern", "2.0", {"kern.py": "a"}, tampered={"kern.py": b"b"})
    with pytest.raises(TorchmendError, match=r"kern\.py does not have the hash"):
        patient.change(wheel)
    with open_transaction(patient.snapshot, "Test") as transaction:
        transaction.add_wheel(wheel, digest_checked=True)
        assert transaction.commit()


def test_a_damaged_wheel_is_refused(patient, tmp_path):
    wheel = make_wheel(tmp_path, "kern", "2.0", {"kern.py": "payload"})
    whole, before = wheel.read_bytes(), patient.everything()
    for damaged in (b"", whole[: len(whole) // 2], whole.replace(b"payload", b"PAYLOAD")):
        wheel.write_bytes(damaged)
        with pytest.raises(TorchmendError, match="cannot be installed"):
            patient.change(wheel)
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("kern-2.0.dist-info/RECORD", "")
    with pytest.raises(TorchmendError, match="METADATA"):
        patient.change(wheel)
    assert patient.everything() == before


def test_paths_past_windows_limit(patient, tmp_path):
    before = patient.everything()
    patient.change(make_wheel(tmp_path, "kern", "2.0", {"kern/" + "long name/" * 25 + "a.py": ""}))
    assert max(map(len, patient.state())) > 260
    patient.undo()
    assert patient.everything() == before


def test_the_stand_in_holds_only_metadata(patient, tmp_path):
    patient.change(write_stand_in(tmp_path, "3.2.0"))
    assert patient.packages() == ["triton-3.2.0.dist-info"]
    assert STAND_IN_SUMMARY in (patient.site / "triton-3.2.0.dist-info/METADATA").read_text()


def _without_clashes(paths):
    return {path for path in paths if not any(other.startswith(path + "/") for other in paths)}


_paths = st.lists(st.sampled_from(["a", "b", "c.py"]), min_size=1, max_size=3).map("/".join)
_file_sets = st.sets(_paths, max_size=6).map(_without_clashes)


@settings(max_examples=50)
@given(old=_file_sets, new=_file_sets, other=_file_sets)
def test_any_upgrade_gives_the_right_files_and_undoes_exactly(tmp_path_factory, old, new, other):
    root = tmp_path_factory.mktemp("upgrade")
    patient = Patient(root / "patient").create()
    apart = _without_clashes(old | other)
    old, other = old & apart, other & apart
    patient.preinstall("kern", "1", dict.fromkeys(old, "old"))
    patient.preinstall("other", "1", dict.fromkeys(other, "other"))
    before = patient.everything()
    wheel = make_wheel(root, "kern", "2", dict.fromkeys(new, "new"))
    if _without_clashes(new | other) != new | other:
        with pytest.raises(TorchmendError, match="in the way"):
            patient.change(wheel)
    else:
        patient.change(wheel)
        found = {
            path.relative_to(patient.site).as_posix(): path.read_text()
            for path in patient.site.rglob("*")
            if path.is_file() and not path.parent.name.endswith(".dist-info")
        }
        assert found == dict.fromkeys(other, "other") | dict.fromkeys(new, "new")
        patient.undo()
    assert patient.everything() == before
