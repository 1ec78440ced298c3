"""What every architecture's graph shares: the signature, the paged cache, and layers made from named weights."""

from dataclasses import dataclass
from typing import Protocol

from keel import DType, Graph, Value
from keel.models._weights import Weights

BLOCK_TOKENS = 16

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
class Dimensions:
    vocab_size: int
    hidden: int
    layers: int
    heads: int
    kv_heads: int
    head_dim: int
    context_length: int
    chunkable_length: int
    """A prompt that reaches past this must run whole, because its length then changes how each token is rotated."""


class Wiring:
    """A language model's graph under construction. docs/models.md documents its signature."""

    def __init__(self, dimensions: Dimensions, weights: Weights, cache_dtype: DType) -> None:
        self._dimensions = dimensions
        self._weights = weights
        self._cache_dtype = cache_dtype
        self.graph = graph = Graph()
        self.tokens = graph.input("tokens", "i32", "tokens")
        self.positions = graph.input("positions", "i32", "tokens")
        self._slots = graph.input("slots", "i32", "tokens")
        self._block_table = graph.input("block_table", "i32", "batch table")
        self._kv_lens = graph.input("kv_lens", "i32", "batch")
        self.q_lens = graph.input("q_lens", "i32", "batch")
        self._rows = graph.input("rows", "i32", "rows")

    def weight(self, name: str, *shape: int) -> Value:
        return self.graph.constant(name, self._weights.take(name, shape))

    def transposed_weight(self, name: str, *stored_shape: int) -> Value:
        return self.graph.constant(name, self._weights.take(name, stored_shape).permute(1, 0))

    def embedding_and_head(self, embedding: str, tied: bool) -> tuple[Value, Value]:
        """As in transformers, a tied pair may be stored under either name, and is untied if stored twice unequally."""
        head = "lm_head.weight"
        shape = self._dimensions.vocab_size, self._dimensions.hidden
        if tied:
            self._weights.drop_if_duplicate(head, embedding)
            if head not in self._weights or embedding not in self._weights:
                shared = self.weight(head if head in self._weights else embedding, *shape)
                return shared, shared
        return self.weight(embedding, *shape), self.weight(head, *shape)

    def lookup(self, table: Value, index: Value) -> Value:
        """Rows of a table, as f32."""
        rows: Value = self.graph.node("gather", table, index)
        return rows if rows.type.dtype is DType.F32 else self.graph.node("elementwise", rows, op="cast", dtype="f32")

    def split_heads(self, x: Value) -> Value:
        return x.reshape("tokens", x.type.shape[-1] // self._dimensions.head_dim, self._dimensions.head_dim)

    def attend(self, layer: int, q: Value, k: Value, v: Value, scale: float, window: int = 0) -> Value:
        """Appends k and v to the layer's cache, and gives causal attention over it with the heads merged."""
        size = self._dimensions
        shape = "blocks", BLOCK_TOKENS, size.kv_heads, size.head_dim
        caches = [self.graph.state(f"{kind}_cache.{layer}", self._cache_dtype, shape) for kind in "kv"]
        caches = self.graph.node("reshape_and_cache", k, v, self._slots, out=caches)
        y: Value = self.graph.node(
            "paged_attention", q, *caches, self._block_table, self._kv_lens, self.q_lens, scale=scale, window=window
        )
        return y.reshape("tokens", size.heads * size.head_dim)

    def still_needed(self, layer: int, x: Value) -> Value:
        """After the last layer's attention no token affects another, so only the wanted rows need go on."""
        return self.graph.node("gather", x, self._rows) if layer == self._dimensions.layers - 1 else x


class Architecture(Protocol):
    """A checked configuration."""

    dimensions: Dimensions

    def logits(self, wiring: Wiring) -> Value:
        """Wires the model from its tokens to its logits."""
