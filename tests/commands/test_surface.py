"""What programs rely on: the surface of the first release, and a keyword for every flag."""

import inspect
import sys
from pathlib import Path

import pytest

import torchmend
from tests.commands.surface import parsers, surface
from tests.index.server import forget_settings
from tests.mend.shop import GOOD_TRITON, TRITON, shop  # noqa: F401
from torchmend.commands.main import COMMANDS, main

# These choose how a result is shown or asked for; the functions never print or prompt.
PRESENTATION = {"help", "json", "yes", "verbose", "export"}
# explain() takes the log's text, and reads no environment unless one is named.
OTHERWISE = {"explain": {"log", "no_env"}}


def test_nothing_of_the_first_release_is_gone(tmp_path, monkeypatch):
    forget_settings(monkeypatch)
    monkeypatch.setenv("CC", sys.executable)
    released = Path(__file__).with_name("surface.txt").read_text().splitlines()
    now = surface(main, tmp_path)
    assert [line for line in released if line not in now] == []
    required = {line for line in now if line.startswith("parameter") and line.endswith("required")}
    functions = {line.split()[1] for line in released if line.startswith("parameter")}
    assert {line for line in required if line.split()[1] in functions} <= set(released)


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() & torchmend.__all__))
def test_every_flag_has_its_keyword(command):
    flags = {action.dest for action in parsers(main)[command]._actions}
    keywords = inspect.signature(getattr(torchmend, command)).parameters
    assert flags - PRESENTATION - OTHERWISE.get(command, set()) <= keywords.keys()


def test_an_extra_index_reaches_pip(shop):  # noqa: F811
    shop.sells("plain", "1", index="extra")
    assert not torchmend.install("plain", shop.prefix, verify=False).ok
    extra = f"{shop.server.url}/extra"
    assert torchmend.install("plain", shop.prefix, verify=False, extra_index_url=extra).ok
