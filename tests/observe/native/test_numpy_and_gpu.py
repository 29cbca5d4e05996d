import pytest

from tests.builders import write
from tests.observe.binaries.samples import fatbin, pe
from tests.observe.native.patients import TORCH_SYMBOL

NUMPY_1 = ["module compiled against ABI version 0x%x", "numpy.core._multiarray_umath"]
NUMPY_2 = [*NUMPY_1, "numpy._core._multiarray_umath"]
TORCH_TARGETS = ["sm_75", "sm_80", "sm_90", "sm_120"]


@pytest.mark.parametrize(
    ("strings", "numpy", "broken"),
    [
        (NUMPY_1, "2.1.0", True),
        (NUMPY_1, "1.26.4", False),
        (NUMPY_2, "2.1.0", False),
        ([], "2.1.0", False),
        (["module compiled against ABI version 0x but this", "numpy.core"], "2.1.0", False),
    ],
)
@pytest.mark.parametrize("package", ["torch", "ext"])
def test_numpy_2_refuses_modules_built_for_numpy_1(env, package, strings, numpy, broken):
    env.add("numpy", numpy)
    if package == "torch":
        env.add_windows_torch(strings=strings)
    else:
        env.add_extension(pe(strings=strings), requires=["numpy>=1.20"])
    assert env.verdicts() == [("numpy-abi-mismatch", "error", "numpy")] * broken


def test_numpy_2_stays_where_another_package_requires_it(env):
    env.add("numpy", "2.1.0")
    env.add("modern", "1", requires=["numpy>=2"])
    env.add_extension(pe(strings=NUMPY_1))
    assert env.verdicts() == [("numpy-abi-mismatch", "error", "ext")]


def add_kernels(env, name, *targets):
    env.add_windows_torch("12.8", gpu_code=fatbin(["sm_90a"], TORCH_TARGETS, TORCH_TARGETS))
    module = pe({"torch_cpu.dll": [TORCH_SYMBOL]}, gpu_code=fatbin(*([t] for t in targets)))
    env.add_extension(module, name=name)


def test_torchs_architectures_are_those_of_its_ordinary_kernels(env):
    add_kernels(env, "ext")
    assert env.snapshot().native.torch_architectures == tuple(TORCH_TARGETS)


@pytest.mark.parametrize(
    ("name", "targets", "gpu", "severity"),
    [
        ("sageattention", ["sm_80", "sm_90a"], "sm120", "error"),
        ("sageattention", ["sm_80", "compute_90a"], "sm120", "error"),
        ("sageattention", ["sm_80", "compute_80"], "sm120", None),
        ("sageattention", ["sm_80", "sm_90a"], "sm89", None),
        ("sageattention", ["sm_80"], "sm75", "warning"),
        ("sageattention", ["sm_80"], "sm61", None),  # torch itself is the cause there
        ("sageattention", ["sm_80"], None, None),
        ("xformers", ["sm_80"], "sm75", "error"),
        ("unknown", ["sm_80"], "sm120", "warning"),
    ],
)
def test_a_gpu_that_no_kernel_serves(env, name, targets, gpu, severity):
    add_kernels(env, name, *targets)
    assert env.verdicts(gpu=gpu) == [("gpu-unsupported-by-package", severity, name)] * bool(
        severity
    )


@pytest.mark.parametrize(
    ("version", "variables", "works"),
    [
        ("0.49.2", {}, False),
        ("0.49.2", {"BNB_CUDA_VERSION": "126"}, True),
        ("0.50.2", {}, True),
        ("0.50.2", {"BNB_CUDA_VERSION": "117"}, False),
    ],
)
def test_bitsandbytes_needs_one_of_its_variants_only(env, version, variables, works):
    env.add_windows_torch("12.8")
    files = {
        f"bitsandbytes/libbitsandbytes_cuda{cuda}.dll": pe(
            {f"cudart64_{cuda[:2]}.dll": ["cudaMalloc"]}
        )
        for cuda in ("118", "126", "130")
    }
    env.add("bitsandbytes", version, files, requires=["torch"])
    env.variables = variables
    expected = [] if works else [("extension-cuda-mismatch", "error", "bitsandbytes")]
    assert env.verdicts(gpu="sm86") == expected


@pytest.mark.parametrize(("version", "works"), [("4.4.0", False), ("4.5.0", True)])
def test_ctranslate2_opens_cudnn_by_name(env, tmp_path, version, works):
    names = ("cublas64_12", "cudnn_ops64_9")
    env.add_windows_torch("12.4", {f"torch/lib/{name}.dll": pe() for name in names})
    env.add("ctranslate2", version, {"ctranslate2/_ext.pyd": pe()})
    assert env.verdicts() == ([] if works else [("cuda-library-missing", "warning", "ctranslate2")])
    assert all(found.fix.install == ("ctranslate2>=4.6.3,<5",) for found in env.findings())
    env.variables = {"PATH": str(write(tmp_path / "cudnn_ops_infer64_8.dll", pe()).parent)}
    assert env.findings() == []


def test_gpu_libraries_are_not_missed_where_nothing_wants_a_gpu(env):
    env.add_windows_torch()
    env.add("ctranslate2", "4.4.0", {"ctranslate2/_ext.pyd": pe()})
    assert env.findings() == []


@pytest.mark.parametrize(("cuda", "works"), [("12.8", True), ("13.0", False)])
def test_onnxruntimes_provider_takes_torchs_libraries(env, cuda, works):
    env.add_windows_torch(cuda)
    files = {
        "onnxruntime/capi/onnxruntime_providers_cuda.dll": pe({"cudart64_12.dll": ["cudaMalloc"]}),
        "onnxruntime/capi/onnxruntime_providers_tensorrt.dll": pe({"cublas64_12.dll": ["f"]}),
    }
    env.add("onnxruntime-gpu", "1.22.0", files)
    expected = [] if works else [("extension-cuda-mismatch", "warning", "onnxruntime-gpu")]
    assert env.verdicts() == expected
