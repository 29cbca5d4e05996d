"""Turns a tensor descriptor into kernel arguments: a tensor map, a shape and strides."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .tensor_maps import TiledMap

Expander = Callable[[Any], Sequence[Any]]

_MOST_LAYOUTS = 1024

# Every name in `make_tensordesc_arg` of Triton 3.5 to 3.9. One that reads anything else may tell
# apart two descriptors that we take for alike.
_UNDERSTOOD = {
    *("base", "data_ptr", "shape", "strides", "padding", "round_f32_to_tf32"),
    *("element_strides", "pixel_box_lower_corner", "pixel_box_upper_corner"),  # for im2col only
    *("triton", "runtime", "driver", "active", "utils", "decompose_descriptor"),
    *("fill_tma_descriptor", "fill_tma_descriptor_tiled", "fill_tma_descriptor_im2col"),
    *("TMA_DTYPE_DEVICE_TO_HOST", "TMA_TF32", "get", "len", "list"),
}


def expander(make: Any, entry: object) -> Expander:
    """Serves one parameter of one launch at a time, for it uses its tensor maps again.

    Triton's own `make_tensordesc_arg` is asked once for each layout. `entry` is what the compiler
    has noted for the parameter.
    """
    rest = (entry, None)[: make.__code__.co_argcount - 1]  # NVIDIA's backend ignores a third
    if entry is None or not _UNDERSTOOD.issuperset(make.__code__.co_names):
        return lambda descriptor: make(descriptor, *rest)
    rounds = "round_f32_to_tf32" in make.__code__.co_names
    known: dict[object, Sequence[Any]] = {}

    def expand(descriptor: Any) -> Sequence[Any]:
        layout = (
            *descriptor.shape,
            descriptor.padding,
            *descriptor.strides,
            rounds and descriptor.round_f32_to_tf32,
        )
        if values := known.get(layout):
            values[0].point_at(descriptor.base.data_ptr())
            return values
        made: Sequence[Any] = make(descriptor, *rest)
        if isinstance(made[0], TiledMap):
            if len(known) == _MOST_LAYOUTS:
                known.clear()
            known[layout] = made
        return made

    return expand
