import pytest

from tests.mend.shop import GOOD_TRITON, TORCH, TRITON, shop  # noqa: F401
from torchmend.commands import changing
from torchmend.commands.fix import fix

TRITON_FILES = {"triton/__init__.py": ""}


@pytest.fixture
def broken(shop):  # noqa: F811
    shop.has_torch(requires=[f"triton=={GOOD_TRITON}; platform_system == 'Linux'"])
    shop.has(TRITON, "3.6.0", TRITON_FILES)
    shop.remedy = shop.sells(TRITON, GOOD_TRITON, TRITON_FILES)
    return shop


def test_only_the_culprit_changes_once_and_undo_restores_it(broken):
    before = broken.state()
    outcome = fix(broken.prefix, verify=False)
    assert (outcome.ok, outcome.status) == (True, "changed")
    assert [finding.code for finding in outcome.mended] == ["triton-torch-mismatch"]
    assert broken.versions() == {"torch": f"{TORCH}+cu128", TRITON: GOOD_TRITON}
    assert not broken.server.asked_for("torch")
    assert fix(broken.prefix, verify=False).status == "unchanged"
    assert broken.run("undo", "--yes")[0] == 0
    assert broken.state() == before


@pytest.mark.parametrize(
    ("flags", "status", "says"), [([], 1, "Add --yes"), (["--dry-run"], 0, "unverified")]
)
def test_without_a_yes_nothing_is_fetched_or_changed(broken, flags, status, says):
    before = broken.state()
    result, text = broken.run("fix", *flags)
    assert (result, says in text, f"install {TRITON}" in text) == (status, True, True)
    assert (broken.state(), broken.server.requests) == (before, [])


def test_a_no_at_the_terminal_comes_after_the_exact_change_and_leaves_nothing(broken, monkeypatch):
    monkeypatch.setattr(changing, "can_ask", lambda: True)
    monkeypatch.setattr(changing, "confirm", lambda question: False)
    before = broken.state()
    status, text = broken.run("fix")
    assert (status, f"3.6.0 -> {GOOD_TRITON}" in text, broken.state()) == (1, True, before)


@pytest.mark.parametrize("separate_metadata", [False, True], ids=["by-pip", "by-torchmend"])
@pytest.mark.parametrize("mishap", ["broke off", "hash"])
def test_a_bad_download_changes_nothing(broken, mishap, separate_metadata):
    server, before = broken.server, broken.state()
    server.pages.clear()
    server.publish(broken.remedy, sha256="0" * 64 * (mishap == "hash"), metadata=separate_metadata)
    if mishap == "broke off":
        server.cut_after[f"/files/{broken.remedy.name}"], server.ranges = 100, False
    report = broken.change("fix")
    assert (report["status"], mishap in report["problem"]) == ("failed", True), report
    assert broken.state() == before


def test_another_packages_requirement_is_respected_and_named(broken):
    broken.has("picky", "1", requires=[f"{TRITON}>=3.6"])
    before = broken.state()
    report = broken.change("fix")
    assert "picky 1 requires" in report["problem"]
    assert broken.state() == before


def test_a_change_that_fails_its_verification_is_taken_back(broken):
    broken.server.pages.clear()
    broken.sells(TRITON, GOOD_TRITON, {"triton/__init__.py": "int('no number')"})
    before = broken.state()
    report = broken.change("fix", verify=True)
    assert (report["status"], report["verified"]) == ("failed", False)
    assert "taken back" in report["problem"]
    assert broken.state() == before


def test_a_users_own_file_is_left_to_the_user(shop, tmp_path):  # noqa: F811
    shop.has_torch()
    (tmp_path / "torch.py").touch()
    (shop.site / "mine.pth").write_text(f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n")
    before = shop.state()
    status, text = shop.run("fix", "--yes")
    assert (status, "module-shadowed" in text, shop.state()) == (1, True, before)


def test_an_unknown_code_is_bad_usage(broken):
    assert broken.run("fix", "--only", "no-such-code")[0] == 2


def needing(name):
    return {"peft/__init__.py": f"from torch.version import {name}\n"}


def test_a_version_that_no_table_knows_is_searched_for(shop):  # noqa: F811
    shop.has_torch()
    shop.has("peft", "0.9.0", needing("added_later"), ["torch"])
    for minor, name in enumerate(["cuda"] * 8 + ["added_later"] * 2):
        shop.sells("peft", f"0.{minor}.0", needing(name), ["torch"])
    assert shop.change("fix")["ok"]
    assert shop.versions()["peft"] == "0.7.0"


def test_a_package_of_the_users_own_is_not_swapped_for_a_namesake(shop):  # noqa: F811
    shop.has_torch()
    shop.has("mine", "0.1", {"mine/__init__.py": "from torch.version import gone\n"}, ["torch"])
    shop.sells("mine", "3.0")
    assert "torchmend build" in shop.change("fix")["problem"]
    assert shop.versions()["mine"] == "0.1"


def test_a_fault_that_the_first_one_hid_is_mended_in_the_same_change(shop):  # noqa: F811
    shop.has_torch()
    source = {"peft/__init__.py": "import first\nimport second\n"}
    shop.has("peft", "0.9.0", source, ["torch", "first", "second"])
    shop.sells("first", "1")
    shop.sells("second", "1")
    report = shop.change("fix")
    assert [package["name"] for package in report["change"]["packages"]] == ["first", "second"]
