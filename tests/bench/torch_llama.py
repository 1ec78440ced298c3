"""The peer on a GPU: a Llama in PyTorch, in bf16, written for speed.

Projections that share an input are one product, the cache is static, and what is timed is replayed from CUDA graphs.
Each position has a graph of its own, so attention needs no mask and can be FlashAttention with its keys split.
"""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from engines import Logits
from shapes import Shape

ATTENTION = {"flash": SDPBackend.FLASH_ATTENTION, "cuDNN": SDPBackend.CUDNN_ATTENTION}


class Layer(NamedTuple):
    attention_norm: Tensor
    qkv: Tensor
    qkv_bias: Tensor | None
    output: Tensor
    mlp_norm: Tensor
    gate_up: Tensor
    down: Tensor


class Weights:
    def __init__(self, folder: Path, shape: Shape, device: str) -> None:
        self.shape, self.device = shape, torch.device(device)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        stored = safetensors.torch.load_file(folder / "model.safetensors", device=device)

        def layer(at: str) -> Layer:
            def joined(*names: str, kind: str = "weight") -> Tensor:
                return torch.cat([stored.pop(f"{at}.{name}.{kind}") for name in names])

            qkv = [f"self_attn.{name}_proj" for name in "qkv"]
            return Layer(
                joined("input_layernorm"),
                joined(*qkv),
                joined(*qkv, kind="bias") if f"{at}.{qkv[0]}.bias" in stored else None,
                joined("self_attn.o_proj"),
                joined("post_attention_layernorm"),
                joined("mlp.gate_proj", "mlp.up_proj"),
                joined("mlp.down_proj"),
            )

        self.layers = [layer(f"model.layers.{index}") for index in range(shape.layers)]
        self.embedding, self.norm = stored["model.embed_tokens.weight"], stored["model.norm.weight"]

    def synchronize(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize()

    def memory_passes(self, size: int) -> dict[str, tuple[Callable[[], object], int]]:
        """Ways to move memory, each with the bytes that it reads and writes."""
        source = torch.rand(size // 4, device=self.device)
        target = torch.empty_like(source)
        return {"PyTorch's copy": (lambda: target.copy_(source), 2 * size), "PyTorch's sum": (source.sum, size)}


def before_attention(
    x: Tensor, layer: Layer, cos: Tensor, sin: Tensor, positions: Tensor, keys: Tensor, values: Tensor, epsilon: float
) -> Tensor:
    """Writes the keys and values to the cache, which is [batch, head, position, channel], and gives the queries."""
    batch, kv_heads, _, head_dim = keys.shape
    qkv = functional.linear(
        functional.rms_norm(x, x.shape[-1:], layer.attention_norm, epsilon), layer.qkv, layer.qkv_bias
    )
    heads = qkv.view(batch, positions.shape[0], -1, head_dim)
    halves = heads[:, :, :-kv_heads].unflatten(-1, (2, head_dim // 2))
    rotated = torch.addcmul(halves * cos, halves.flip(-2), sin).flatten(-2).transpose(1, 2)
    keys.index_copy_(2, positions, rotated[:, -kv_heads:])
    values.index_copy_(2, positions, heads[:, :, -kv_heads:].transpose(1, 2))
    return rotated[:, :-kv_heads]


def add_product(x: Tensor, update: Tensor, weight: Tensor) -> Tensor:
    """One kernel either way. The compiler writes its own only for a plain product."""
    return x + functional.linear(update, weight) if torch.compiler.is_compiling() else x.addmm_(update, weight.T)


def after_attention(x: Tensor, attended: Tensor, layer: Layer, epsilon: float) -> Tensor:
    x = add_product(x, attended, layer.output)
    gate, up = functional.linear(functional.rms_norm(x, x.shape[-1:], layer.mlp_norm, epsilon), layer.gate_up).chunk(
        2, -1
    )
    return add_product(x, functional.silu(gate) * up, layer.down)


def head(x: Tensor, norm: Tensor, embedding: Tensor, epsilon: float) -> Tensor:
    return functional.linear(functional.rms_norm(x, x.shape[-1:], norm, epsilon), embedding)


class Llama:
    """A batch of sequences of one length. `compiled` puts all but attention through torch.compile, tuned."""

    def __init__(self, weights: Weights, batch: int, capacity: int, compiled: bool, attention: str = "flash") -> None:
        shape, device = weights.shape, weights.device
        self._weights, self._backend = weights, ATTENTION[attention]
        head_dim = shape.hidden // shape.heads
        cache = batch, shape.kv_heads, capacity, head_dim
        self._caches = [
            [torch.zeros(cache, dtype=torch.bfloat16, device=device) for _ in "kv"] for _ in range(shape.layers)
        ]
        self._positions = torch.arange(capacity, device=device)
        frequencies = shape.rope_theta ** (-np.arange(0, head_dim, 2) / head_dim)
        angles = torch.from_numpy(np.outer(np.arange(capacity), frequencies)).view(capacity, 1, 1, -1)
        self._cos = torch.cat([angles.cos(), angles.cos()], 2).to(device, torch.bfloat16)
        self._sin = torch.cat([-angles.sin(), angles.sin()], 2).to(device, torch.bfloat16)
        self._pool = torch.cuda.graph_pool_handle() if device.type == "cuda" else None
        self._parts = before_attention, after_attention, head
        if compiled:
            options = {"coordinate_descent_tuning": True}
            self._parts = tuple(torch.compile(p, fullgraph=True, dynamic=False, options=options) for p in self._parts)

    @torch.no_grad()
    def _forward(self, tokens: Tensor, start: int) -> Tensor:
        """The logits after each sequence's last token. Only a single token may start after 0."""
        (batch, count), weights, (before, after, logits_of) = tokens.shape, self._weights, self._parts
        new, epsilon = slice(start, start + count), weights.shape.epsilon
        # Compiled kernels want these aligned, or would copy them in each layer.
        cos, sin, positions = self._cos[new], self._sin[new], self._positions[new].clone()
        x = functional.embedding(tokens.flatten(), weights.embedding)
        with sdpa_kernel(self._backend):
            for layer, (keys, values) in zip(weights.layers, self._caches, strict=True):
                q = before(x, layer, cos, sin, positions, keys, values, epsilon)
                attended = functional.scaled_dot_product_attention(
                    q, keys[:, :, : new.stop], values[:, :, : new.stop], is_causal=count > 1, enable_gqa=True
                ).transpose(1, 2)
                if layer is weights.layers[-1]:  # As in Keel, only the rows that are wanted go on.
                    x, attended = x.view(batch, count, -1)[:, -1].contiguous(), attended[:, -1]
                x = after(x, attended.reshape(x.shape).contiguous(), layer, epsilon)
        return logits_of(x, weights.norm, weights.embedding, epsilon)

    def _captured(self, runs: Sequence[Callable[[], object]]) -> list[Callable[[], object]]:
        """Replays of them, which must be used in this order since they share their temporary memory."""
        if self._pool is None:
            return list(runs)
        graphs, stream = [torch.cuda.CUDAGraph() for _ in runs], torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(2):  # Compiling, tuning and libraries' first calls cannot be captured.
                runs[0]()
            stream.synchronize()
            for graph, run in zip(graphs, runs, strict=True):
                graph.capture_begin(pool=self._pool, capture_error_mode="thread_local")  # Keel's threads use CUDA too.
                try:
                    run()
                finally:
                    graph.capture_end()
        torch.cuda.synchronize()
        # A graph holds only addresses, so each replay keeps its run, and with that the tensors.
        return [lambda graph=graph, run=run: graph.replay() for graph, run in zip(graphs, runs, strict=True)]

    def prompt(self, tokens: Sequence[int]) -> tuple[Callable[[], None], Logits]:
        """A function that uploads the tokens, reads them and waits; and the logits that it gives."""
        weights, on_host = self._weights, torch.tensor([tokens])
        on_host = on_host if self._pool is None else on_host.pin_memory()
        ids, logits = on_host.to(weights.device), weights.embedding.new_zeros(1, weights.shape.vocabulary)
        (replay,) = self._captured([lambda: logits.copy_(self._forward(ids, 0))])

        def read() -> None:
            ids.copy_(on_host, non_blocking=True)
            replay()
            weights.synchronize()

        logits.zero_()
        read()
        return read, logits.float().cpu().numpy()

    def generation(self, prompts: Sequence[Sequence[int]], steps: int) -> tuple[Callable[[], None], Logits]:
        """A function that feeds each prompt's last token and goes on greedily; and the logits of its first step.

        It queues all the steps and waits once, which is the best that any way of streaming tokens could do.
        """
        weights, ids = self._weights, torch.tensor(prompts, device=self._weights.device)
        batch, context = ids.shape[0], ids.shape[1] - 1
        parts, self._parts = self._parts, (before_attention, after_attention, head)  # This is not timed.
        self._forward(ids[:, :-1], 0)
        self._parts = parts
        tokens = ids[:, -1].repeat(steps + 1, 1)
        first_logits = weights.embedding.new_zeros(batch, weights.shape.vocabulary)

        def step(number: int) -> None:
            logits = self._forward(tokens[number, :, None], context + number)
            torch.argmax(logits, -1, out=tokens[number + 1])
            if number == 0:
                first_logits.copy_(logits)

        replays = self._captured([functools.partial(step, number) for number in range(steps)])

        def generate() -> None:
            for replay in replays:
                replay()
            tokens.cpu()

        first_logits.zero_()
        generate()
        return generate, first_logits.float().cpu().numpy()
