"""Seeded signatures, arguments and metadata, in the forms that a Triton series accepts."""

import ctypes
import math
import re
from dataclasses import dataclass, field
from types import SimpleNamespace

from stand_in import GPU_ADDRESS, Tensor

INTEGERS = ["i1", "u1", "i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"]
FLOATS = ["fp16", "bf16", "fp32", "f32", "fp64"]


class AlignedBytes:
    def __init__(self, content=b""):
        self.memory = ctypes.create_string_buffer(256)
        ctypes.memmove(self.data_ptr(), content, len(content))

    def data_ptr(self):
        return -(-ctypes.addressof(self.memory) // 128) * 128

    tma_desc_cpu_ptr = data_ptr


@dataclass
class Kernel:
    """`driver` is the namespace of Triton's driver.py, which says how wide each scalar is."""

    random: object
    series: tuple
    driver: dict
    has_tensor_maps: bool
    types: list = field(default_factory=list)
    constants: dict = field(default_factory=dict)
    sizes: list = field(default_factory=list)
    descriptors: list = field(default_factory=list)
    shapes: dict = field(default_factory=dict)

    def add(self, count):
        for _ in range(count):
            self.types.append(self.new_type(depth=0))
        hidden = (self.series >= (3, 3)) + (self.series >= (3, 5))
        self.sizes += [8] * hidden
        return self

    def new_type(self, depth):
        kind = self.random.choice(["pointer"] * 3 + ["scalar"] * 6 + ["const", "tuple", "map"])
        if kind == "tuple" and self.series >= (3, 3) and depth < 2:
            return tuple(self.new_type(depth + 1) for _ in range(self.random.randint(1, 3)))
        if kind == "const":
            self.constants[len(self.types) if self.series < (3, 3) else (len(self.types),)] = 1
            return "i32" if self.series < (3, 3) else "constexpr"
        if kind == "map" and self.series < (3, 4):
            self.sizes.append(128)
            return "nvTmaDesc"
        if kind == "map" and (depth == 0 or self.series >= (3, 8)):
            return self.new_descriptor()
        name = "*fp32" if kind == "pointer" else self.random.choice(INTEGERS + FLOATS)
        self.sizes.append(self.size_of(name))
        return name

    def size_of(self, name):
        c_type = self.driver.get("FLOAT_STORAGE_TYPE", {}).get(name)
        if name in FLOATS and self.series >= (3, 7):
            c_type = name
        c_type = c_type or self.driver["ty_to_cpp"](name)
        named = {"float": 4, "double": 8, "CUdeviceptr": 8}
        return named.get(c_type) or int(re.search(r"\d+", c_type)[0]) // 8

    def new_descriptor(self):
        im2col = self.series >= (3, 8) and self.has_tensor_maps and self.random.random() < 0.4
        rank = self.random.randint(3 if im2col else 1, 5)
        block = [2 ** self.random.randint(0, 7) for _ in range(2 if im2col else rank)]
        if self.has_tensor_maps:
            self.sizes.append(128)
            self.descriptors.append(
                {
                    "swizzle": self.random.randrange(4),
                    "elem_size": self.random.choice([1, 2, 4, 8]),
                    "elem_type": self.random.randrange(12),
                    "block_size": block,
                    "fp4_padded": self.random.random() < 0.2,
                    "is_im2col": im2col,
                }
            )
        else:
            flags = (self.series >= (3, 5)) + (self.series >= (3, 7))
            self.sizes += [8] * (1 + 2 * rank) + [1] * flags
        self.sizes += [4] * rank + [8] * rank
        if im2col:
            return f"tensordesc_im2col<fp16{block},input_rank={rank}>"
        return f"tensordesc<fp16{block}>"

    def source(self):
        function = SimpleNamespace(constexprs=(), arg_names=[])
        signature = dict(enumerate(self.types))
        return SimpleNamespace(fn=function, signature=signature, constants=self.constants)

    def metadata(self, plain):
        """What the launcher is built from, and the packed form that each launch is given."""
        pick = (lambda values: values[0]) if plain else self.random.choice
        cluster = pick([(1, 1, 1), (1, 1, 1), (2, 1, 1), (1, 2, 2), (4, 2, 2)])
        ctas, warps = math.prod(cluster), self.random.choice([1, 4, 8, 32])
        shared = self.random.choice([0, 1024, 200_000, 228 * 1024, 300_000])
        # With oversized shared memory too, Triton 3.8 would overrun its array of four attributes.
        pdl = pick([False, True]) and shared <= 228 * 1024
        metadata = SimpleNamespace(
            num_ctas=ctas,
            cluster_dims=cluster,
            global_scratch_size=pick([0, 128]),
            global_scratch_align=128,
            profile_scratch_size=pick([0, 0, 64]),
            profile_scratch_align=16,
            launch_cooperative_grid=pick([False, True]),
            launch_pdl=pdl,
            tensordesc_meta=self.descriptors,
            instrumentation_mode="",
        )
        return metadata, (warps, ctas, shared, *(cluster if self.series < (3, 6) else ()))

    def value(self, name):
        random = self.random
        if isinstance(name, tuple):
            return tuple(self.value(item) for item in name)
        if name == "constexpr":
            return random.choice([None, 7, "text", (1, 2)])
        if name == "nvTmaDesc":
            return AlignedBytes(random.randbytes(128))
        if name.startswith("tensordesc"):
            return self.descriptor(name)
        if name.startswith("*"):
            address = GPU_ADDRESS + 16 * random.randrange(1 << 32)
            return random.choice([Tensor(address)] * 4 + [None, address, Tensor(0)])
        if name in FLOATS:
            huge = [] if name == "fp16" else [1e39, -1e300, random.uniform(-1e30, 1e30)]
            ordinary = [random.uniform(-6e4, 6e4), random.random(), 3, True]
            return random.choice([*ordinary * 2, -0.0, 1e-7, 1e-42, math.inf, math.nan, *huge])
        bits = int(name[1:])
        if bits == 1:
            return random.choice([True, False, 0, 1])
        low = -(1 << bits - 1) if name[0] == "i" else 0
        high = low + (1 << bits) - 1
        if name == "i8" and self.series < (3, 7):
            low, high = 0, 255  # Triton's own launcher refuses a negative byte
        return random.choice([low, high, 1, *(random.randint(low, high) for _ in range(4))])

    def descriptor(self, name):
        from triton.tools.tensor_descriptor import TensorDescriptor

        random, stated = self.random, re.search(r"input_rank=(\d)", name)
        rank = int(stated[1]) if stated else name.count(",") + 1
        shape = [random.choice([1, 3, 16, 40, 5000]) for _ in range(rank)]
        if random.random() < 0.8:  # as in real programs, and our launcher remembers layouts
            shape = self.shapes.setdefault(name, shape)
        descriptor = object.__new__(TensorDescriptor)  # its checks want a real tensor
        vars(descriptor).update(
            base=Tensor(GPU_ADDRESS + 256 * random.randrange(1 << 20)),
            shape=shape,
            strides=[math.prod(shape[axis + 1 :]) for axis in range(rank)],
            padding=random.choice(["zero"] * 3 + ["nan"]),
            round_f32_to_tf32=random.random() < 0.2,
            element_strides=random.choice([None, [random.randint(1, 4) for _ in shape]]),
            pixel_box_lower_corner=[random.randint(-3, 3) for _ in shape[2:]],
            pixel_box_upper_corner=[random.randint(-3, 3) for _ in shape[2:]],
        )
        return descriptor
