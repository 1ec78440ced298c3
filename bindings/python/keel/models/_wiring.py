"""What every architecture's graph shares: the paged cache, and layers made from named weights."""

from dataclasses import dataclass
from typing import Any, Protocol

from keel import DType, Graph, Tensor, Value
from keel.models._conversion import GROUP
from keel.models._signature import INPUTS, Dimensions, layer_cache_ports
from keel.models._weights import Weights

# An error in the output head reaches the logits undamped. llama.cpp's Q4_0 also gives it more bits than the rest.
_HEAD_BITS = 8

# Hugging Face's names for the `kind`s of the operator `activation`.
ACTIVATIONS = {
    "silu": "silu",
    "swish": "silu",
    "relu": "relu",
    "gelu": "gelu",
    "gelu_python": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_accurate": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "gelu_python_tanh": "gelu_tanh",
    "quick_gelu": "quick_gelu",
    "sigmoid": "sigmoid",
    "tanh": "tanh",
}


@dataclass(frozen=True)
class Table:
    """A matrix of the graph: floats, or codes of so many bits with their scales."""

    values: Value
    scales: Value | None = None
    bits: int = 0


class Wiring:
    """A language model's graph under construction. docs/models.md documents its signature."""

    def __init__(self, dimensions: Dimensions, weights: Weights, cache_dtype: DType) -> None:
        self.dimensions = dimensions
        self._weights = weights
        self._cache_dtype = cache_dtype
        self.weight_bytes = 0
        self.graph = graph = Graph()
        self.tokens, self.positions, self._slots, self._block_table, self._kv_lens, self.q_lens, self._rows = (
            graph.input(name, "i32", shape) for name, shape in INPUTS.items()
        )

    def weight(self, name: str, *shape: int) -> Value:
        return self._constant(name, self._weights.take(name, shape))

    def matrix(self, name: str, outputs: int, inputs: int, *, transposed: bool = False, least_bits: int = 0) -> Table:
        taken = self._weights.take_matrix(name, outputs, inputs, transposed=transposed, least_bits=least_bits)
        values = self._constant(name, taken.values)
        scales = None if taken.scales is None else self._constant(f"{name}_scale", taken.scales)
        return Table(values, scales, taken.bits)

    def embedding_and_head(self, embedding: str, tied: bool) -> tuple[Table, Table]:
        """As in transformers, a tied pair may be stored under either name, and is untied if stored twice unequally."""
        head = "lm_head.weight"
        shape = self.dimensions.vocab_size, self.dimensions.hidden
        if tied:
            self._weights.drop_if_duplicate(head, embedding)
            if head not in self._weights or embedding not in self._weights:
                shared = self.matrix(head if head in self._weights else embedding, *shape, least_bits=_HEAD_BITS)
                return shared, shared
        return self.matrix(embedding, *shape), self.matrix(head, *shape, least_bits=_HEAD_BITS)

    def linear(self, x: Value, weight: Table, bias: Value | None = None, residual: Value | None = None) -> Value:
        attrs: dict[str, Any] = {} if weight.scales is None else {"bits": weight.bits, "compute": "i8"}
        y: Value = self.graph.node("linear", x, weight.values, bias, residual, weight.scales, **attrs)
        return y

    def lookup(self, table: Table, index: Value) -> Value:
        """Rows of a table, as f32."""
        node = self.graph.node
        rows: Value = node("gather", table.values, index)
        if table.scales is not None:
            rows = node("dequantize", rows, node("gather", table.scales, index), bits=table.bits, block=GROUP)
        return rows if rows.type.dtype is DType.F32 else node("elementwise", rows, op="cast", dtype="f32")

    def split_heads(self, x: Value) -> Value:
        return x.reshape("tokens", x.type.shape[-1] // self.dimensions.head_dim, self.dimensions.head_dim)

    def attend(self, layer: int, q: Value, k: Value, v: Value, scale: float, window: int = 0) -> Value:
        """Appends k and v to the layer's cache, and gives causal attention over it with the heads merged."""
        size = self.dimensions
        shape = "blocks", *size.cache_block
        caches = [self.graph.state(name, self._cache_dtype, shape) for name in layer_cache_ports(layer)]
        caches = self.graph.node("reshape_and_cache", k, v, self._slots, out=caches)
        y: Value = self.graph.node(
            "paged_attention", q, *caches, self._block_table, self._kv_lens, self.q_lens, scale=scale, window=window
        )
        return y.reshape("tokens", size.heads * size.head_dim)

    def still_needed(self, layer: int, x: Value) -> Value:
        """After the last layer's attention no token affects another, so only the wanted rows need go on."""
        return self.graph.node("gather", x, self._rows) if layer == self.dimensions.layers - 1 else x

    def _constant(self, name: str, tensor: Tensor) -> Value:
        self.weight_bytes += tensor.nbytes
        return self.graph.constant(name, tensor)


class Architecture(Protocol):
    """A checked configuration."""

    dimensions: Dimensions

    def logits(self, wiring: Wiring) -> Value:
        """Wires the model from its tokens to its logits."""
