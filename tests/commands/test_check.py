"""check, report and matrix, as a user calls them."""

import json
import os
import subprocess
import sys

import pytest

import torchmend
from tests.builders import FakeEnv, write
from torchmend.commands.main import main

BROKEN = "torch==2.6.0+cu124\ntriton-windows==3.5.1.post22\n"


@pytest.fixture
def run(capsys):
    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return status, captured.out + captured.err

    return call


def test_the_json_contract(run, tmp_path):
    status, output = run("--from", write(tmp_path / "list.txt", BROKEN), "--json")
    data = json.loads(output)
    (finding,) = data["findings"]
    assert (status, data["schema"]) == (1, 1)
    assert (finding["code"], finding["severity"]) == ("triton-torch-mismatch", "error")
    assert finding["packages"] == ["triton-windows", "torch"]
    assert {"summary", "install", "remove", "commands"} <= finding["fix"].keys()
    assert {"what": "GPU", "why": "the text does not show it; --gpu states it"} in data["unchecked"]


def test_stated_facts_change_the_verdict(run, tmp_path):
    listed = write(tmp_path / "list.txt", "torch==2.6.0+cu124\n")
    assert run("check", "--from", listed, "--gpu", "RTX 4090", "--driver", "580.88")[0] == 0
    assert run("check", "--from", listed, "--gpu", "sm120")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", "no-such-file"], "cannot be read"),
        (["--from", "."], "is a folder"),
        (["--from", "x", "--python", "y"], "not both"),
        (["matrix", "--gpu", "Voodoo 3"], "sm89"),
        (["matrix", "--driver", "new"], "580.88"),
        (["matrix", "--torch", "1.0"], "knows no torch 1.0"),
        (["envs", "no-such-folder"], "no such folder"),
    ],
)
def test_bad_usage_exits_with_2(run, arguments, message):
    status, output = run(*arguments)
    assert status == 2
    assert message in output


def test_output_suits_a_legacy_console(tmp_path):
    env = FakeEnv(tmp_path / "模型", "windows")
    env.add_torch()
    env.add("triton-windows", "3.5.1.post22")
    done = subprocess.run(
        [sys.executable, "-m", "torchmend", "--python", env.prefix],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp437", "COLUMNS": "80"},
    )
    # Only the path needs more than ASCII, and it must stay the right path.
    assert "模型" in done.stdout.decode()
    assert done.stdout.decode().replace("模型", "").isascii()
    lines = done.stdout.decode().splitlines()
    assert (done.returncode, done.stderr) == (1, b"")
    assert lines[0].startswith("Environment: ")
    assert max(len(line) for line in lines if "env" not in line) < 80


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_report_is_redacted_and_reads_back(run, tmp_path, monkeypatch, form):
    env = FakeEnv(tmp_path, "windows" if os.name == "nt" else "linux")
    env.add_torch()
    env.add("torchvision", "0.20.1", requires=["x @ https://bob:hunter2@files.corp.test/x.whl"])
    monkeypatch.setenv("CUDA_HOME", r"C:\Users\Jo Bloggs\cuda;/home/jbloggs/cuda;\\nas01\cuda")
    monkeypatch.setenv("TORCH_HUB_TOKEN", "s3cr3t-value")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache_jbloggs"))
    _, text = run("report", "--python", env.prefix, *form)
    saved = write(tmp_path / "saved", f"My report:\n{text}".encode("utf-16"))
    _, unpacked = run("report", "--from", saved, "--json")
    for private in ("hunter2", "corp.test", "Bloggs", "jbloggs", "nas01", "s3cr3t"):
        assert private not in text + unpacked
    direct, replayed = torchmend.check(env.prefix), torchmend.check(text=text)
    assert not direct.ok
    assert [(f.code, f.severity, f.title) for f in replayed.findings] == [
        (f.code, f.severity, f.title) for f in direct.findings
    ]


def test_matrix(run):
    _, output = run("matrix", "--torch", "2.8", "--gpu", "GTX 1080", "--json")
    (row,) = json.loads(output)["releases"]
    assert (row["cuda"], row["triton-windows"]) == (["cu126"], ">=3.4,<3.5")
    assert max(map(len, run("matrix")[1].splitlines())) < 80
    assert "nvidia-cublas-cu12" in run("matrix", "--cuda", "12.4.1")[1]
