import io
import json
import random

import pytest

from tests.builders import FakeEnv
from torchmend.commands.main import main
from torchmend.diagnose.log.excerpt import excerpt_of_stream
from torchmend.system.host import host_platform

LOG = "Traceback (most recent call last):\nAssertionError: Torch not compiled with CUDA enabled\n"
TRITON_KEY = "ImportError: cannot import name 'triton_key' from 'triton.compiler.compiler'\n"
FILLER = "step 12 of 90000, loss 0.1234\n" * 30_000


@pytest.fixture
def run(tmp_path, capsys):
    def run(log, *options):
        path = tmp_path / "error.log"
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        status = main(["explain", str(path), *map(str, options)])
        captured = capsys.readouterr()
        return status, captured.out + captured.err

    return run


def first_of(output):
    return json.loads(output)["findings"][0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
@pytest.mark.parametrize("filler", ["", FILLER], ids=["short", "long"])
def test_a_log_reads_alike_in_every_encoding(run, encoding, filler):
    text = f"{filler}错误\n{LOG}{filler}".replace("\n", "\r\n")
    status, output = run(text.encode(encoding), "--json")
    assert (status, first_of(output)["code"]) == (0, "torch-cpu-build")


def test_the_excerpt_of_a_long_log_is_bounded_and_keeps_the_traceback():
    traceback = '  File "/env/lib/site-packages/demo/a.py", line 1, in <module>\n' + LOG
    excerpt = excerpt_of_stream(io.BytesIO((FILLER + traceback + FILLER * 3).encode()), "log")
    assert traceback in excerpt
    assert len(excerpt) < 600_000


def test_an_unknown_error_exits_with_1(run):
    status, output = run("FrobError: jammed\n")
    assert status == 1
    assert "unknown" in output


@pytest.mark.parametrize(
    ("log", "options", "complaint"),
    [
        (random.Random(1).randbytes(5000), (), "binary"),
        (" \n", (), "empty"),
        (LOG, ("--no-env", "--python", "."), "--no-env"),
        (LOG, ("--gpu", "abacus"), "abacus"),
    ],
    ids=["binary", "empty", "contradiction", "gpu"],
)
def test_bad_input_is_refused(run, log, options, complaint):
    status, output = run(log, *options)
    assert status == 2
    assert complaint in output


def test_control_codes_never_reach_the_terminal(run):
    _, output = run(LOG.rstrip() + " \x1b]0;title\x07\x1b[2J\x9b1m &#27;[2J\x08\n")
    assert "torch-cpu-build" in output
    assert not set(output) & set("\x1b\x07\x9b\x08")


def test_standard_input(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(LOG.encode("utf-16"))))
    assert main(["explain", "--no-env"]) == 0
    assert "torch-cpu-build" in capsys.readouterr().out


def test_pasting_at_a_prompt(monkeypatch, capsys):
    terminal = io.StringIO(LOG)
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", terminal)
    assert main(["explain"]) == 0
    captured = capsys.readouterr()
    assert "Paste the error" in captured.err
    assert "torch-cpu-build" in captured.out


def test_a_report_gives_the_exact_version(run, tmp_path):
    report = tmp_path / "freeze.txt"
    report.write_text("torch==2.8.0+cu128\ntriton-windows==3.5.1.post22\n")
    _, output = run(TRITON_KEY, "--from", report, "--json")
    assert first_of(output)["fix"]["install"] == ["triton-windows>=3.4,<3.5"]


def test_the_current_environment_counts_only_if_the_log_points_into_it(run, tmp_path, monkeypatch):
    env = FakeEnv(tmp_path / "env", host_platform())
    env.add("torch", "2.8.0")
    monkeypatch.setenv("VIRTUAL_ENV", str(env.prefix))
    inside = f'  File "{env.site_packages / "torch" / "a.py"}", line 1, in f\n{TRITON_KEY}'
    assert str(env.prefix) in run(inside)[1].split("\n")[0]
    assert "only the log" in run(inside, "--no-env")[1]
    assert "only the log" in run(TRITON_KEY)[1]


def test_a_cause_code_shows_its_page(capsys):
    assert main(["explain", "cache-race"]) == 0
    assert "TRITON_CACHE_DIR" in capsys.readouterr().out
    assert main(["explain", "cache-race", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["cause"]["subject"] == "Caches"


def test_a_mistyped_code_gets_a_suggestion(capsys):
    assert main(["explain", "triton-mising"]) == 2
    assert "triton-missing" in capsys.readouterr().err
