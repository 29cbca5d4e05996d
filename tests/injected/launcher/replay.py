"""Drives the installed Triton against the stand-in driver and prints all that happens, as JSON.

    python replay.py LIBRARY SIGNATURES

It knows nothing of torchmend: the caller turns the launcher on, or does not.
"""

import json
import random
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

sys.path.insert(0, str(Path(__file__).parent))  # an embedded Python does not

from random_kernels import AlignedBytes, Kernel
from stand_in import CPU_ADDRESS, GPU_ADDRESS, Driver, Tensor

STREAM, FUNCTION = 0x5555_0000_0010, 0xBBBB_0000_0002

cuda = Driver(sys.argv[1])
events = {}


def pretend_torch():
    """As much of torch as Triton touches, with a GPU."""
    torch = sys.modules["torch"] = ModuleType("torch")
    torch.version = SimpleNamespace(hip=None)
    torch.uint8, torch.Tensor = None, Tensor
    torch.empty = lambda *args, **options: AlignedBytes()
    torch.cuda = SimpleNamespace(
        is_available=lambda: True,
        get_device_capability=lambda device=None: (9, 0),
        current_device=lambda: 0,
        set_device=None,
        current_stream=lambda device: SimpleNamespace(cuda_stream=STREAM),
    )


pretend_torch()

import triton  # noqa: E402
import triton.language as tl  # noqa: E402

SERIES = tuple(map(int, triton.__version__.split(".")[:2]))
active = triton.runtime.driver.active
utils = active.utils
namespace = active.get_current_target.__globals__


def observe(name, function, *args):
    cuda.calls()
    try:
        outcome = function(*args)
    except Exception as error:
        # CUDA's errors are matched by their text; how a bad argument is worded is not.
        text = str(error).partition("\n")[0]
        said = "[CUDA]" in text or "cpu tensor" in text
        outcome = [type(error).__name__, text if said and "tensor map" not in text else ""]
    assert name not in events
    events[name] = {"calls": cuda.calls(), "outcome": outcome}


def allocate(size, alignment, stream):
    return Tensor(GPU_ADDRESS + size * alignment)


def hook(name):
    def called(metadata):
        events.setdefault("hooks", []).append([name, metadata, len(events)])

    if not hasattr(getattr(triton, "knobs", None), "HookChain"):
        return called
    chain = triton.knobs.HookChain()
    chain.add(called)
    return chain


def launch_random_kernel(seed):
    chance = random.Random(seed)
    kernel = Kernel(chance, SERIES, namespace, has_tensor_maps=seed % 3 > 0)
    kernel.add(seed if seed < 2 else chance.randint(2, 24))
    cuda.expect(kernel.sizes)
    for variant in range(4):  # the C module is compiled once for all of them
        metadata, packed = kernel.metadata(plain=variant == 0)
        launcher = active.launcher_cls(kernel.source(), metadata)
        for repeat in range(5):
            cuda.set(current_context=chance.choice([0, 1 << 40, 1 << 40]))
            cuda.set(driver_version=chance.choice([12080, 13010, 13020]))
            grid = [chance.choice([0, *[1] * 4, *[chance.randint(2, 999)] * 9]) for _ in "xyz"]
            hooks = chance.choice([(None, None), (hook("enter"), hook("exit"))])
            head = (*grid, chance.choice([0, STREAM]), FUNCTION, packed, f"about {seed}", *hooks)
            values = map(kernel.value, kernel.types)
            observe(f"{kernel.types} {seed}.{variant}.{repeat}", launcher, *head, *values)


def launch_with_faults():
    types = ["*fp32", "i32", "u32", "fp32", "i64", "u8", "*i8"]
    kernel = Kernel(random.Random(0), SERIES, namespace, False, types, {}, [8, 4, 4, 4, 8, 1, 8])
    metadata, packed = kernel.add(0).metadata(plain=True)
    launcher = active.launcher_cls(kernel.source(), metadata)
    cuda.expect(kernel.sizes)
    cuda.set(current_context=1)
    tensor = Tensor(GPU_ADDRESS)
    good = [2, 1, 1, STREAM, FUNCTION, packed, None, None, None, tensor, 1, 2, 3.0, 4, 5, tensor]
    faults = [(0, 1.5), (0, 1 << 31), (0, -1), (3, None), (9, "text"), (9, Tensor("text"))]
    faults += [(10, 1 << 31), (10, 1.5), (10, None), (11, -1), (11, 1 << 32), (12, "text")]
    faults += [(13, 1 << 63), (14, 300), (15, Tensor(CPU_ADDRESS))]
    for number, (index, value) in enumerate(faults):
        name = f"bad argument {number} at {index}"
        observe(name, launcher, *good[:index], value, *good[index + 1 :])
        # Which addresses were looked up before the refusal is of no consequence.
        events[name]["calls"] = [call for call in events[name]["calls"] if "Launch" in call]
    for function in ("cuLaunchKernel", "cuLaunchKernelEx", "cuPointerGetAttribute"):
        cuda.fail(function)
        observe(f"{function} fails", launcher, *good)
    cuda.fail("")


def use_utilities(name):
    cluster = (2, 1, 1) if SERIES < (3, 6) else (4,)
    target = AlignedBytes()
    tile = (GPU_ADDRESS, 3, 2, 6, [16, 64], [100, 640], [640, 1])
    uses = [
        *(("load_binary", "kernel", bytes(range(32)), size, 1) for size in (0, 49152, 100_000)),
        ("get_device_properties", 1),
        ("cuOccupancyMaxActiveClusters", FUNCTION, 70_000, *cluster),
        *(("set_printf_fifo_size", size) for size in (-1, 4096, 1 << 30)),
        ("unload_module", 0xAAAA_0000_0001),
        ("get_device_capability", 1),
        ("get_current_device",),
        ("set_current_device", 2),
        ("get_default_stream", 3),
        *(("is_stream_capturing", stream) for stream in (0, STREAM)),
    ]
    for size, width in [(1, 32), (2, 32), (4, 32), (4, 128)]:
        uses.append(("fill_1d_tma_descriptor", GPU_ADDRESS, 999, width, size, target.data_ptr()))
        block = (16, width, size, target.data_ptr())
        uses.append(("fill_2d_tma_descriptor", GPU_ADDRESS, 300, 512, *block))
    if SERIES == (3, 7):  # later ones reach it through a descriptor
        image = (*tile[:5], [2, 9, 9, 64], [5184, 576, 64, 1], 0, [-1, 0], [1, 2], 64, 16, [1] * 4)
        uses.append(("fill_tma_descriptor_im2col", *image))
    for number, (function, *args) in enumerate(uses):
        if hasattr(utils, function):
            cuda.set(current_context=number % 2 << 40)
            observe(f"{function} {number} {name}", printable(getattr(utils, function)), *args)


def printable(function):
    return lambda *args: json.loads(json.dumps(function(*args), default=lambda _: "an object"))


@triton.jit
def scale(source, target, unused, factor, count, one, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK) * one
    tl.store(target + offsets, tl.load(source + offsets) * factor, mask=offsets < count)


def launch_real_kernel():
    """Through the whole of Triton: the metadata is then the compiler's own."""
    cuda.expect(Kernel(None, SERIES, namespace, False, sizes=[8, 8, 4, 4]).add(0).sizes)
    args = (Tensor(GPU_ADDRESS), Tensor(GPU_ADDRESS + 4096), None, 0.5, 1000, 1)
    for name in ("first", "second"):
        observe(f"real kernel, {name} launch", lambda: scale[(8,)](*args, BLOCK=128).name)


def main():
    launch_real_kernel()
    home = sys.modules["triton.runtime.cache" if SERIES >= (3, 5) else "triton.compiler.compiler"]
    observe("cache key", home.triton_key)
    if SERIES >= (3, 3):
        triton.set_allocator(allocate)
    if SERIES >= (3, 5):
        triton.runtime._allocation.set_profile_allocator(allocate)
    for seed in range(int(sys.argv[2])):
        launch_random_kernel(seed)
    launch_with_faults()
    use_utilities("on Hopper")
    cuda.set(capability_major=10, capability_minor=7, knows_oversized_memory=1)
    use_utilities("with oversized shared memory")
    for function in ("cuModuleLoadData", "cuFuncSetAttribute", "cuTensorMapEncodeIm2col"):
        cuda.fail(function)
        use_utilities(f"when {function} fails")
    print(json.dumps(events))


main()
