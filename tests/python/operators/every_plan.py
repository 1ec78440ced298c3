"""Plans and launches real models' layers, and odd shapes near each threshold, so that the double for CUDA can refuse
any that breaks a chip's limits. It is run where kernels do nothing, and tensors take no memory.

Its arguments are a seed and a count of rounds.
"""

import random
import sys
from typing import NamedTuple

import keel
from under_test import DEVICE


class Model(NamedTuple):
    hidden: int
    inner: int
    heads: int
    kv_heads: int
    vocabulary: int
    is_gpt2: bool = False


MODELS = {
    "SmolLM2 135M": Model(576, 1536, 9, 3, 49152),
    "SmolLM2 360M": Model(960, 2560, 15, 5, 49152),
    "SmolLM2 1.7B": Model(2048, 8192, 32, 32, 49152),
    "Qwen2.5 0.5B": Model(896, 4864, 14, 2, 151936),
    "Qwen2.5 1.5B": Model(1536, 8960, 12, 2, 151936),
    "Qwen2.5 3B": Model(2048, 11008, 16, 2, 151936),
    "Qwen2.5 7B": Model(3584, 18944, 28, 4, 152064),
    "Qwen2.5 14B": Model(5120, 13824, 40, 8, 152064),
    "Qwen2.5 32B": Model(5120, 27648, 40, 8, 152064),
    "Qwen2.5 72B": Model(8192, 29568, 64, 8, 152064),
    "Llama 1B": Model(2048, 8192, 32, 8, 128256),
    "Llama 3B": Model(3072, 8192, 24, 8, 128256),
    "Llama 7B": Model(4096, 11008, 32, 32, 32000),
    "Llama 8B": Model(4096, 14336, 32, 8, 128256),
    "Llama 13B": Model(5120, 13824, 40, 40, 32000),
    "Llama 70B": Model(8192, 28672, 64, 8, 128256),
    "GPT-2": Model(768, 3072, 12, 12, 50257, True),
    "GPT-2 medium": Model(1024, 4096, 16, 16, 50257, True),
    "GPT-2 large": Model(1280, 5120, 20, 20, 50257, True),
    "GPT-2 XL": Model(1600, 6400, 25, 25, 50257, True),
}
FLOATS = ["f32", "f16", "bf16"]
WEIGHTS = [*FLOATS, "bf16", "bf16", "i8", "u8"]
COMPUTE = ["", "bf16", "bf16"]

gpu = keel.Device(DEVICE)
rng = random.Random()


def empty(dtype, *shape):
    return keel.empty(shape, dtype, gpu)


def near(*thresholds, unit=1):
    return max(rng.choice(thresholds) + unit * rng.randint(-1, 1), unit)


def weights(dtype, outputs, depth):
    """The constants of a linear layer, and its attributes."""
    if dtype in FLOATS:
        return {"weight": empty(dtype, outputs, depth)}, {}
    bits = 8 if dtype == "i8" else 4
    codes = empty(dtype, outputs, depth * bits // 8)
    return {"weight": codes, "weight_scale": empty("f16", outputs, 1 if depth % 32 else depth // 32)}, {"bits": bits}


class Network:
    """A graph that makes its own tensors."""

    def __init__(self, weight_type, compute):
        self.graph, self._inputs, self._state = keel.Graph(), {}, {}
        self._weight_type, self._compute = weight_type, compute
        self._names = map("v{}".format, range(1000))

    def input(self, dtype, *shape):
        self._inputs[name := next(self._names)] = empty(dtype, *shape)
        return self.graph.input(name, dtype, shape)

    def state(self, dtype, *shape):
        self._state[name := next(self._names)] = empty(dtype, *shape)
        return self.graph.state(name, dtype, shape)

    def constant(self, tensor):
        return self.graph.constant(next(self._names), tensor)

    def norm(self, x, name="rms_norm"):
        return self.graph.node(name, x, self.constant(empty("bf16", x.type.shape[-1])))

    def linear(self, x, outputs, *, biased=False, residual=None):
        tensors, attrs = weights(self._weight_type, outputs, x.type.shape[-1])
        tensors |= {"bias": empty("f32", outputs)} if biased else {}
        constants = {name: self.constant(tensor) for name, tensor in tensors.items()}
        return self.graph.node("linear", x, **constants, residual=residual, compute=self._compute, **attrs)

    def attend(self, q, k, v, *, turns, sequences, context, block_size, cache_type, window):
        node, (tokens, kv_heads, width) = self.graph.node, k.type.shape
        if turns:
            q, k = node("rope", q, *(self.input("f32", tokens, width // 2) for _ in "cs"), k, outputs=["k_out"])
        blocks = -(-context // block_size)
        caches = [self.state(cache_type, sequences * blocks, block_size, kv_heads, width) for _ in "kv"]
        scales = {f"{x}_scale": self.input("f32", kv_heads, width) for x in "kv" if cache_type == "i8"}
        caches = node("reshape_and_cache", k, v, self.input("i32", tokens), **scales, out=caches)
        lengths = self.input("i32", sequences, blocks), self.input("i32", sequences), self.input("i32", sequences)
        return node("paged_attention", q, *caches, *lengths, **scales, window=window, compute=self._compute)

    def run(self, *results):
        for result in results:
            self.graph.output(next(self._names), result)
        self.graph.compile(gpu)(**self._inputs, out=self._state)


def batch():
    sequences = rng.choice([1, rng.randint(1, 17), rng.randint(1, 64)])
    return {
        "tokens": sequences + rng.choice([0, 0, rng.randint(1, 64), near(512, 2048)]),
        "turns": True,
        "sequences": sequences,
        "context": near(16, 256, 4096, 32768, 131072),
        "block_size": rng.choice([1, 5, 16, 16, 32, 128, 256]),
        "cache_type": rng.choice([*FLOATS, "bf16", "i8"]),
        "window": rng.choice([0, 0, 4096]),
    }


def model(name, weight_type, compute, tokens, **paging):
    size, net = MODELS[name], Network(weight_type, compute)
    node, width = net.graph.node, size.hidden // size.heads
    norm, biased = "layer_norm" if size.is_gpt2 else "rms_norm", not name.startswith(("Llama", "Smol"))
    x = node("gather", net.constant(empty("f32", size.vocabulary, size.hidden)), net.input("i32", tokens))
    normed = net.norm(x, norm)
    heads = size.heads, size.kv_heads, size.kv_heads
    q, k, v = (net.linear(normed, count * width, biased=biased).reshape(tokens, count, width) for count in heads)
    attended = net.attend(q, k, v, **paging | {"turns": not size.is_gpt2})
    x = net.linear(attended.reshape(tokens, size.hidden), size.hidden, residual=x)
    normed = net.norm(x, norm)
    widened = [net.linear(normed, size.inner, biased=size.is_gpt2) for _ in range(1 if size.is_gpt2 else 2)]
    x = net.linear(node("activation", *widened, kind="silu"), size.hidden, residual=x)
    logits = net.linear(net.norm(node("gather", x, net.input("i32", paging["sequences"])), norm), size.vocabulary)
    net.run(node("topk_topp_sampling", logits, input="logits", top_k=rng.choice([0, 1, 50]), top_p=0.9))


def few_rows(rows, depth, outputs, layers, normed, gated):
    net = Network("bf16", "bf16")
    x = net.input("f32", rows, depth)
    x = net.norm(x) if normed else x
    results = [net.linear(x, outputs) for _ in range(2 if gated else layers)]
    net.run(*[net.graph.node("activation", *results, kind="silu")] if gated else results)


def layer(rows, depth, outputs, dtype, weight_type, compute):
    constants, attrs = weights(weight_type, outputs, depth)
    linear = keel.Op("linear", device=gpu, **constants, compute=compute, **attrs)
    linear(empty(dtype, rows, depth), bias=empty(dtype, outputs), residual=empty(dtype, rows, outputs))


def products(count, rows, depth, columns, dtype):
    keel.run("matmul", empty(dtype, count, rows, depth), empty(dtype, count, depth, columns))


def attention(kv_heads, sharing, width, dtype, compute, tokens, **paging):
    net = Network(None, compute)
    q, k, v = (net.input(dtype, tokens, heads, width) for heads in (kv_heads * sharing, kv_heads, kv_heads))
    net.run(net.attend(q, k, v, **paging))
    q, k = (empty(dtype, 1, *sizes, width) for sizes in [(tokens, kv_heads * sharing), (paging["context"], kv_heads)])
    keel.run("self_attention", q, k, k, causal=1, compute=compute)


def rows(count, length, dtype, k):
    x, gain = empty(dtype, count, length), empty(dtype, length)
    for name, *inputs in [("softmax",), ("cumsum",), ("transpose",), ("quantize",), ("layer_norm", gain, gain)]:
        keel.run(name, x, *inputs)
    keel.run("reduce", x, op="argmax", axes=[k % 2])
    keel.run("top_k", x, k=min(k, length))
    keel.run("topk_topp_sampling", x, top_k=k - 1, top_p=0.9)
    keel.run("multinomial", x, num_samples=3)


def cases():
    pick = rng.choice
    yield model, {"name": pick(list(MODELS)), "weight_type": pick(WEIGHTS), "compute": pick(COMPUTE)} | batch()
    yield (
        few_rows,
        {
            "rows": rng.randint(1, 17),
            "depth": near(128 * rng.randint(1, 81), 1024, 32768, 1 << 20, unit=8),
            "outputs": near(8, 16 * 14, 16 * 132, 16 * 400, 152064),
            "layers": rng.randint(1, 3),
            "normed": pick([False, True]),
            "gated": pick([False, True]),
        },
    )
    yield (
        layer,
        {
            "rows": near(1, 16, 64, 128, 683, 2048),
            "depth": near(16, 64, 1000, 2048, 16384, unit=2),
            "outputs": near(16, 256, 4096, 50257),
            "dtype": pick(FLOATS),
            "weight_type": pick(WEIGHTS),
            "compute": pick(COMPUTE),
        },
    )
    sides = {side: near(16, 64, 300) for side in ("rows", "depth", "columns")}
    yield products, {"count": near(2, 64, 65536), "dtype": pick(FLOATS)} | sides
    heads = {"kv_heads": near(2, 8), "sharing": near(2, 8, 64), "width": pick([64, 64, 128, 128, 80, 256, 576])}
    yield attention, heads | {"dtype": pick(FLOATS), "compute": pick(COMPUTE)} | batch()
    yield (
        rows,
        {
            "count": near(2, 64, 256),
            "length": near(8, 256, 1024, 2048, 4096, 8192, 152064, 1 << 22),
            "dtype": pick(FLOATS),
            "k": near(2, 128, 2048),
        },
    )


def fullest_few_rows():
    """Its shared memory is greatest where the input only just fits there, so this tries each depth up to that."""
    for depth in range(128, 10240 + 1, 128):
        linear = keel.Op("linear", device=gpu, compute="bf16", weight=empty("bf16", 16 * 600, depth))
        for count in range(1, min(10240 // depth + 1, 16) + 1):
            linear(empty("f32", count, depth))


def main(seed, rounds):
    rng.seed(seed)
    fullest_few_rows()
    for _ in range(rounds):
        for function, arguments in cases():
            try:
                function(**arguments)
            except keel.Error as error:
                error.add_note(f"in {function.__name__} with {arguments}")
                raise


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
