"""What every architecture's graph shares: the paged cache, and layers made from named weights."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from keel import DType, Graph, Tensor, Value
from keel.models._conversion import GROUP
from keel.models._shares import Shares
from keel.models._signature import BLOCK_TOKENS, INPUTS, Dimensions, layer_cache_ports
from keel.models._weights import ExportedWeights, Weights, scale_name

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
    """Some `rows` of a matrix that has so many `outputs`: floats, or codes of so many bits with their scales."""

    outputs: int
    rows: range
    values: Value
    scales: Value | None = None
    bits: int = 0


class Wiring:
    """One rank's graph of a language model, under construction. docs/models.md documents its signature."""

    def __init__(
        self,
        dimensions: Dimensions,
        weights: Weights | ExportedWeights,
        cache_dtype: DType,
        compute: str,
        shares: Shares,
    ) -> None:
        self.dimensions = dimensions
        self.cache_dtype = cache_dtype
        self.shares = shares
        self.query_rows = self._rows_of_heads(shares.of(dimensions.heads))
        self.kv_rows = self._rows_of_heads(shares.kv_heads(dimensions))
        self.weight_bytes = 0
        self._weights = weights
        self._arithmetic: dict[str, Any] = {} if compute == "f32" else {"compute": compute}
        self.graph = graph = Graph()
        self.tokens, self.positions, self._slots, self._block_table, self._kv_lens, self.q_lens, self._rows = (
            graph.input(name, "i32", shape) for name, shape in INPUTS.items()
        )

    def weight(self, name: str, length: int, rows: range | None = None) -> Value:
        """A vector, by default whole."""
        return self._constant(name, self._weights.take(name, (length,), rows or range(length)))

    def table(self, name: str, outputs: int, width: int) -> Table:
        """This rank's share of a matrix that is never quantised."""
        rows = self.shares.of(outputs)
        return Table(outputs, rows, self._constant(name, self._weights.take(name, (outputs, width), rows)))

    def embedding_and_head(self, embedding: str, tied: bool) -> tuple[Table, Table]:
        """As in transformers, a tied pair may be stored under either name, and is untied if stored twice unequally."""
        head = "lm_head.weight"
        shape = self.dimensions.vocab_size, self.dimensions.hidden
        rows = self.shares.of(shape[0])
        if tied:
            self._weights.drop_if_duplicate(head, embedding)
            if head not in self._weights or embedding not in self._weights:
                shared = self._matrix(head if head in self._weights else embedding, shape, rows, least_bits=_HEAD_BITS)
                return shared, shared
        return self._matrix(embedding, shape, rows), self._matrix(head, shape, rows, least_bits=_HEAD_BITS)

    def project(
        self,
        name: str,
        x: Value,
        outputs: int,
        rows: range | None = None,
        *,
        biased: bool,
        transposed: bool = False,
        residual: Value | None = None,
    ) -> Value:
        """Some outputs of the linear layer `name`, by default this rank's share. `x` and `residual` are whole."""
        rows = rows or self.shares.of(outputs)
        weight = self._matrix(f"{name}.weight", (outputs, x.type.shape[-1]), rows, transposed=transposed)
        bias = self.weight(f"{name}.bias", outputs, rows) if biased else None
        if residual is not None and len(rows) < outputs:
            residual = residual[:, rows.start : rows.stop]
        return self._linear(x, weight, bias, residual)

    def whole(self, share: Value, count: int) -> Value:
        """Gathers `count` things, such as columns or heads, of which each rank has its share along axis 1."""
        ranks, length = self.shares.ranks, self.shares.length(count)
        if ranks == 1:
            return share
        gathered: Value = self.graph.node("all_gather", share, axis=1)
        gathered = gathered.reshape(-1, ranks * length, *share.type.shape[2:])
        if ranks * length == count:
            return gathered
        tiled = count // length * length
        rest = gathered[:, ranks * length - (count - tiled) :]
        return self.graph.node("concat", gathered[:, :tiled], rest, axis=1) if tiled < count else gathered[:, :count]

    def logits(self, x: Value, head: Table) -> Value:
        return self.whole(self._linear(x, head), head.outputs)

    def lookup(self, table: Table, index: Value) -> Value:
        """Rows of a table, as f32. Each comes from the first rank that holds it."""
        if self.shares.ranks == 1:
            return self._lookup_here(table, index)
        node, own = self.graph.node, self.shares.first_held(table.outputs)
        places = np.full(table.outputs, -1, np.int32)
        places[own.start : own.stop] = np.arange(own.start, own.stop) - table.rows.start
        place = node("gather", self.graph.constant("places", places), index)
        elsewhere = node("elementwise", place, op="less", scalar=0).reshape("tokens", 1)
        # Adding -0 changes no number, while adding 0 changes -0.
        rows: Value = node("all_reduce", node("fill", self._lookup_here(table, place), elsewhere, value=-0.0))
        return rows

    def split_heads(self, x: Value) -> Value:
        return x.reshape("tokens", x.type.shape[-1] // self.dimensions.head_dim, self.dimensions.head_dim)

    def attend(self, layer: int, q: Value, k: Value, v: Value, scale: float, window: int = 0) -> Value:
        """Appends this rank's k and v to the layer's cache, and gives causal attention with all ranks' heads merged."""
        size, node = self.dimensions, self.graph.node
        shape = "blocks", BLOCK_TOKENS, k.type.shape[1], size.head_dim
        caches = [self.graph.state(name, self.cache_dtype, shape) for name in layer_cache_ports(layer)]
        caches = node("reshape_and_cache", k, v, self._slots, out=caches)

        def attention(*operands: Value) -> Value:
            sequences = self._block_table, self._kv_lens, self.q_lens
            y: Value = node("paged_attention", *operands, *sequences, scale=scale, window=window, **self._arithmetic)
            return y

        runs = self.shares.attention_runs(size)
        if len(runs) == 1:
            y = attention(q, *caches)
        else:
            parts = [attention(q[:, heads], *(cache[:, :, kv] for cache in caches)) for heads, kv in runs]
            y = node("concat", parts, axis=1)
        return self.whole(y, size.heads).reshape("tokens", size.heads * size.head_dim)

    def still_needed(self, layer: int, x: Value) -> Value:
        """After the last layer's attention no token affects another, so only the wanted rows need go on."""
        return self.graph.node("gather", x, self._rows) if layer == self.dimensions.layers - 1 else x

    def _rows_of_heads(self, heads: range) -> range:
        return range(heads.start * self.dimensions.head_dim, heads.stop * self.dimensions.head_dim)

    def _matrix(
        self, name: str, shape: tuple[int, int], rows: range, *, transposed: bool = False, least_bits: int = 0
    ) -> Table:
        taken = self._weights.take_matrix(name, shape, rows, transposed, least_bits)
        values = self._constant(name, taken.values)
        scales = None if taken.scales is None else self._constant(scale_name(name), taken.scales)
        return Table(shape[0], rows, values, scales, taken.bits)

    def _linear(self, x: Value, weight: Table, bias: Value | None = None, residual: Value | None = None) -> Value:
        attrs = self._arithmetic if weight.scales is None else {"bits": weight.bits, "compute": "i8"}
        y: Value = self.graph.node("linear", x, weight.values, bias, residual, weight.scales, **attrs)
        return y

    def _lookup_here(self, table: Table, index: Value) -> Value:
        node = self.graph.node
        rows: Value = node("gather", table.values, index)
        if table.scales is not None:
            rows = node("dequantize", rows, node("gather", table.scales, index), bits=table.bits, block=GROUP)
        return rows if rows.type.dtype is DType.F32 else node("elementwise", rows, op="cast", dtype="f32")

    def _constant(self, name: str, tensor: Tensor) -> Value:
        self.weight_bytes += tensor.nbytes
        return self.graph.constant(name, tensor)


class Architecture(Protocol):
    """A checked configuration."""

    dimensions: Dimensions

    def logits(self, wiring: Wiring) -> Value:
        """Wires the model from its tokens to its logits."""
