import pytest

from tests.builders import snapshot
from torchmend.knowledge.cuda_components import requirements_for, toolkit_release, torch_pins
from torchmend.mend.plan.requests import parse_request
from torchmend.model.environment import Distribution
from torchmend.model.errors import InputError, TorchmendError

PINS = ("nvidia-cublas-cu12==12.4.5.8", "nvidia-cudnn-cu12==9.1.0.70")
TORCH_2_6 = snapshot(Distribution("torch", "2.6.0+cu124", requires=PINS), platform="linux")
TOOLKIT = ("cuda-toolkit[cublas]==13.0.2", "nvidia-cudnn-cu13==9.19.0.56")
TORCH_2_11 = snapshot(
    Distribution("torch", "2.11.0+cu130", requires=TOOLKIT),
    "nvidia-cudnn-cu13==9.19.0.56",
    platform="linux",
)


def wanted(examined, *requests):
    return requirements_for([parse_request(text, examined) for text in requests], examined)


def test_components_have_their_own_version_numbers():
    found = wanted(snapshot(), "cuda==12.4.1", "cudnn==9.1")
    assert {"nvidia-cufft-cu12==11.2.1.3.*", "nvidia-cudnn-cu12==9.1.*"} <= set(found)


@pytest.mark.parametrize("cuda", ["cuda", "cuda==12.4", "cuda==12.4.1", "cuda>=12"])
def test_torchs_release_and_pins_are_kept(cuda):
    found = wanted(TORCH_2_6, cuda, "cudnn")
    assert {*PINS, "nvidia-cuda-nvcc-cu12==12.4.131.*"} <= set(found)


@pytest.mark.parametrize(
    ("examined", "request_", "message"),
    [
        (TORCH_2_6, "cuda==12.8.1", "cuda==12.4.1, which fits"),
        (TORCH_2_6, "cudnn==8.9", "requires nvidia-cudnn-cu12==9.1.0.70"),
        (TORCH_2_11, "cuda==13.2", "cuda==13.0.2, which fits"),
        (snapshot("nvidia-cublas-cu11==11.11.3.6"), "cuda==12.4.1", "would overwrite"),
        (snapshot(), "cuda==12.7", "knows no CUDA release"),
        (snapshot(), "cuda[gone]", "no component gone"),
        (snapshot(platform="macos"), "cuda", "macOS"),
    ],
)
def test_refusals(examined, request_, message):
    with pytest.raises(TorchmendError, match=message):
        wanted(examined, request_)


def test_cuda_12_can_stand_beside_a_torch_for_13():
    assert wanted(TORCH_2_11, "cuda[cublas]==12.4.1") == ("nvidia-cublas-cu12==12.4.5.8.*",)


def test_nvcc_brings_what_it_needs():
    names = {line.partition("==")[0] for line in wanted(TORCH_2_11, "cuda[nvcc]")}
    assert {"nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-cuda-crt", "nvidia-cuda-cccl"} <= names


def test_listing():
    release = toolkit_release("13.0")
    assert release.version.startswith("13.0.")
    assert "cufile" in {component.name for component in release.components_on("linux")}
    assert "cufile" not in {component.name for component in release.components_on("windows")}
    with pytest.raises(InputError):
        toolkit_release("newest")


def test_the_installed_toolkit_says_what_torch_pins_and_else_the_table():
    torch = TORCH_2_11.installed["torch"]
    lines = ("nvidia-cublas==13.9; extra == 'cublas'", "nvidia-cufft==12.9; extra == 'cufft'")
    toolkit = Distribution("cuda-toolkit", "13.0.2", requires=lines)
    cudnn = {"nvidia-cudnn-cu13": "==9.19.0.56"}
    beside = snapshot(torch, toolkit, platform="linux")
    assert torch_pins(beside) == cudnn | {"nvidia-cublas": "==13.9"}
    assert torch_pins(TORCH_2_11) == cudnn | {"nvidia-cublas": "==13.1.0.3.*"}
