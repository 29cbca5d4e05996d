"""Real kernels on a real GPU. Each checks itself against torch and returns what it computed.

python gpu_workloads.py OUTPUT [--install] WORKLOAD...
"""

import sys
import threading
import traceback

if "--install" in sys.argv:
    from torchmend.injected.launcher import install

    install()

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda", dtype=dtype)


def checked(result, expected, tolerance=1e-5):
    torch.testing.assert_close(result, expected, atol=tolerance, rtol=tolerance)
    return [result]


@triton.jit
def add_kernel(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at, at < count) + tl.load(y + at, at < count), at < count)


def add(x, y, out, **options):
    add_kernel[(triton.cdiv(len(x), 1024),)](x, y, out, len(x), BLOCK=1024, **options)
    return out


def vector_add():
    x, y = random(100_003), random(100_003)
    return checked(add(x, y, torch.empty_like(x)), x + y)


@triton.jit
def softmax_kernel(x, out, width, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + column
    row = tl.load(x + at, column < width, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), column < width)


def softmax():
    x, out = random(300, 781), random(300, 781)
    softmax_kernel[(300,)](x, out, 781, BLOCK=1024)
    return checked(out, x.softmax(1))


@triton.jit
def matmul_kernel(a, b, out, size, M: tl.constexpr, N: tl.constexpr):
    rows = tl.program_id(0) * M + tl.arange(0, M)[:, None]
    columns = tl.program_id(1) * N + tl.arange(0, N)[None, :]
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, size, 64):
        inner = start + tl.arange(0, 64)
        left = tl.load(a + rows * size + inner[None, :])
        total = tl.dot(left, tl.load(b + inner[:, None] * size + columns), total)
    tl.store(out + rows * size + columns, total)


def matmul(kernel, **options):
    a, b = (random(1024, 1024, dtype=torch.float16) for _ in range(2))
    out = random(1024, 1024)
    compiled = kernel[lambda meta: (1024 // meta["M"], 1024 // meta["N"])](
        a, b, out, 1024, **options
    )
    return compiled, checked(out, a.float() @ b.float(), 1e-2)


def autotuned_matmul():
    # The last one needs more shared memory than there is, which the autotuner must survive.
    shapes = [(64, 64, 3), (128, 64, 3), (128, 128, 4), (128, 128, 12)]
    configs = [triton.Config({"M": m, "N": n}, num_stages=stages) for m, n, stages in shapes]
    return matmul(triton.autotune(configs, key=["size"])(matmul_kernel))[1]


def large_shared_memory():
    compiled, results = matmul(matmul_kernel, M=128, N=128, num_stages=3)
    assert compiled.metadata.shared > 48 * 1024
    return results


def clusters():
    return matmul(matmul_kernel, M=128, N=128, num_ctas=2)[1]


def cooperative_and_dependent_launch():
    x, y = random(8192), random(8192)
    first = add(x, y, torch.empty_like(x), launch_cooperative_grid=True)
    return checked(first, x + y) + checked(add(x, y, random(8192), launch_pdl=True), x + y)


@triton.jit
def attention_kernel(q, k, v, out, scale, length, D: tl.constexpr, BLOCK: tl.constexpr):
    tile = tl.program_id(1) * length * D + tl.arange(0, BLOCK)[:, None] * D + tl.arange(0, D)
    queries = tl.load(q + tile + tl.program_id(0) * BLOCK * D)
    peak = tl.full((BLOCK,), -float("inf"), tl.float32)
    mass, total = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK, D), tl.float32)
    for start in range(0, length, BLOCK):
        scores = tl.dot(queries, tl.trans(tl.load(k + tile + start * D))) * scale
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        mass = mass * fade + tl.sum(weights, 1)
        total = total * fade[:, None] + tl.dot(
            weights.to(tl.float16), tl.load(v + tile + start * D)
        )
        peak = new_peak
    tl.store(out + tile + tl.program_id(0) * BLOCK * D, total / mass[:, None])


def attention():
    q, k, v, out = (random(8, 512, 64, dtype=torch.float16) for _ in range(4))
    attention_kernel[(8, 8)](q, k, v, out, 64**-0.5, 512, D=64, BLOCK=64)
    return checked(out, torch.nn.functional.scaled_dot_product_attention(q, k, v), 1e-2)


@triton.jit
def double_tiles(source, target):
    corner = [tl.program_id(0) * 32, tl.program_id(1) * 64]
    target.store(corner, source.load(corner) * 2)


def tensor_descriptors():
    # The same layout at other addresses, and then another, all queued at once.
    pairs = [(random(rows, 320), random(rows, 320)) for rows in (200, 200, 136, 200)]
    for pair in pairs:
        double_tiles[(7, 5)](*(TensorDescriptor.from_tensor(each, [32, 64]) for each in pair))
    return [result for x, out in pairs for result in checked(out, x * 2)]


@triton.jit
def describe_then_double(x, out, rows, columns):
    source = tl.make_tensor_descriptor(x, [rows, columns], [columns, 1], [32, 64])
    double_tiles(source, tl.make_tensor_descriptor(out, [rows, columns], [columns, 1], [32, 64]))


def scratch_buffer():
    triton.set_allocator(lambda size, *_: torch.empty(size, device="cuda", dtype=torch.int8))
    x, out = random(200, 320), random(200, 320)
    describe_then_double[(7, 5)](x, out, 200, 320)
    return checked(out, x * 2)


@triton.jit
def store_scalars(out, a: tl.float16, b: tl.bfloat16, c: tl.float64, d: tl.int16, e, f, pair, no):
    values = (a, b, c, d, e, f, pair[0], pair[1][0], tl.load(pair[1][1]))
    for index in tl.static_range(9):
        tl.store(out + index, values[index].to(tl.float64))


def argument_kinds():
    out, pinned = random(9, dtype=torch.float64), torch.tensor([9.0]).pin_memory()
    store_scalars[(1,)](out, 1.5, -2.5, 0.1, -300, 1 << 40, True, (7, (0.25, pinned)), None)
    return checked(out, out.new_tensor([1.5, -2.5, 0.1, -300, 1 << 40, 1, 7, 0.25, 9]), 0)


def refused_cpu_tensor():
    try:
        add(random(8), torch.ones(8), random(8))
    except ValueError as error:
        return [torch.tensor(list(str(error).encode()))]
    raise AssertionError("a CPU tensor was accepted")


def launch_hooks():
    seen, hooks = [], triton.knobs.runtime.launch_enter_hook
    hooks.add(seen.append)
    results = vector_add()
    hooks.remove(seen.append)
    assert [each.get()["name"] for each in seen] == ["add_kernel"]
    return results


def graph_capture():
    x, y, out = random(5000), random(5000), random(5000)
    add(x, y, out)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add(add(x, y, out), y, out)
    x.copy_(random(5000))
    graph.replay()
    return checked(out, x + y + y)


def two_threads():
    totals = [torch.zeros(4096, device="cuda") for _ in range(2)]
    steps = [torch.full((4096,), value, device="cuda") for value in (1.0, 3.0)]
    add(steps[0], steps[0], random(4096))
    torch.cuda.synchronize()

    def count_up(total, step):
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(20_000):
                add(total, step, total)

    threads = [threading.Thread(target=count_up, args=(totals[i], steps[i])) for i in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    torch.cuda.synchronize()
    return checked(torch.stack(totals), torch.stack(steps) * 20_000, 0)


def compiled_transformer():
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, 0.0, "gelu", batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 2).cuda()
    x, weights = random(4, 64, 128), random(4, 64, 128)

    def forward_and_backward(module):
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):  # repeatable
            y = module(x)
        return [y.detach(), *torch.autograd.grad(y, list(model.parameters()), weights)]

    # Else Inductor picks reductions by timing, which changes the last bits from run to run.
    torch.use_deterministic_algorithms(True)
    results = forward_and_backward(torch.compile(model, fullgraph=True))
    assert torch._inductor.metrics.generated_kernel_count > 0
    checked(results, forward_and_backward(model), 1e-3)
    return results


def main(output, *names):
    outcomes = {}
    for name in (name for name in names if name != "--install"):
        torch.manual_seed(0)
        try:
            outcomes[name] = [tensor.cpu() for tensor in globals()[name]()]
        except Exception:
            outcomes[name] = traceback.format_exc()
    torch.save(outcomes, output)


if __name__ == "__main__":
    main(*sys.argv[1:])
