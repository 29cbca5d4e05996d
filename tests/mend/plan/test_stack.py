"""Plans for an environment that already has a stack."""

from dataclasses import replace

import pytest

from tests.builders import snapshot
from torchmend.mend.plan.limits import orphans
from torchmend.mend.plan.nearest import choose_stack
from torchmend.mend.plan.requests import parse_request
from torchmend.model.environment import Distribution
from torchmend.model.plan import NoFit

CUDA = ("torch==2.6.0+cu124", "torchvision==0.21.0+cu124", "triton-windows==3.2.0.post21")
SAGE = "sageattention==2.2.0+cu126torch2.6.0.post3"


def plan_for(wanted, *installed, from_file=False, **facts):
    patient = snapshot(*installed, **{"gpu": "RTX 4090", "driver": "580.88", **facts})
    requests = [replace(parse_request(text, patient), yields=from_file) for text in wanted.split()]
    return choose_stack(requests, patient)


def versions(plan):
    return {pin.name: pin.version for pin in plan.pins}


def test_what_is_installed_and_fits_is_left_alone():
    assert plan_for("torch torchvision triton sageattention", *CUDA, SAGE).empty


def test_a_companion_of_a_cuda_torch_on_windows_never_comes_from_pypi():
    [pin] = plan_for("torch torchaudio", *CUDA).pins
    assert (pin.requirement, pin.builds) == ("torchaudio==2.6.0", ("cu124",))


def test_a_companion_of_pypis_torch_comes_from_pypi():
    [pin] = plan_for("torchaudio", "torch==2.6.0", platform="linux").pins
    assert pin.builds[0] is None


def test_the_whole_stack_follows_torch():
    bound = Distribution("bound", "1", requires=("torch==2.6.0",))
    loose = Distribution("loose", "1", requires=("torch>=2",))
    assert versions(plan_for("torch==2.8.0", *CUDA, SAGE, bound, loose)) == {
        "torch": "2.8.0+cu128",
        "torchvision": "0.23.0",
        "triton-windows": "3.4.0.post21",
        "sageattention": "2.2.0+cu128torch2.8.0.post3",
        "bound": None,
    }


def test_a_cuda_torch_stays_cuda_even_where_no_gpu_is_seen():
    plan = plan_for("torch==2.7.1", *CUDA, gpu="none", driver=None)
    assert plan.pin("torch").builds == ("cu126",)


def test_a_cpu_torch_beside_a_gpu_becomes_the_cuda_build_of_the_same_release():
    plan = plan_for("torch", "torch==2.6.0+cpu", "torchvision==0.21.0+cpu", CUDA[2])
    assert versions(plan) == {"torch": "2.6.0+cu124", "torchvision": "0.21.0"}


def test_a_requirements_file_gives_way_to_the_installed_stack():
    plan = plan_for("torch==2.1.0 torchaudio==2.1.0 einops", *CUDA, from_file=True)
    assert versions(plan) == {"torchaudio": "2.6.0", "einops": None}
    assert "torch 2.6.0+cu124 stays" in plan.notes[0]


def test_a_compiled_sageattention_is_never_swapped_for_pypis_old_one():
    assert versions(plan_for("torch==2.4.1", *CUDA, "sageattention==1.0.6")).keys() == {
        "torch",
        "torchvision",
        "triton-windows",
    }
    with pytest.raises(NoFit, match="No prebuilt sageattention"):
        plan_for("torch==2.4.1", *CUDA, SAGE)


def test_each_wrong_tag_of_a_wheel_is_named_and_the_right_file_offered():
    url = "https://x.invalid/sageattention-2.2.0%2Bcu130torch2.9.1-cp311-cp311-linux_x86_64.whl"
    with pytest.raises(NoFit) as refusal:
        plan_for(url, *CUDA)
    for part in ("cp311", "linux_x86_64 is not", "torch 2.9.1", "CUDA 13.0"):
        assert part in refusal.value.reason
    assert "cu126torch2.6.0.post3" in refusal.value.nearest


def test_the_old_torchs_libraries_go_unless_something_needs_them():
    old = Distribution("torch", "2.8.0", requires=("nvidia-cudnn-cu12", "nvidia-cublas-cu12"))
    new = Distribution("torch", "2.11.0", requires=("nvidia-cudnn-cu13",))
    user = Distribution("whisper", "1", requires=("nvidia-cublas-cu12",))
    libraries = "nvidia-cudnn-cu12==9", "nvidia-cublas-cu12==12", "nvidia-ml-py==1"
    patient = snapshot(old, user, *libraries, platform="linux")
    assert orphans([new, Distribution("nvidia-cudnn-cu13", "9")], patient) == ["nvidia-cudnn-cu12"]
