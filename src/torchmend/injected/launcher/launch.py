"""Generates the function that launches the kernels of one signature.

A loop over the arguments would cost more than the launch itself. The generated function is
straight-line code: one `pack_into` fills a frame, and the driver reads it through views.
"""

from __future__ import annotations

import ctypes
import functools
import re
import struct
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any, NamedTuple

from . import arguments, libcuda
from .arguments import CONSTEXPR, TENSOR_MAP, Type
from .descriptors import Expander
from .geometry import CONFIG_FORMAT, STREAM_OFFSET, geometry
from .interfaces import Interface
from .tensor_maps import TensorMap

Launch = Callable[..., None]

# A frame starts with the launch's configuration and the kernel's handle. Parameters follow.
_HEADER_FORMAT = f"{CONFIG_FORMAT}Q"
_FUNCTION_OFFSET = struct.calcsize(f"<{CONFIG_FORMAT}")
_SLOT_SIZE = 8
_NULL = "null"  # the type of a scratch buffer that the kernel does not use

# Frames come from a pool: other threads run while the driver reads one.
_FUNCTION = """\
def launch(x, y, z, stream, function, {options}
           metadata, launch_metadata, on_enter, on_exit, {parameters}):
    try:
        frame = frames.pop()
    except IndexError:
        frame = new_frame()
    memory, context, context_call, handle, table, plain_call, full_call, {frame_items} = frame
{preparation}
    status = get_context(*context_call)
    if status or not context:
        provide_context(status)
    cx, cy, cz, block, attributes, has_attributes, non_portable = shape(metadata, cooperative, pdl)
    if on_enter is not None and (type(on_enter) is not HookChain or on_enter.calls):
        on_enter(launch_metadata)
{reads}
    try:
        pack(memory, 0, {values})
    except (struct.error, OverflowError):
        pack(memory, 0, *convert({values}))
{checks}
    if x * y * z > 0:
        if non_portable:
            allow_large_clusters(handle)
        status = {call}
        if status:
            raise libcuda.error(status)
    frames.append(frame)
    if on_exit is not None and (type(on_exit) is not HookChain or on_exit.calls):
        on_exit(launch_metadata)
"""
_HEADER_VALUES = "x * cx, y * cy, z * cz, block, stream, attributes, function"
_FULL_CALL = "launch_kernel_ex(*full_call)"
_EITHER_CALL = f"{_FULL_CALL} if has_attributes else launch_kernel(*plain_call)"

_ALLOCATE = "    scratch = allocation._allocator.get()(x * y * z * {:d}, {:d}, stream)\n"
_READ_POINTER = """\
    try:
        {name}_address = {name}_tensor = 0 if {name} is None else {name}.data_ptr()
    except Exception:
        {name}_address, {name}_tensor = arguments.raw_address({name}), 0
"""
# This refuses a CPU tensor, and turns a pinned one's address into the GPU's, in place.
_CHECK_POINTER = """\
    if {name}_tensor:
        status = get_pointer_attribute(*{name}_lookup)
        if status:
            raise arguments.pointer_error(status, {position})
"""
_READ_TENSOR_MAP = """\
    table[{index}] = (
        {name}.address if isinstance({name}, TensorMap) else arguments.tensor_map_address({name})
    )
"""


class _Parameter(NamedTuple):
    name: str  # of its variable in the generated code
    type: str
    position: int  # as Triton's messages count: constants included, -1 for scratch buffers


class Direct(NamedTuple):
    """What never changes for one kernel, and so need not be passed at each launch."""

    cooperative: bool = False
    pdl: bool = False
    scratch: tuple[int, int] | None = None  # bytes for each cell of the grid, and their alignment
    # If any argument is a tensor descriptor, one for each argument: what makes its expander.
    expanders: tuple[Callable[[], Expander] | None, ...] = ()


@functools.lru_cache(maxsize=1024)
def launch_function(
    interface: Interface, signature: tuple[Type, ...], direct: Direct | None = None
) -> Launch:
    """Takes what Triton 3.6's C function takes; if `direct`, what its `CudaLauncher` takes."""
    leaves: list[tuple[str, str]] = []
    unpacking = "".join(_unpack(f"a{i}", kind, leaves) for i, kind in enumerate(signature))
    parameters = [_Parameter(*leaf, i) for i, leaf in enumerate(leaves) if leaf[1] != CONSTEXPR]
    buffers = [name for name in interface.options if "scratch" in name]
    used = buffers if direct is None else ["scratch"] if direct.scratch else []
    parameters += [_Parameter(name, "*i8" if name in used else _NULL, -1) for name in buffers]
    source = _source(interface, direct, len(signature), unpacking, parameters)
    namespace = _namespace(interface, direct or Direct(), parameters)
    exec(compile(source, "<torchmend launcher>", "exec"), namespace)
    launch: Launch = namespace["launch"]
    return launch


def _unpack(name: str, kind: Type, leaves: list[tuple[str, str]]) -> str:
    """The code that takes a tuple argument apart. `leaves` gains each variable and its type."""
    if isinstance(kind, str):
        leaves.append((name, kind))
        return ""
    items = [f"{name}_{index}" for index in range(len(kind))]
    nested = "".join(_unpack(item, kind[i], leaves) for i, item in enumerate(items))
    return f"    [{', '.join(items)}] = {name}\n{nested}"


def _source(
    interface: Interface,
    direct: Direct | None,
    count: int,
    reads: str,
    parameters: Sequence[_Parameter],
) -> str:
    values, pointers = [_HEADER_VALUES], []
    for index, parameter in enumerate(parameters):
        if parameter.type == TENSOR_MAP:
            reads += _READ_TENSOR_MAP.format(index=index, name=parameter.name)
        elif parameter.type.startswith("*"):
            reads += _READ_POINTER.format(name=parameter.name)
            values.append(f"{parameter.name}_address")
            pointers.append(parameter)
        elif parameter.type != _NULL:
            values.append(parameter.name)
    in_order = pointers if interface.one_module else sorted(pointers, key=lambda p: p.position)
    checks = (
        _CHECK_POINTER.format(name=name, position=None if interface.one_module else position)
        for name, _, position in in_order
    )
    names, preparation = [f"a{index}" for index in range(count)], ""
    frame_items = [f"{pointer.name}_lookup" for pointer in pointers]
    if direct and direct.scratch:
        preparation += _ALLOCATE.format(*direct.scratch)
    if direct and direct.expanders:
        expanded, names = names, [f"given{index}" for index in range(len(direct.expanders))]
        calls = {name: f"*expand_{name}({name})" for name in compress(names, direct.expanders)}
        preparation += f"    {_listed(expanded)} = {_listed(calls.get(n, n) for n in names)}"
        frame_items += [f"expand_{name}" for name in calls]
    return _FUNCTION.format(
        options=_listed(() if direct else interface.options),
        parameters=_listed(names),
        frame_items=_listed(frame_items),
        preparation=preparation,
        reads=reads,
        values=", ".join(values),
        checks="".join(checks),
        call=_FULL_CALL if interface.prefers_launch_ex else _EITHER_CALL,
    )


def _listed(items: Iterable[str]) -> str:
    return "".join(f"{item}, " for item in items)


def _namespace(
    interface: Interface, fixed: Direct, parameters: Sequence[_Parameter]
) -> dict[str, Any]:
    """The globals of a generated function."""
    layout, offsets, pointer_offsets = _HEADER_FORMAT, [], []
    for parameter in parameters:
        offset = struct.calcsize(layout)
        if parameter.type.startswith("*"):
            layout += "Q"
            pointer_offsets.append(offset)
        elif parameter.type == _NULL:
            layout += f"{_SLOT_SIZE}x"
        elif parameter.type != TENSOR_MAP:  # which stays in its own memory
            code, start = arguments.scalar_layout(interface, parameter.type)
            layout += f"{code}{_SLOT_SIZE - struct.calcsize(code)}x"
            offset += start
        offsets.append(offset)
    packer = struct.Struct(layout.replace("Q", "N"))  # a size_t is as wide, and packs faster
    frame = (packer.size, offsets, pointer_offsets, fixed.expanders)
    return {
        "cooperative": fixed.cooperative,  # these two may be hidden by parameters
        "pdl": fixed.pdl,
        "arguments": arguments,
        "libcuda": libcuda,
        "struct": struct,
        "TensorMap": TensorMap,
        # Calling Triton's two empty hook chains would cost as much as two driver calls.
        "HookChain": getattr(sys.modules.get("triton.knobs"), "HookChain", None),
        "allocation": sys.modules.get("triton.runtime._allocation"),
        "frames": [],
        "new_frame": functools.partial(_new_frame, *frame),
        "shape": functools.cache(functools.partial(geometry, interface)),
        "pack": packer.pack_into,
        "convert": functools.partial(_convert, interface, layout),
        "provide_context": _provide_context,
        "allow_large_clusters": allow_large_clusters,
        "get_context": libcuda.function("cuCtxGetCurrent", brief=True),
        "get_pointer_attribute": libcuda.function("cuPointerGetAttribute", brief=True),
        "launch_kernel": libcuda.function("cuLaunchKernel"),
        "launch_kernel_ex": libcuda.function("cuLaunchKernelEx"),
    }


def _new_frame(
    size: int,
    offsets: Sequence[int],
    pointers: Sequence[int],
    expanders: Sequence[Callable[[], Expander] | None],
) -> tuple[Any, ...]:
    """Memory for one launch at a time, and the argument tuples of the calls that use it."""
    memory = bytearray(size)
    config = ctypes.c_char.from_buffer(memory)
    table = (ctypes.c_uint64 * len(offsets))(*(ctypes.addressof(config) + at for at in offsets))
    wide = functools.partial(ctypes.c_uint64.from_buffer, memory)
    handle, context = wide(_FUNCTION_OFFSET), ctypes.c_uint64()
    sizes = [ctypes.c_int.from_buffer(memory, 4 * index) for index in range(7)]
    plain_call = (handle, *sizes, wide(STREAM_OFFSET), ctypes.byref(table), None)
    full_call = (ctypes.byref(config), handle, ctypes.byref(table), None)
    attribute = ctypes.c_int.from_param(libcuda.POINTER_ATTRIBUTE_DEVICE_POINTER)
    lookups = [(ctypes.byref(config, at), attribute, wide(at)) for at in pointers]
    items = [*lookups, *(new() for new in expanders if new)]
    return memory, context, (ctypes.byref(context),), handle, table, plain_call, full_call, *items


def _convert(interface: Interface, layout: str, *values: object) -> list[object]:
    codes = re.sub(r"[\dx]", "", layout)  # only padding and bytes have a count
    # The grid never wraps around, whatever the arguments do.
    strict = interface._replace(one_module=False)
    return [
        values[i]
        if code == "s"
        else arguments.convert(strict if i < 3 else interface, code, values[i])
        for i, code in enumerate(codes)
    ]


def _provide_context(status: int) -> None:
    if status:
        raise libcuda.error(status)
    libcuda.use_first_device()


def allow_large_clusters(function: ctypes.c_uint64) -> None:
    attribute = libcuda.FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED
    libcuda.call("cuFuncSetAttribute", function, attribute, 1)
