"""Has Inductor write a kernel for an imagined A100, and Triton compile it to GPU code.

It runs in a patient with a CUDA build of torch. Only the GPU's description is made up.
"""

import os
import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import torch
import triton
from torch._inductor import config
from torch._inductor.codecache import PyCodeCache
from torch._inductor.debug import DebugContext
from torch._inductor.graph import GraphLowering
from torch._inductor.runtime import triton_helpers
from torch._inductor.runtime.triton_heuristics import CachingAutotuner
from torch._inductor.virtualized import V
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from triton.backends.compiler import GPUTarget

A100 = SimpleNamespace(
    name="A100",
    gcnArchName="A100",
    major=8,
    minor=0,
    multi_processor_count=108,
    warp_size=32,
    regs_per_multiprocessor=65536,
    max_threads_per_multi_processor=2048,
    max_threads_per_block=1024,
    total_memory=40 << 30,
    shared_memory_per_multiprocessor=164 << 10,
    shared_memory_per_block=48 << 10,
    shared_memory_per_block_optin=163 << 10,
    L2_cache_size=40 << 20,
)


def imagine_the_gpu():
    torch.cuda._lazy_init = triton_helpers.set_driver_to_gpu = lambda: None
    torch.cuda.device_count = lambda: 1
    torch.cuda._get_device_properties = lambda device: A100
    torch._C._cuda_getDevice = lambda: 0
    driver = SimpleNamespace(get_current_target=lambda: GPUTarget("cuda", 80, 32))
    triton.runtime.driver.set_active(driver)


def generated_code():
    with FakeTensorMode(shape_env=ShapeEnv()) as mode:
        x = torch.empty(4096, device="cuda:0")
        module = make_fx(lambda x: [torch.ops.aten.sin.default(x)])(x)
        graph = GraphLowering(module, example_inputs=[x], shape_env=mode.shape_env, graph_id=0)
        with V.set_fake_mode(mode), V.set_graph_handler(graph), V.set_debug_handler(DebugContext()):
            graph.run(x)
            torch.cuda.is_available = lambda: True  # earlier, fake tensors would ask the driver
            code = graph.codegen()[0]
    return getattr(code, "value", code)


def compile_kernels(code):
    """As Inductor's worker processes do, which never open the GPU either."""
    compile_only = partial(CachingAutotuner.precompile, warm_cache_only=True)
    CachingAutotuner.precompile = lambda *_, **__: None
    for value in vars(PyCodeCache.load(code)).values():
        if isinstance(value, CachingAutotuner):
            compile_only(value)


with tempfile.TemporaryDirectory() as scratch:
    os.environ.update(TORCHINDUCTOR_CACHE_DIR=scratch, TRITON_CACHE_DIR=scratch)
    config.compile_threads = 1
    imagine_the_gpu()
    compile_kernels(generated_code())
    if not any(Path(scratch).rglob("*.cubin")):
        raise RuntimeError("no kernel was compiled")
