"""Each rule that works from versions: a broken environment, and its healthy twin."""

from dataclasses import replace

import pytest

from tests.builders import first_finding, snapshot, verdicts
from torchmend.diagnose.engine import diagnose
from torchmend.model.environment import Distribution, TorchBuild
from torchmend.model.imports import ImportReport
from torchmend.model.native import NativeReport

TORCH = "torch==2.6.0+cu124"
NATIVE = ("cp312-cp312-win_amd64",)


def wheel(name, version, **fields):
    return Distribution(name, version, **fields)


TWINS = {
    "triton too new": (
        "triton-torch-mismatch",
        "error",
        "triton-windows==3.3.1.post21",
        "triton-windows==3.2.0.post21",
    ),
    "triton too old": (
        "triton-torch-mismatch",
        "error",
        "triton-windows==3.1.0.post17",
        "triton-windows==3.2.0.post21",
    ),
    "torchvision": (
        "extension-torch-mismatch",
        "error",
        "torchvision==0.20.1+cu124",
        "torchvision==0.21.0+cu124",
    ),
    "torchaudio": ("extension-torch-mismatch", "error", "torchaudio==2.7.0", "torchaudio==2.6.0"),
    "xformers": ("extension-torch-mismatch", "error", "xformers==0.0.30", "xformers==0.0.29.post2"),
    "label": (
        "extension-torch-mismatch",
        "error",
        "flash-attn==2.7.4+cu124torch2.5",
        "flash-attn==2.7.4+cu124torch2.6",
    ),
    "stable ABI": (
        "extension-torch-mismatch",
        "error",
        "sageattn3==1.0+cu124torch2.9.0andhigher",
        "sageattn3==1.0+cu124torch2.5.0andhigher",
    ),
    "exact pin": (
        "extension-torch-mismatch",
        "error",
        wheel("vllm", "0.6.6", requires=("torch==2.5.1",), tags=NATIVE),
        wheel("vllm", "0.8.0", requires=("torch==2.6.0",), tags=NATIVE),
    ),
    "range": (
        "package-api-mismatch",
        "warning",
        wheel("unsloth", "1.0", requires=("torch>=2.7",)),
        wheel("unsloth", "1.0", requires=("torch>=2.7; extra == 'new'",)),
    ),
    "CUDA major": (
        "extension-cuda-mismatch",
        "error",
        "nunchaku==1.2.1+cu13.0torch2.6",
        "nunchaku==1.2.1+cu12.8torch2.6",
    ),
    "CUDA minor of torchaudio": (
        "extension-cuda-mismatch",
        "error",
        "torchaudio==2.6.0+cu126",
        "torchvision==0.21.0+cu126",
    ),
    "CPU torchvision": (
        "extension-cuda-mismatch",
        "error",
        wheel("torchvision", "0.21.0", built_for_cuda="cpu"),
        wheel("torchvision", "0.21.0", built_for_cuda="12.4"),
    ),
    "Python tag": (
        "wheel-tag-mismatch",
        "error",
        wheel("flash-attn", "2.7", tags=("cp310-cp310-win_amd64",)),
        wheel("flash-attn", "2.7", tags=("cp39-abi3-win_amd64",)),
    ),
    "system tag": (
        "wheel-tag-mismatch",
        "error",
        wheel("flash-attn", "2.7", tags=("cp312-cp312-linux_x86_64",)),
        wheel("flash-attn", "2.7", tags=NATIVE),
    ),
    "namesake": ("wrong-package", "error", "nunchaku==0.16.1", "nunchaku==0.3.1+torch2.6"),
    "cuDNN": ("cuda-library-missing", "warning", "ctranslate2==4.4.0", "ctranslate2==4.5.0"),
}


@pytest.mark.parametrize("case", TWINS)
def test_a_package_beside_torch(case):
    code, severity, broken, healthy = TWINS[case]
    assert verdicts(snapshot(TORCH, broken)) == [(code, severity)]
    assert verdicts(snapshot(TORCH, healthy)) == []


def test_the_fix_keeps_torch_and_admits_one_series():
    fix = first_finding(snapshot(TORCH, "triton-windows==3.5.1.post22")).fix
    assert (fix.install, fix.remove) == (("triton-windows>=3.2,<3.3",), ())
    assert fix.commands == ('python -m pip install "triton-windows>=3.2,<3.3"',)


def test_an_unknown_system_gets_both_forms():
    fix = first_finding(snapshot(TORCH, "triton==3.1.0", platform=None)).fix
    assert [form.commands[-1] for form in fix.forms] == [
        'python -m pip install "triton-windows>=3.2,<3.3"',
        "python -m pip install triton==3.2.0",
    ]


def test_a_companion_comes_from_the_index_of_torch():
    (command,) = first_finding(snapshot(TORCH, "torchvision==0.22.1")).fix.commands
    assert "torchvision==0.21.0+cu124 --index-url " in command
    assert command.endswith("/cu124")


def test_files_that_agree_outweigh_the_tables():
    read = {
        "imports": ImportReport(followed=("torch",)),
        "native": NativeReport(sound=("xformers",)),
    }
    examined = snapshot(TORCH, "triton-windows==3.1.0.post17", "xformers==0.0.28.post3", **read)
    assert {severity for _, severity in verdicts(examined)} == {"warning"}


def test_a_patch_release_of_torch_is_only_a_note():
    finding = first_finding(snapshot("torch==2.5.1+cu124", "torchvision==0.20.0+cu124"))
    assert (finding.code, finding.severity) == ("extension-torch-mismatch", "note")


def test_a_torch_newer_than_the_tables_is_no_error():
    diagnosis = diagnose(snapshot("torch==2.99.0+cu150", "triton-windows==3.40.0", gpu="sm120"))
    assert diagnosis.ok
    assert any("newer than what torchmend knows" in note.why for note in diagnosis.unchecked)


def test_the_pin_of_an_unknown_torch_still_names_its_triton():
    torch = wheel("torch", "2.99.0", requires=('triton==3.50.0; platform_system == "Linux"',))
    finding = first_finding(snapshot(torch, "triton==3.49.0", platform="linux"))
    assert finding.fix.install == ("triton==3.50.0",)


def test_no_version_is_advised_where_windows_has_no_triton():
    finding = first_finding(snapshot("torch==2.16.0+cu132", "triton-windows==3.8.0.post29"))
    assert (finding.severity, finding.fix.install) == ("warning", ())


def test_two_tritons_are_one_finding_and_the_survivor_is_reinstalled():
    examined = snapshot(TORCH, "triton==3.0.0", "triton-windows==3.5.1.post22")
    assert verdicts(examined) == [("triton-duplicate", "error")]
    remove, install = first_finding(examined).fix.commands
    assert remove.endswith("uninstall -y triton")
    assert '"triton-windows>=3.2,<3.3" --force-reinstall' in install


def test_an_empty_stand_in_is_no_second_triton():
    stand_in = wheel("triton", "3.2.0", requires=("triton-windows",))
    assert verdicts(snapshot(TORCH, stand_in, "triton-windows==3.2.0.post21")) == []


def test_a_missing_triton_counts_only_in_a_whole_list():
    packages = (TORCH, "sageattention==1.0.6")
    assert verdicts(snapshot(*packages)) == [("triton-missing", "error")]
    assert verdicts(snapshot(*packages, lists_everything=False)) == []


def test_numpy_2_beside_a_torch_built_for_numpy_1():
    assert verdicts(snapshot("torch==2.2.2", "numpy==2.1.0")) == [("numpy-abi-mismatch", "error")]
    assert verdicts(snapshot("torch==2.3.1", "numpy==2.1.0")) == []


def test_flavours_that_write_the_same_files():
    one = (TORCH, "opencv-python==4.11.0.86")
    assert verdicts(snapshot(*one, "opencv-python-headless==4.10.0.84")) == [
        ("broken-install", "warning")
    ]
    assert verdicts(snapshot(*one)) == []


@pytest.mark.parametrize(
    ("packages", "broken", "healthy"),
    [
        (["torch==2.4.0+cu121"], {"platform": "windows"}, {"platform": "linux"}),
        (["pydantic==2.7.3", "langchain-core==0.2.5"], {"python": "3.12.4"}, {"python": "3.12.3"}),
    ],
)
def test_known_bugs_apply_under_their_conditions(packages, broken, healthy):
    assert [code for code, _ in verdicts(snapshot(*packages, **broken))] == ["known-bug"]
    assert verdicts(snapshot(*packages, **healthy)) == []


def test_a_known_bad_release():
    finding = first_finding(snapshot("torch==2.5.1", "xformers==0.0.29", platform="linux"))
    assert (finding.code, finding.fix.install) == ("known-bug", ("xformers==0.0.29.post1",))
    assert verdicts(snapshot("torch==2.5.1", "xformers==0.0.29.post1", platform="linux")) == []


@pytest.mark.parametrize(
    ("version", "expected"), [("12.1.105", "error"), ("12.4.127", None), ("12.8.93", None)]
)
def test_nvidia_wheels_of_mixed_releases_in_a_pasted_list(version, expected):
    rest = ("torch==2.6.0", "nvidia-cusparse-cu12==12.3.1.170", "nvidia-cublas-cu12==12.4.5.8")
    examined = snapshot(*rest, f"nvidia-nvjitlink-cu12=={version}", platform="linux")
    assert verdicts(examined) == ([("cuda-library-mismatch", expected)] if expected else [])


def test_torch_may_pin_wheels_of_several_cuda_updates():
    pins = ("nvidia-nvjitlink-cu12==12.1.105", "nvidia-cublas-cu12==12.4.5.8")
    torch = wheel("torch", "2.6.0+cu124", requires=pins)
    assert verdicts(snapshot(torch, *pins, platform="linux")) == []
    older = snapshot(torch, pins[0], "nvidia-cublas-cu12==12.1.3.1", platform="linux")
    assert first_finding(older).fix.install == (pins[1],)


def test_conda_keeps_what_it_installed():
    vision = wheel("torchvision", "0.20.1", installer="conda")
    (command,) = first_finding(snapshot(TORCH, vision)).fix.commands
    assert command == 'conda install "torchvision==0.21.0=*cu*"'


def test_a_release_of_another_cuda_is_not_fetched_from_the_same_place_again():
    xformers = wheel("xformers", "0.0.35", built_for_cuda="12.8")
    examined = snapshot("torch==2.11.0", xformers, platform="linux")
    examined = replace(examined, torch=TorchBuild("2.11.0+cu130", "cuda", "13.0"))
    assert first_finding(examined).fix.commands[0].endswith("/cu130")
