"""Each rule about the GPU, the driver and the system: a broken machine, and its healthy twin."""

import pytest

from tests.builders import first_finding, snapshot, verdicts
from torchmend.diagnose.engine import diagnose
from torchmend.model.machine import Driver, Gpu, Machine, RuntimeLibrary

TORCH = "torch==2.6.0+cu124"
NO_DRIVER = {"driver": Driver("absent"), "gpu_vendors": ("nvidia",)}


@pytest.mark.parametrize(
    ("packages", "broken", "healthy", "expected"),
    [
        (["torch==2.6.0+cpu"], "RTX 4090", "none", ("torch-cpu-build", "error")),
        ([TORCH], "RTX 5090", "RTX 4090", ("gpu-unsupported-by-torch", "error")),
        (["torch==2.9.1+cu128"], "GTX 1080 Ti", "V100", ("gpu-unsupported-by-torch", "error")),
        (["torch==2.7.1+cu128"], "GTX 1080 Ti", "T4", ("gpu-unsupported-by-torch", "warning")),
        (
            [TORCH, "triton-windows==3.2.0.post21"],
            "GTX 1070",
            "RTX 2060",
            ("gpu-unsupported-by-triton", "error"),
        ),
        (
            ["torch==2.8.0+cu128", "triton-windows==3.4.0.post21"],
            "RTX 2060",
            "RTX 3060",
            ("gpu-unsupported-by-triton", "warning"),
        ),
        ([TORCH, "flash-attn==2.7.4"], "Tesla T4", "A100", ("gpu-unsupported-by-package", "error")),
        (
            [TORCH, "triton-windows==3.2.0.post19"],
            "RTX 3090",
            "RTX 4090",
            ("dtype-unsupported", "warning"),
        ),
    ],
)
def test_the_gpu(packages, broken, healthy, expected):
    assert verdicts(snapshot(*packages, gpu=broken)) == [expected]
    assert verdicts(snapshot(*packages, gpu=healthy)) == []


def test_fp8_is_mended_within_the_series():
    examined = snapshot("torch==2.8.0+cu128", "triton-windows==3.4.0.post20", gpu="RTX 3080")
    assert first_finding(examined).fix.install == ("triton-windows==3.4.0.post21",)


def test_a_cpu_torch_becomes_the_same_release_with_its_companions():
    examined = snapshot("torch==2.8.0+cpu", "torchvision==0.23.0", gpu="GTX 1080", driver="580.88")
    (command,) = first_finding(examined).fix.commands
    assert "torch==2.8.0+cu126 torchvision==0.23.0+cu126" in command


def test_a_new_gpu_moves_the_stack_to_the_nearest_torch_that_serves_it():
    examined = snapshot(TORCH, "triton-windows==3.2.0.post21", gpu="RTX 5090", driver="580.88")
    assert first_finding(examined).fix.install == ("torch==2.7.1", "triton-windows>=3.3,<3.4")


def test_one_unserved_gpu_of_two_is_a_warning():
    machine = Machine(gpus=(Gpu("GTX 1080", 61), Gpu("RTX 4090", 89)))
    examined = snapshot("torch==2.8.0+cu128", machine=machine)
    assert verdicts(examined) == [("gpu-unsupported-by-torch", "warning")]


def test_a_driver_of_an_older_cuda_major():
    broken = snapshot("torch==2.9.1+cu130", gpu="RTX 4090", driver="572.16")
    assert verdicts(broken) == [("driver-too-old", "error")]
    assert first_finding(broken).fix.goals[0].variant == "cu128"
    assert verdicts(snapshot("torch==2.9.1+cu128", gpu="RTX 4090", driver="536.25")) == []


def test_a_driver_that_runs_torch_but_not_triton():
    packages = ("torch==2.6.0+cu118", "triton==3.2.0")
    on = {"platform": "linux", "gpu": "A10"}
    assert verdicts(snapshot(*packages, **on, driver="470.182.03")) == [("driver-too-old", "error")]
    assert verdicts(snapshot(*packages, **on, driver="535.54.03")) == []


def test_a_gpu_without_a_driver_is_an_error_and_no_gpu_is_a_note():
    assert verdicts(snapshot(TORCH, machine=Machine(**NO_DRIVER))) == [("driver-missing", "error")]
    assert first_finding(snapshot(TORCH, gpu="none")).severity == "note"


@pytest.mark.parametrize(("place", "advice"), [("container", "--gpus all"), ("wsl", "in Windows")])
def test_driver_advice_depends_on_the_place(place, advice):
    examined = snapshot(TORCH, platform="linux", machine=Machine(**NO_DRIVER, place=place))
    assert advice in " ".join(first_finding(examined).fix.steps)


@pytest.mark.parametrize("torch", ["torch==2.6.0+rocm6.2.4", "torch==2.6.0+xpu"])
def test_other_makers_get_their_rules_and_no_nvidia_advice(torch):
    machine = Machine(**NO_DRIVER)
    healthy = diagnose(
        snapshot(torch, "pytorch-triton-rocm==3.2.0", platform="linux", machine=machine)
    )
    assert healthy.findings == ()
    broken = first_finding(
        snapshot(torch, "torchvision==0.20.1", platform="linux", machine=machine)
    )
    assert broken.fix.commands[0].endswith(torch.partition("+")[2])


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {"machine": Machine(driver=Driver("mismatched", detail="x"))},
            ("driver-library-mismatch", "error"),
        ),
        ({"machine": Machine(fabric_manager_missing=True)}, ("fabric-manager-missing", "warning")),
        ({"gpu": "A100", "variables": {"CUDA_VISIBLE_DEVICES": "-1"}}, ("gpu-hidden", "warning")),
    ],
)
def test_the_state_of_the_driver(fields, expected):
    assert verdicts(snapshot(TORCH, platform="linux", **fields)) == [expected]
    working = {"gpu": "A100", "driver": "570.26", "variables": {"CUDA_VISIBLE_DEVICES": "0"}}
    assert verdicts(snapshot(TORCH, platform="linux", **working)) == []


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        (["14.29.30139.0", "14.44.35211.0"], [("vc-runtime-old", "warning")]),
        (["14.44.35211.0", "14.29.30139.0"], []),
        ([], [("vc-runtime-missing", "warning")]),
    ],
)
def test_the_runtime_that_windows_picks(versions, expected):
    copies = tuple(RuntimeLibrary(r"C:\py\msvcp140.dll", version, "python") for version in versions)
    assert verdicts(snapshot("torch==2.9.1+cu128", machine=Machine(vc_runtimes=copies))) == expected
