import os
import subprocess
import sys

from tests.commands.surface import parsers
from tests.mend.shop import shop  # noqa: F401
from torchmend.commands.main import main


def python(*words):
    return subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)


def test_every_command_takes_it():
    assert all("--verbose" in parser.format_help() for parser in parsers(main).values())


def test_it_tells_what_was_looked_at_run_fetched_and_moved_but_no_password(shop):  # noqa: F811
    shop.server.publish(shop.wheel("plain", "1"), metadata=True)
    shop.server.login = "ann:hunter2"
    index = shop.server.url.replace("://", "://ann:hunter2@") + "/simple"
    flags = "--python", shop.prefix, "--yes", "--json", "--verbose", "--extra-index-url", index
    done = python("-m", "torchmend", "install", "plain", *flags)
    assert (done.returncode, done.stdout[0]) == (0, "{")
    for news in (f"looking at {shop.prefix}", "fetching http", "moving in"):
        assert news in done.stderr
    assert "hunter2" not in done.stderr


def test_without_it_a_repeat_check_does_not_even_import_logging(shop):  # noqa: F811
    for path in (shop.prefix, *shop.prefix.rglob("*")):
        if not path.is_symlink():
            os.utime(path, (0, 0))  # results of young files are not cached
    for _ in range(2):
        done = python("-X", "importtime", "-m", "torchmend", "check", "--python", shop.prefix)
    assert "torchmend.commands" in done.stderr
    assert " logging" not in done.stderr
