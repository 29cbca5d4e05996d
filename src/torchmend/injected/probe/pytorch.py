"""The steps that exercise torch. Each returns what it saw, or raises."""

from __future__ import annotations

import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from . import Skip


def compare(what: str, actual: Any, expected: Any, tolerance: float) -> None:
    actual, expected = actual.detach().float().cpu(), expected.detach().float().cpu()
    error = float((actual - expected).norm() / expected.norm())
    if not error <= tolerance:  # written so that NaN fails too
        raise AssertionError(f"{what} gave a wrong result: it is off by {error:.1%}")


def seeded_torch() -> Any:
    torch = import_module("torch")
    torch.manual_seed(0)
    return torch


def load() -> str:
    torch = seeded_torch()
    compare("torch", torch.ones(4, 4) @ torch.ones(4, 4), torch.full((4, 4), 4.0), 0)
    return str(torch.__version__)


def numpy_bridge() -> str:
    numpy, torch = import_module("numpy"), seeded_torch()
    compare("NumPy", torch.from_numpy(torch.ones(4).numpy()), torch.ones(4), 0)
    return str(numpy.__version__)


def vision_operator() -> str:
    torch, torchvision = seeded_torch(), import_module("torchvision")
    torchvision.ops.nms(torch.tensor([[0.0, 0.0, 1.0, 1.0]]), torch.ones(1), 0.5)
    return str(torchvision.__version__)


def gpu_operation(has_gpu: bool) -> str:
    torch = seeded_torch()
    if not has_gpu and not torch.cuda.is_available():
        raise Skip("no NVIDIA GPU was found")
    values = torch.randn(1024)
    compare("The GPU", values.cuda().sin() + 1, values.sin() + 1, 1e-4)
    return str(torch.cuda.get_device_name())


def cublas() -> str:
    torch = seeded_torch()
    left, right = torch.randn(128, 128), torch.randn(128, 128)
    compare("cuBLAS", left.cuda() @ right.cuda(), left @ right, 1e-2)
    # A half-precision layer with a bias goes through cuBLASLt, a library of its own.
    linear = torch.nn.functional.linear
    halves = [tensor.cuda().half() for tensor in (left, right, right[0])]
    compare("cuBLASLt", linear(*halves), linear(left, right, right[0]), 1e-2)
    return ""


def cudnn() -> str:
    torch = seeded_torch()
    if not torch.backends.cudnn.is_available():
        raise Skip("this torch was built without cuDNN")
    images, filters = torch.randn(2, 8, 32, 32), torch.randn(8, 8, 3, 3)
    convolve = torch.nn.functional.conv2d
    compare("cuDNN", convolve(images.cuda(), filters.cuda()), convolve(images, filters), 1e-2)
    return str(torch.backends.cudnn.version())


def load_inductor(has_triton: bool) -> str:
    import_module("torch._inductor.compile_fx" if has_triton else "torch._dynamo")
    if has_triton and find_spec("torch._inductor.runtime"):
        import_module("torch._inductor.runtime.triton_heuristics")
    return ""


def compiled_function(device: str) -> str:
    if "1" in (os.environ.get("TORCHDYNAMO_DISABLE"), os.environ.get("TORCH_COMPILE_DISABLE")):
        raise Skip("TORCHDYNAMO_DISABLE or TORCH_COMPILE_DISABLE switches it off")
    torch = seeded_torch()
    import_module("torch._dynamo").config.suppress_errors = False  # no fallback to eager mode

    def function(values: Any) -> Any:
        return (values.sin() + values.cos()).sum(dim=1)

    values = torch.randn(64, 64, device=device)
    compiled = torch.compile(function, fullgraph=True)
    compare("torch.compile", compiled(values), function(values), 1e-3)
    return ""


def attention(module: str, function: str, heads_first: bool, tolerance: float) -> str:
    torch = seeded_torch()
    inputs = [torch.randn(1, 4, 256, 64, device="cuda", dtype=torch.float16) for _ in range(3)]
    expected = torch.nn.functional.scaled_dot_product_attention(*(x.float() for x in inputs))
    if not heads_first:
        inputs = [tensor.transpose(1, 2).contiguous() for tensor in inputs]
    result = getattr(import_module(module), function)(*inputs)
    actual = result[0] if isinstance(result, tuple) else result
    compare(module, actual if heads_first else actual.transpose(1, 2), expected, tolerance)
    return "agrees with torch's own"
