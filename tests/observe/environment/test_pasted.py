"""Reports and lists as people paste them."""

import json
import random
from pathlib import Path

import pytest

from tests.builders import verdicts, write
from torchmend.diagnose.engine import diagnose
from torchmend.model.errors import InputError
from torchmend.observe.text.reports import MAX_BYTES, snapshot_from_file, snapshot_from_text

LISTS = {
    "pip list": "Package     Version\n----------- -------\n"
    "torch       2.8.0+cu128\nflash_attn  2.7.4   /src/fa\n",
    "pip freeze": "flash_attn @ file:///C:/w/flash_attn-2.7.4-cp312-cp312-win_amd64.whl#sha256=1\n"
    "torch==2.8.0+cu128\n",
    "uv pip list": "Using Python 3.12.9 environment at: .venv\n"
    "torch 2.8.0+cu128\nflash-attn 2.7.4\n",
    "conda list": "# Name Version Build Channel\n"
    "flash-attn 2.7.4 pypi_0 pypi\ntorch 2.8.0+cu128 pypi_0 pypi\n",
    "name: version": "- **torch**: 2.8.0+cu128\n- flash_attn: 2.7.4\n",
    "table": "| torch | 2.8.0+cu128 |\n| flash-attn | 2.7.4 |\n",
    "pip show": "Name: torch\nVersion: 2.8.0+cu128\n---\nName: flash_attn\nVersion: 2.7.4\n",
    "json": json.dumps(
        [{"name": "torch", "version": "2.8.0+cu128"}, {"name": "flash_attn", "version": "2.7.4"}]
    ),
}
COLLECT_ENV = """\
PyTorch version: 2.8.0+cu128
CUDA used to build PyTorch: 12.8
ROCM used to build PyTorch: N/A
OS: Microsoft Windows 10 家庭版
Python version: 3.11.9 (tags/v3.11.9) [MSC v.1938 64 bit (AMD64)] (64-bit runtime)
GPU models and configuration:
GPU 0: NVIDIA GeForce RTX 3060 Laptop GPU
GPU 1: NVIDIA RTX A4000
Nvidia driver version: 576.02
[pip3] torch==2.8.0+cu128
[pip3] triton-windows==3.5.0.post21
"""
NVIDIA_SMI = """\
| NVIDIA-SMI 560.94       Driver Version: 560.94         CUDA Version: 12.6     |
| GPU  Name                  Driver-Model | Bus-Id          Disp.A | Volatile Uncorr. ECC |
|   0  NVIDIA GeForce RTX 4070 ...  WDDM  |   00000000:01:00.0  On |                  N/A |
|    0   N/A  N/A      4242    C+G   ...\\explorer.exe      N/A      |
"""
COMFYUI = """\
[2026-01-05 10:00:00.120] ** Platform: Windows
[2026-01-05 10:00:00.121] ** Python version: 3.12.10 (tags/v3.12.10)
[2026-01-05 10:00:00.122] ** Python executable: D:\\AI tools\\python_embeded\\python.exe
2026-01-05T10:00:03.000001 - pytorch version: 2.7.1+cu126
xformers version: 0.0.30
Device: cuda:0 NVIDIA GeForce RTX 5080 : cudaMallocAsync
ComfyUI version: 0.3.60
"""


@pytest.mark.parametrize("form", LISTS)
def test_package_lists(form):
    found = {d.name: d.version for d in snapshot_from_text(LISTS[form]).distributions}
    assert found == {"torch": "2.8.0+cu128", "flash-attn": "2.7.4"}


def test_conda_builds():
    read = snapshot_from_text("python 3.11.9 h955ad1f_0\npytorch 2.5.1 py3.11_cpu_0 pytorch\n")
    assert (read.torch.backend, read.interpreter.version) == ("cpu", "3.11.9")
    assert read.installed["torch"].installer == "conda"


def test_collect_env():
    read = snapshot_from_text(COLLECT_ENV)
    assert (read.platform, read.interpreter.version, read.torch.cuda) == (
        "windows",
        "3.11.9",
        "12.8",
    )
    assert ([gpu.sm for gpu in read.machine.gpus], read.machine.driver.version) == (
        [86, 86],
        "576.02",
    )
    assert not read.lists_everything


def test_a_list_and_nvidia_smi_in_one_report():
    read = snapshot_from_text(f"It fails.\n```\ntorch==2.9.1+cu130\n```\nAnd:\n{NVIDIA_SMI}")
    assert (read.platform, read.machine.gpus[0].sm) == ("windows", 89)
    assert verdicts(read) == [("driver-too-old", "error")]


def test_a_comfyui_log_gives_commands_for_its_own_python():
    finding = diagnose(snapshot_from_text(COMFYUI)).findings[0]
    assert finding.code == "gpu-unsupported-by-torch"
    cmd, powershell = (form.commands[0] for form in finding.fix.forms)
    assert cmd.startswith('"D:\\AI tools\\python_embeded\\python.exe" -s -m pip install')
    assert powershell == f"& {cmd}"


def test_a_pasted_path_cannot_add_a_command():
    read = snapshot_from_text("Python executable: C:\\x & calc & \\python.exe\ntorch==2.6.0")
    assert read.interpreter.executable is None


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("gbk"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"```text\n{text}```".encode(),
        lambda text: "".join(f"> {line}\n" for line in text.splitlines()).encode(),
        lambda text: (
            text.replace(": ", ":\u00a0").replace("torch==", "\x1b[1mtorch\x1b[0m==").encode()
        ),
    ],
)
def test_files_as_people_save_them(tmp_path, save):
    clean = snapshot_from_file(write(tmp_path / "report.txt", COLLECT_ENV))
    assert snapshot_from_file(write(tmp_path / "report.txt", save(COLLECT_ENV))) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"Hello, it does not work", "names no packages"),
        (random.Random(1).randbytes(4000), "not a text file"),
        (b"x" * (MAX_BYTES + 1), "over the limit"),
        (b'{"torchmend_snapshot": 1, "snapshot": {"platform": 7}}', "damaged"),
        (b'{"torchmend_snapshot": 1, "snapshot": {"plat', "cut short"),
        (b'{"torchmend_snapshot": 99}', "newer torchmend"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        snapshot_from_file(write(tmp_path / "input", content))


def test_damaged_reports_never_crash():
    rng = random.Random(7)
    whole = COLLECT_ENV + NVIDIA_SMI + COMFYUI + "".join(LISTS.values())
    for _ in range(150):
        text = "".join(c if rng.random() > 0.03 else rng.choice("0.+ \n:=@9") for c in whole)
        assert all(finding.title for finding in diagnose(snapshot_from_text(text)).findings)


@pytest.mark.parametrize(
    "text",
    [
        "- PyTorch version (GPU?): 2.6.0+cu124 (True)\n- GPU type: NVIDIA GeForce RTX 5090",
        "My RTX 5090 has torch 2.6.0+cu124, numpy 2.1.0.",
        "|  NVIDIA GeForce RTX 5090. Num GPUs = 1.\n/ \\  Torch: 2.6.0+cu124. CUDA: 12.0.",
    ],
)
def test_banners_and_sentences(text):
    assert verdicts(snapshot_from_text(text)) == [("gpu-unsupported-by-torch", "error")]


def test_versions_and_cards_in_a_story_are_not_facts():
    read = snapshot_from_text("numpy==2.1.0\nI tried torch 2.6.0 on an RTX 5090 and an RTX 3060")
    assert (read.torch, read.machine.gpus) == (None, None)


def test_a_snapshot_of_format_1_keeps_opening():
    stored = snapshot_from_file(Path(__file__).with_name("snapshot_format_1.json"))
    assert verdicts(stored) == [
        ("triton-torch-mismatch", "error"),
        ("extension-torch-mismatch", "error"),
    ]
    assert stored.native.faults
    assert stored.imports.failures
