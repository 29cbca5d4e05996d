"""Plug-ins in the remembered states, with real git."""

import shlex
import shutil
import subprocess

import pytest

import torchmend
from tests.builders import write
from tests.mend.test_programs import app, node, shop  # noqa: F401

# ruff: noqa: F811


def test_the_plugin_that_asked_for_the_guilty_release_is_named(app):
    assert torchmend.check(app.prefix).ok
    node(app, "Calm", "import pixels", "pixels")
    node(app, "New", "from pixels import new", "pixels>=1.1")
    app.moves("pixels", "2.0", {"pixels/__init__.py": "new = 1"})
    (error,) = torchmend.check(app.prefix).errors
    assert error.changes[0].story.startswith("pixels went from 1.0 to 2.0 since")
    assert error.changes[0].story.endswith("; New asks for pixels>=1.1")
    # Going back would break the new one.
    assert [(p.name, p.new) for p in torchmend.fix(app.prefix, verify=False).packages] == [
        ("pixels", "1.1")
    ]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("packed", [False, True])
def test_an_update_of_a_plugin_is_named_and_restore_prints_the_way_back(app, packed):
    folder = app.home / "custom_nodes/Old"

    def git(*words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        done = subprocess.run(["git", *who, *words], cwd=folder, check=True, capture_output=True)
        return done.stdout.decode().strip()

    git("init")
    git("add", ".")
    git("commit", "-m", "First")
    first = git("rev-parse", "HEAD")
    git("pack-refs", "--all" if packed else "--no-prune")
    assert torchmend.check(app.prefix).ok
    write(folder / "__init__.py", "from pixels import gone\nNODE_CLASS_MAPPINGS = {}\n")
    git("commit", "-am", "Second")
    (change,) = torchmend.check(app.prefix).errors[0].changes
    assert (change.name, change.old, change.new) == (
        "Old",
        first[:12],
        git("rev-parse", "HEAD")[:12],
    )
    outcome = torchmend.restore(app.prefix)
    assert not outcome.ok
    (advice,) = outcome.advice
    git(*shlex.split(advice.commands[0])[3:])
    assert torchmend.check(app.prefix).ok
