"""The generated launch functions, against the stand-in driver in this process."""

import ctypes
import shutil
import struct
import sys
from functools import partial
from types import SimpleNamespace

import pytest

from tests.injected.launcher import stand_in
from tests.injected.launcher.stand_in import CPU_ADDRESS, GPU_ADDRESS, PINNED_SHIFT, Tensor
from torchmend.injected.launcher import descriptors, libcuda, tensor_maps
from torchmend.injected.launcher.interfaces import INTERFACES
from torchmend.injected.launcher.launch import Direct, launch_function

NO_SCRATCH = [bytes(8), bytes(8)]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("needs gcc on Linux")
    return stand_in.build("gcc", tmp_path_factory.mktemp("driver") / "libstandin.so")


@pytest.fixture
def cuda(library, monkeypatch):
    monkeypatch.setattr(libcuda, "_NAME", str(library))
    driver = stand_in.Driver(library)
    driver.set(current_context=1, during_launch=0, failing_status=700, driver_version=13000)
    driver.fail("")
    driver.expect([])
    driver.calls()
    yield driver
    libcuda.function.cache_clear()
    launch_function.cache_clear()


def launch(types, *args, series="3.6", grid=(1, 1, 1), metadata=(4, 1, 0), hooks=(None, None)):
    function = launch_function(INTERFACES[series], types, Direct())
    function(*grid, 0x50, 0xF0, metadata, "about", *hooks, *args)


def parameters(call):
    return [bytes.fromhex(word[2:]) for word in call.split() if word.startswith("p=")]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("i1", True, "01"),
        ("i8", -2, "fe"),
        ("u8", 300, "2c"),
        ("i16", -2, "feff"),
        ("u32", -1, "ffffffff"),
        ("i64", -(1 << 63), "0000000000000080"),
        ("fp16", 1.5, "003e"),
        ("bf16", 1.00390625 + 2**-9, "803f"),  # cut off as Triton does, not rounded
        ("fp32", 1e39, "0000807f"),
        ("fp64", 2, "0000000000000040"),
        ("*fp32", None, "0000000000000000"),
        ("*fp32", 0x1234, "3412000000000000"),
    ],
)
def test_argument_bytes(cuda, name, value, expected):
    cuda.expect([len(expected) // 2, 8, 8])
    launch((name,), value)
    assert parameters(cuda.calls()[-1]) == [bytes.fromhex(expected), *NO_SCRATCH]


def test_tuples_are_flattened_and_constants_dropped(cuda):
    cuda.expect([1, 8, 1])
    launch(("constexpr", ("u8", ("*i8", "constexpr"), ()), "u8"), 9, (1, (None, 9), ()), 2)
    assert parameters(cuda.calls()[-1]) == [b"\1", bytes(8), b"\2"]


def test_a_tensor_is_passed_by_the_address_that_the_gpu_sees(cuda):
    cuda.expect([8])
    launch(("*fp32",), Tensor(GPU_ADDRESS))
    assert parameters(cuda.calls()[-1]) == [struct.pack("<Q", GPU_ADDRESS + PINNED_SHIFT)]


@pytest.mark.parametrize(
    ("name", "value", "error", "text"),
    [
        ("*fp32", Tensor(CPU_ADDRESS), ValueError, r"\(at 0\) cannot be accessed"),
        ("*fp32", "text", TypeError, "data_ptr"),
        ("i32", 1 << 31, OverflowError, "32 bits"),
        ("i32", 0.5, TypeError, "integer"),
        ("fp32", "1.0", TypeError, "number"),
        ("fp16", 1e9, OverflowError, "too large"),
        ("nvTmaDesc", 64, TypeError, "tensor map"),
        (("i32", "i32"), (1, 2, 3), ValueError, "too many"),
        ("fp8e5", 1.0, RuntimeError, "Unknown data type"),
    ],
)
def test_a_bad_argument_launches_nothing(cuda, name, value, error, text):
    with pytest.raises(error, match=text):
        launch((name,), value)
    assert not any("Launch" in call for call in cuda.calls())


def test_a_cluster_multiplies_the_grid(cuda):
    launch((), grid=(3, 5, 1), metadata=(8, 2, 4096))
    assert cuda.calls()[-1].endswith(
        "grid=6,5,1 block=256,1,1 shared=4096 stream=50 attribute4=2,1,1 attribute5=1"
    )


def test_an_empty_grid_runs_only_the_hooks(cuda):
    seen = []
    launch((), grid=(4, 0, 1), hooks=(seen.append, seen.append))
    assert (cuda.calls(), seen) == (["cuCtxGetCurrent"], ["about", "about"])


def test_a_thread_without_a_context_gets_one(cuda):
    cuda.set(current_context=0)
    launch(())
    assert "cuCtxSetCurrent c0de00000000" in cuda.calls()


@pytest.mark.parametrize(("status", "text"), [(700, "an illegal memory access"), (9, "error 9")])
def test_a_driver_error_is_raised_in_tritons_words(cuda, status, text):
    cuda.fail("cuLaunchKernelEx")
    cuda.set(failing_status=status)
    with pytest.raises(RuntimeError, match=rf"^Triton Error \[CUDA\]: {text}$"):
        launch(())


def test_a_launch_during_a_launch_leaves_the_first_ones_arguments_alone(cuda):
    """What a second thread can do while the driver has the first one's memory."""

    @ctypes.CFUNCTYPE(None)
    def interrupt():
        cuda.set(during_launch=0)
        launch(("u8",), 2)

    cuda.expect([1])
    launch(("u8",), 0)
    cuda.set(during_launch=ctypes.cast(interrupt, ctypes.c_void_p).value)
    launch(("u8",), 1)
    launches = [parameters(call) for call in cuda.calls() if "Launch" in call]
    assert launches == [[b"\0"], [b"\2"], [b"\1"]]


@pytest.mark.parametrize(
    ("rows", "driver_version", "mended"), [(8, 13010, True), (8, 13020, False), (999, 13010, False)]
)
def test_small_tensor_maps_are_mended_on_the_drivers_that_need_it(
    cuda, rows, driver_version, mended
):
    cuda.set(driver_version=driver_version)
    tile = tensor_maps.MendedTiledMap(GPU_ADDRESS, 0, 4, 7, [8, 8], [rows, 64], [64, 1], 0)
    cuda.expect([128])
    launch(("nvTmaDesc",), tile, series="3.7")
    [content] = parameters(cuda.calls()[-1])
    assert struct.unpack_from("<Q", content, 8)[0] >> 21 & 1 == (not mended)


def test_a_tensor_map_of_mixed_ranks_is_refused(cuda):
    with pytest.raises(RuntimeError, match="Rank mismatch"):
        tensor_maps.TiledMap(GPU_ADDRESS, 0, 4, 7, [8], [8, 64], [64, 1], 0)
    assert cuda.calls() == []


# Stand-ins for Triton's `make_tensordesc_arg`, which is known by the names that it uses.
fill_tma_descriptor = tensor_maps.TiledMap


def describe(tile, block):
    layout = (0, 4, 7, block, tile.shape, tile.strides, tile.padding)
    return fill_tma_descriptor(tile.base.data_ptr(), *layout), tile.shape[0]


def describe_as_a_fork_might(tile, block):
    layout = (tile.swizzle, 4, 7, block, tile.shape, tile.strides, tile.padding)
    return fill_tma_descriptor(tile.base.data_ptr(), *layout), tile.shape[0]


def new_tile(address=GPU_ADDRESS):
    return SimpleNamespace(
        base=Tensor(address), shape=[8, 64], strides=[64, 1], padding=0, swizzle=0
    )


@pytest.mark.parametrize("make", [describe, describe_as_a_fork_might])
def test_a_remembered_layout_follows_every_change_of_the_descriptor(cuda, make):
    expand, tile = descriptors.expander(make, [8, 8]), new_tile()
    changes = [("base", Tensor(GPU_ADDRESS + 256)), ("strides", [128, 1]), ("padding", 1)]
    for name, value in [
        *changes,
        ("swizzle", 1),
        *[("shape", [n, 64]) for n in range(1, 1100)],
    ] * 2:
        setattr(tile, name, value)
        assert expand(tile)[1:] == make(tile, [8, 8])[1:]
        ours, fresh = cuda.calls()
        assert ours == fresh
    tile.shape[0] = 5
    assert expand(tile)[1] == 5
    assert expand(tile)[0] is expand(tile)[0] or make is not describe


def test_a_launch_during_a_launch_leaves_the_first_ones_tensor_map_alone(cuda):
    direct = Direct(expanders=(partial(descriptors.expander, describe, [8, 8]),))
    function = launch_function(INTERFACES["3.6"], ("nvTmaDesc", "i32"), direct)
    run = partial(function, 1, 1, 1, 0, 0xF0, (4, 1, 0), None, None, None)

    @ctypes.CFUNCTYPE(None)
    def interrupt():
        cuda.set(during_launch=0)
        run(new_tile(GPU_ADDRESS + 256))

    cuda.expect([128])
    run(new_tile())
    cuda.set(during_launch=ctypes.cast(interrupt, ctypes.c_void_p).value)
    run(new_tile())
    first, inner, outer = (parameters(call) for call in cuda.calls() if "Launch" in call)
    assert first == outer != inner


def test_a_missing_driver_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(libcuda, "_NAME", str(tmp_path / "no-driver"))
    with pytest.raises(RuntimeError, match=r"Failed to open .*no-driver"):
        libcuda.call("cuInit", 0)
