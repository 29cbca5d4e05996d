"""What is remembered of an environment, and what is said of it later."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

import pytest

import torchmend
from tests.builders import write
from tests.mend.shop import GOOD_TRITON, TORCH, TRITON, shop  # noqa: F401
from torchmend.commands.history import history
from torchmend.mend.past.states import MAX_STATES, data_folder

TRITON_FILES = {"triton/__init__.py": ""}


@pytest.fixture
def env(shop, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("TORCHMEND_DATA_DIR", str(tmp_path / "data"))
    shop.has_torch(requires=[f"triton=={GOOD_TRITON}; platform_system == 'Linux'"])
    shop.has(TRITON, GOOD_TRITON, TRITON_FILES)
    shop.has("plain", "1")
    return shop


def drift(env):
    env.moves(TRITON, "3.6.0", TRITON_FILES)
    env.moves("plain", "2")


def blamed(env):
    (error,) = torchmend.check(env.prefix).errors
    return error.changes


def notes():
    return list(Path(data_folder()).glob("states/*/*"))


def test_a_finding_names_the_guilty_change_and_not_the_harmless_one(env):
    before = env.state()
    assert torchmend.check(env.prefix).ok
    assert env.state() == before
    drift(env)
    for _ in range(2):
        (change,) = blamed(env)
        assert (change.name, change.old, change.new) == (TRITON, GOOD_TRITON, "3.6.0")
    assert f"Changed: {TRITON} went from {GOOD_TRITON} to 3.6.0 since" in env.run("check")[1]
    log = "ImportError: cannot import name 'triton_key' from 'triton.compiler.compiler'"
    assert torchmend.explain(log, python=env.prefix).errors[0].changes == (change,)
    assert len(notes()) == 2


def test_it_is_named_although_another_error_was_always_there(env):
    env.has("peft", "0.9.0", {"peft/__init__.py": "from torch.version import gone"}, ["torch"])
    torchmend.check(env.prefix)
    drift(env)
    changes = {f.packages[0]: f.changes for f in torchmend.check(env.prefix).errors}
    assert (changes["peft"], changes[TRITON][0].new) == ((), "3.6.0")


def test_an_upgrade_that_was_seen_to_be_harmless_is_not_blamed_for_a_later_fault(env):
    torchmend.check(env.prefix)
    env.moves("peft", "0.9.0", {"peft/__init__.py": "from torch.version import cuda"}, ["torch"])
    assert torchmend.check(env.prefix).ok
    write(env.site / "peft/__init__.py", "from torch.version import gone")
    assert blamed(env) == ()


def test_the_notes_are_bounded_and_the_last_good_one_stays(env):
    torchmend.check(env.prefix)
    drift(env)
    for version in range(3, MAX_STATES + 6):
        env.moves("plain", str(version))
        changes = blamed(env)
    assert (len(notes()), changes[0].old) == (MAX_STATES, GOOD_TRITON)


@pytest.mark.parametrize("damage", ["", "[1]", '{"format": 3, "number": 1}', '{"versions": 5}'])
def test_a_damaged_or_later_note_is_passed_over_and_kept(env, damage):
    torchmend.check(env.prefix)
    (path,) = notes()
    path.write_text(damage)
    drift(env)
    assert (blamed(env), path.read_text()) == ((), damage)


def test_a_data_folder_that_cannot_be_written_does_no_harm(env, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHMEND_DATA_DIR", str(write(tmp_path / "a-file") / "below"))
    assert env.run("check")[0] == env.run("history")[0] == 0


def test_no_login_of_an_origin_is_noted(env):
    origin = {"url": "https://ann:hunter2@example.org/plain-1.zip?sig=hunter3", "archive_info": {}}
    write(env.site / "plain-1.dist-info/direct_url.json", json.dumps(origin))
    torchmend.check(env.prefix)
    assert json.loads(notes()[0].read_text())["origins"] == {
        "plain": "https://example.org/plain-1.zip"
    }


def test_the_first_releases_good_state_carries_over(env):
    prefix = os.fsencode(os.path.normcase(os.path.realpath(env.prefix)))
    name = hashlib.sha256(prefix).hexdigest()[:16]
    good = {"time": "2025-12-24T12:00:00+00:00", "versions": env.versions(), "format": 1}
    write(Path(os.environ["TORCHMEND_CACHE_DIR"], "states", f"{name}-good.json"), json.dumps(good))
    drift(env)
    assert "to 3.6.0 since 24 December 2025" in blamed(env)[0].story


def managers(versions):
    pips = {f"{name}=={version}": "" for name, version in versions.items()}
    return {"comfyui": "abc", "git_custom_nodes": {}, "cnr_custom_nodes": {}, "pips": pips}


def desktops(versions):
    return {"createdAt": "2025-12-24T12:00:00.000Z", "customNodes": [], "pipPackages": versions}


MANAGER = "user/__manager/snapshots/2025-12-24_12-00-00_autosave.json"


@pytest.mark.parametrize(
    ("path", "form", "who"),
    [
        (MANAGER, managers, "ComfyUI-Manager"),
        ("../.launcher/snapshots/a.json", desktops, "Comfy Desktop"),
    ],
)
def test_on_first_use_a_launchers_snapshot_is_the_past(env, path, form, who):
    snapshot = json.dumps(form(env.versions()))
    drift(env)
    env.prefix = Path(
        shutil.move(env.prefix, write(env.prefix.parent / "ComfyUI/x").with_name("env"))
    )
    write(env.prefix.parent / path, snapshot)
    write((env.prefix.parent / path).with_name("cut.json"), snapshot[:-9])
    assert f"to 3.6.0 since 24 December 2025, the day of {who}'s snapshot" in blamed(env)[0].story


def test_a_snapshot_of_another_environment_is_not(env):
    other = {TRITON: GOOD_TRITON, "aiohttp": "3.1", "kornia": "0.7", "einops": "0.8"}
    write(env.prefix.parent / MANAGER, json.dumps(managers(other)))
    drift(env)
    assert blamed(env) == ()


def test_with_no_past_at_all_the_times_of_the_installs_tell(env):
    last_year = time.time() - 400 * 86400
    env.moves(TRITON, "3.6.0", TRITON_FILES)
    for name in ("torch", "plain"):
        os.utime(next(env.site.glob(f"{name}-*")), (last_year, last_year))
    assert "3.6.0 came after most other packages" in blamed(env)[0].story
    assert f"Installed later than most packages {TRITON} 3.6.0" in env.run("history")[1]


def test_history_shows_others_changes_among_ours(env):
    torchmend.check(env.prefix)
    env.moves("plain", "2")
    env.change("install", env.wheel("ours", "1"))
    env.change("install", env.wheel("undone", "1"))
    torchmend.undo(env.prefix)
    env.moves("plain", "3")
    found = history(env.prefix)
    assert [[(p.name, p.new) for p in change.packages] for change in found.others] == [
        [("plain", "3")],
        [("plain", "2")],
    ]
    assert [change.summary for change in found.changes] == ["Install ours"]


@pytest.mark.parametrize("form", ["freeze", "utf-16", "report", "manager"])
def test_history_compares_with_another_machine(env, tmp_path, form):
    env.has("pywin32", "306")
    env.has("cmake", "3.31.0")
    freeze = "".join(f"{name}=={version}\r\n" for name, version in env.versions().items())
    saved = {
        "freeze": freeze,
        "utf-16": freeze.encode("utf-16"),
        "report": torchmend.report(env.prefix),
        "manager": json.dumps(managers(env.versions())),
    }
    other = write(tmp_path / "other.txt", saved[form])
    assert "No difference" in env.run("history", "--against", other)[1]
    drift(env)
    env.has("added", "1")
    text = env.run("history", "--against", other)[1]
    assert f"here {TRITON} {GOOD_TRITON} 3.6.0 added absent 1 plain 1 2 `" in text


def test_what_a_short_list_leaves_out_is_no_difference(env, tmp_path):
    text = env.run("history", "--against", write(tmp_path / "r.txt", f"torch=={TORCH}+cu128"))[1]
    assert "No difference. The file seems to list only some" in text
    assert env.run("history", "--against", write(tmp_path / "odd.txt", "Hello."))[0] == 2
