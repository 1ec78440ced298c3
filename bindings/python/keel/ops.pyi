# Written by bindings/generate from Keel's headers and schemas. Do not edit.
# fmt: off

from collections.abc import Sequence
from typing import Any, Literal, overload

from keel._device import Device
from keel._dtype import DType
from keel._graph import Value
from keel._group import Group
from keel._ports import Array, Places, Wanted
from keel._queue import Queue
from keel._tensor import Tensor

@overload
def activation(
    x: Array, up: Array | None = None, *,
    kind: Literal["relu", "sigmoid", "tanh", "log", "silu", "gelu", "gelu_tanh", "quick_gelu", "leaky_relu", "elu",
        "softplus"],
    beta: float = 1.0, gated: bool = False, axis: int = -1, negative_slope: float = 0.01,
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def activation(
    x: Value, up: Value | None = None, *,
    kind: Literal["relu", "sigmoid", "tanh", "log", "silu", "gelu", "gelu_tanh", "quick_gelu", "leaky_relu", "elu",
        "softplus"],
    beta: float = 1.0, gated: bool = False, axis: int = -1, negative_slope: float = 0.01, out: Any = None,
) -> Value: ...

@overload
def all_gather(
    x: Array, *, axis: int = 0, device: Device | str | None = None, queue: Queue | None = None, group: Group,
    out: Places = None,
) -> Tensor: ...
@overload
def all_gather(
    x: Value, *, axis: int = 0, out: Any = None,
) -> Value: ...

@overload
def all_reduce(
    x: Array, *, op: Literal["sum", "prod", "min", "max"] = "sum", device: Device | str | None = None,
    queue: Queue | None = None, group: Group, out: Places = None,
) -> Tensor: ...
@overload
def all_reduce(
    x: Value, *, op: Literal["sum", "prod", "min", "max"] = "sum", out: Any = None,
) -> Value: ...

@overload
def all_to_all(
    x: Array, *, split_axis: int = 0, concat_axis: int = 0, send_counts: Sequence[int] = (),
    recv_counts: Sequence[int] = (), device: Device | str | None = None, queue: Queue | None = None, group: Group,
    out: Places = None,
) -> Tensor: ...
@overload
def all_to_all(
    x: Value, *, split_axis: int = 0, concat_axis: int = 0, send_counts: Sequence[int] = (),
    recv_counts: Sequence[int] = (), out: Any = None,
) -> Value: ...

@overload
def as_strided(
    x: Array, *, size: Sequence[int], stride: Sequence[int], offset: int = 0, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def as_strided(
    x: Value, *, size: Sequence[int], stride: Sequence[int], offset: int = 0, out: Any = None,
) -> Value: ...

def barrier(
    *, device: Device | str | None = None, queue: Queue | None = None, group: Group,
) -> tuple[()]: ...

@overload
def broadcast(
    x: Array, *, root: int = 0, device: Device | str | None = None, queue: Queue | None = None, group: Group,
    out: Places = None,
) -> Tensor: ...
@overload
def broadcast(
    x: Value, *, root: int = 0, out: Any = None,
) -> Value: ...

@overload
def concat(
    x: Sequence[Array], *, axis: int = 0, device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None,
) -> Tensor: ...
@overload
def concat(
    x: Sequence[Value], *, axis: int = 0, out: Any = None,
) -> Value: ...

@overload
def cumsum(
    x: Array, *, axis: int = -1, exclusive: bool = False, reverse: bool = False, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def cumsum(
    x: Value, *, axis: int = -1, exclusive: bool = False, reverse: bool = False, out: Any = None,
) -> Value: ...

@overload
def dequantize(
    q: Array, scale: Array, zero: Array | None = None, *, bits: int = 8, block: int = 0,
    dtype: Literal["f32", "f16", "bf16"] | DType = "f32", device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def dequantize(
    q: Value, scale: Value, zero: Value | None = None, *, bits: int = 8, block: int = 0,
    dtype: Literal["f32", "f16", "bf16"] | DType = "f32", out: Any = None,
) -> Value: ...

@overload
def dynamic_ntk(
    positions: Array, seq_lens: Array | None = None, inv_freq: Array | None = None, *, dim: int = 0,
    base: float = 10000.0, factor: float = 1.0, max_position: int = 0,
    dtype: Literal["f32", "f16", "bf16"] | DType = "f32", device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> tuple[Tensor, Tensor]: ...
@overload
def dynamic_ntk(
    positions: Value, seq_lens: Value | None = None, inv_freq: Value | None = None, *, dim: int = 0,
    base: float = 10000.0, factor: float = 1.0, max_position: int = 0,
    dtype: Literal["f32", "f16", "bf16"] | DType = "f32", out: Any = None,
) -> tuple[Value, Value]: ...

@overload
def elementwise(
    a: Array, b: Array | None = None, c: Array | None = None, *,
    op: Literal["cast", "neg", "abs", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "add", "sub", "mul", "div",
        "min", "max", "pow", "equal", "less", "greater", "and", "or", "not", "where"],
    scalar: float = 0.0,
    dtype: Literal["", "f32", "f16", "bf16", "f64", "i8", "u8", "i32", "i64", "bool"] | DType = "",
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def elementwise(
    a: Value, b: Value | None = None, c: Value | None = None, *,
    op: Literal["cast", "neg", "abs", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "add", "sub", "mul", "div",
        "min", "max", "pow", "equal", "less", "greater", "and", "or", "not", "where"],
    scalar: float = 0.0,
    dtype: Literal["", "f32", "f16", "bf16", "f64", "i8", "u8", "i32", "i64", "bool"] | DType = "", out: Any = None,
) -> Value: ...

@overload
def fa_update(
    parts: Array, lse: Array, *, device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def fa_update(
    parts: Array, lse: Array, *, device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
    outputs: Wanted,
) -> Any: ...
@overload
def fa_update(
    parts: Value, lse: Value, *, out: Any = None,
) -> Value: ...
@overload
def fa_update(
    parts: Value, lse: Value, *, out: Any = None, outputs: Wanted,
) -> Any: ...

def fill(
    x: Array | None = None, mask: Array | None = None, *, value: float = 0.0, shape: Sequence[int] = (),
    dtype: Literal["", "f32", "f16", "bf16", "f64", "i8", "u8", "i32", "i64", "bool"] | DType = "",
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...

@overload
def gather(
    x: Array, index: Array, *, axis: int = 0, batch_dims: int = 0, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def gather(
    x: Value, index: Value, *, axis: int = 0, batch_dims: int = 0, out: Any = None,
) -> Value: ...

@overload
def gating(
    expert_ids: Array, *, num_experts: int, local_experts: Sequence[int] = (), device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> tuple[Tensor, Tensor, Tensor]: ...
@overload
def gating(
    expert_ids: Array, *, num_experts: int, local_experts: Sequence[int] = (), device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def gating(
    expert_ids: Value, *, num_experts: int, local_experts: Sequence[int] = (), out: Any = None,
) -> tuple[Value, Value, Value]: ...
@overload
def gating(
    expert_ids: Value, *, num_experts: int, local_experts: Sequence[int] = (), out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def grouped_linear(
    x: Array, weight: Array, offsets: Array, bias: Array | None = None, weight_scale: Array | None = None,
    weight_zero: Array | None = None, x_scale: Array | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", bits: int = 8, compute: Literal["", "bf16", "i8"] = "",
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def grouped_linear(
    x: Value, weight: Value, offsets: Value, bias: Value | None = None, weight_scale: Value | None = None,
    weight_zero: Value | None = None, x_scale: Value | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", bits: int = 8, compute: Literal["", "bf16", "i8"] = "",
    out: Any = None,
) -> Value: ...

@overload
def layer_norm(
    x: Array, weight: Array | None = None, bias: Array | None = None, residual: Array | None = None,
    out_scale: Array | None = None, out_zero: Array | None = None, *, axis: int = -1, epsilon: float = 1e-05,
    residual_scale: float = 1.0, quant: Literal["none", "static", "dynamic"] = "none",
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def layer_norm(
    x: Array, weight: Array | None = None, bias: Array | None = None, residual: Array | None = None,
    out_scale: Array | None = None, out_zero: Array | None = None, *, axis: int = -1, epsilon: float = 1e-05,
    residual_scale: float = 1.0, quant: Literal["none", "static", "dynamic"] = "none",
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def layer_norm(
    x: Value, weight: Value | None = None, bias: Value | None = None, residual: Value | None = None,
    out_scale: Value | None = None, out_zero: Value | None = None, *, axis: int = -1, epsilon: float = 1e-05,
    residual_scale: float = 1.0, quant: Literal["none", "static", "dynamic"] = "none", out: Any = None,
) -> Value: ...
@overload
def layer_norm(
    x: Value, weight: Value | None = None, bias: Value | None = None, residual: Value | None = None,
    out_scale: Value | None = None, out_zero: Value | None = None, *, axis: int = -1, epsilon: float = 1e-05,
    residual_scale: float = 1.0, quant: Literal["none", "static", "dynamic"] = "none", out: Any = None,
    outputs: Wanted,
) -> Any: ...

@overload
def linear(
    x: Array, weight: Array, bias: Array | None = None, residual: Array | None = None,
    weight_scale: Array | None = None, weight_zero: Array | None = None, x_scale: Array | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", bits: int = 8, compute: Literal["", "bf16", "i8"] = "",
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def linear(
    x: Value, weight: Value, bias: Value | None = None, residual: Value | None = None,
    weight_scale: Value | None = None, weight_zero: Value | None = None, x_scale: Value | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", bits: int = 8, compute: Literal["", "bf16", "i8"] = "",
    out: Any = None,
) -> Value: ...

@overload
def linear_parallel(
    x: Array, weight: Array, bias: Array | None = None, residual: Array | None = None,
    weight_scale: Array | None = None, weight_zero: Array | None = None, x_scale: Array | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", bits: int = 8, compute: Literal["", "bf16", "i8"] = "",
    mode: Literal["all_reduce", "reduce_scatter", "all_gather"] = "all_reduce", device: Device | str | None = None,
    queue: Queue | None = None, group: Group, out: Places = None,
) -> Tensor: ...
@overload
def linear_parallel(
    x: Array, weight: Array, bias: Array | None = None, residual: Array | None = None,
    weight_scale: Array | None = None, weight_zero: Array | None = None, x_scale: Array | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", bits: int = 8, compute: Literal["", "bf16", "i8"] = "",
    mode: Literal["all_reduce", "reduce_scatter", "all_gather"] = "all_reduce", device: Device | str | None = None,
    queue: Queue | None = None, group: Group, out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def linear_parallel(
    x: Value, weight: Value, bias: Value | None = None, residual: Value | None = None,
    weight_scale: Value | None = None, weight_zero: Value | None = None, x_scale: Value | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", bits: int = 8, compute: Literal["", "bf16", "i8"] = "",
    mode: Literal["all_reduce", "reduce_scatter", "all_gather"] = "all_reduce", out: Any = None,
) -> Value: ...
@overload
def linear_parallel(
    x: Value, weight: Value, bias: Value | None = None, residual: Value | None = None,
    weight_scale: Value | None = None, weight_zero: Value | None = None, x_scale: Value | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", bits: int = 8, compute: Literal["", "bf16", "i8"] = "",
    mode: Literal["all_reduce", "reduce_scatter", "all_gather"] = "all_reduce", out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def linear_sparse(
    x: Array, values: Array, block_cols: Array, row_offsets: Array, bias: Array | None = None,
    weight_scale: Array | None = None, x_scale: Array | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def linear_sparse(
    x: Value, values: Value, block_cols: Value, row_offsets: Value, bias: Value | None = None,
    weight_scale: Value | None = None, x_scale: Value | None = None, *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "", out: Any = None,
) -> Value: ...

@overload
def matmul(
    a: Array, b: Array, *, device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def matmul(
    a: Value, b: Value, *, out: Any = None,
) -> Value: ...

@overload
def moe_combine(
    x: Array, inverse: Array, weights: Array, *, device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None,
) -> Tensor: ...
@overload
def moe_combine(
    x: Value, inverse: Value, weights: Value, *, out: Any = None,
) -> Value: ...

@overload
def multinomial(
    probs: Array, uniform: Array | None = None, rng: Array | None = None, *, num_samples: int = 1,
    replacement: bool = False, seed: int = 0, device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None,
) -> Tensor: ...
@overload
def multinomial(
    probs: Value, uniform: Value | None = None, rng: Value | None = None, *, num_samples: int = 1,
    replacement: bool = False, seed: int = 0, out: Any = None,
) -> Value: ...

@overload
def paged_attention(
    q: Array, k_cache: Array, v_cache: Array, block_table: Array, kv_lens: Array, q_lens: Array | None = None,
    mask: Array | None = None, alibi_slopes: Array | None = None, q_scale: Array | None = None,
    k_scale: Array | None = None, v_scale: Array | None = None, k_zero: Array | None = None,
    v_zero: Array | None = None, *, causal: bool = True, scale: float = 0.0, window: int = 0, softcap: float = 0.0,
    clamp_min: float = ..., clamp_max: float = ..., alibi: Literal["linear", "sqrt"] = "linear",
    compute: Literal["", "bf16"] = "", device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None,
) -> Tensor: ...
@overload
def paged_attention(
    q: Array, k_cache: Array, v_cache: Array, block_table: Array, kv_lens: Array, q_lens: Array | None = None,
    mask: Array | None = None, alibi_slopes: Array | None = None, q_scale: Array | None = None,
    k_scale: Array | None = None, v_scale: Array | None = None, k_zero: Array | None = None,
    v_zero: Array | None = None, *, causal: bool = True, scale: float = 0.0, window: int = 0, softcap: float = 0.0,
    clamp_min: float = ..., clamp_max: float = ..., alibi: Literal["linear", "sqrt"] = "linear",
    compute: Literal["", "bf16"] = "", device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def paged_attention(
    q: Value, k_cache: Value, v_cache: Value, block_table: Value, kv_lens: Value, q_lens: Value | None = None,
    mask: Value | None = None, alibi_slopes: Value | None = None, q_scale: Value | None = None,
    k_scale: Value | None = None, v_scale: Value | None = None, k_zero: Value | None = None,
    v_zero: Value | None = None, *, causal: bool = True, scale: float = 0.0, window: int = 0, softcap: float = 0.0,
    clamp_min: float = ..., clamp_max: float = ..., alibi: Literal["linear", "sqrt"] = "linear",
    compute: Literal["", "bf16"] = "", out: Any = None,
) -> Value: ...
@overload
def paged_attention(
    q: Value, k_cache: Value, v_cache: Value, block_table: Value, kv_lens: Value, q_lens: Value | None = None,
    mask: Value | None = None, alibi_slopes: Value | None = None, q_scale: Value | None = None,
    k_scale: Value | None = None, v_scale: Value | None = None, k_zero: Value | None = None,
    v_zero: Value | None = None, *, causal: bool = True, scale: float = 0.0, window: int = 0, softcap: float = 0.0,
    clamp_min: float = ..., clamp_max: float = ..., alibi: Literal["linear", "sqrt"] = "linear",
    compute: Literal["", "bf16"] = "", out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def quantize(
    x: Array, scale: Array | None = None, zero: Array | None = None, *, bits: int = 8, block: int = 0,
    symmetric: bool = True, scale_dtype: Literal["f32", "f16"] | DType = "f32",
    method: Literal["range", "search"] = "range", device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None,
) -> Tensor: ...
@overload
def quantize(
    x: Array, scale: Array | None = None, zero: Array | None = None, *, bits: int = 8, block: int = 0,
    symmetric: bool = True, scale_dtype: Literal["f32", "f16"] | DType = "f32",
    method: Literal["range", "search"] = "range", device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def quantize(
    x: Value, scale: Value | None = None, zero: Value | None = None, *, bits: int = 8, block: int = 0,
    symmetric: bool = True, scale_dtype: Literal["f32", "f16"] | DType = "f32",
    method: Literal["range", "search"] = "range", out: Any = None,
) -> Value: ...
@overload
def quantize(
    x: Value, scale: Value | None = None, zero: Value | None = None, *, bits: int = 8, block: int = 0,
    symmetric: bool = True, scale_dtype: Literal["f32", "f16"] | DType = "f32",
    method: Literal["range", "search"] = "range", out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def razor_attention(
    q: Array, k: Array, v: Array, *, tile_len: int, q_tiles: int, kv_tiles: int, pre_tokens: int = 128,
    next_tokens: int = 128, block: int = 128, scale: float = 0.0, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def razor_attention(
    q: Array, k: Array, v: Array, *, tile_len: int, q_tiles: int, kv_tiles: int, pre_tokens: int = 128,
    next_tokens: int = 128, block: int = 128, scale: float = 0.0, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def razor_attention(
    q: Value, k: Value, v: Value, *, tile_len: int, q_tiles: int, kv_tiles: int, pre_tokens: int = 128,
    next_tokens: int = 128, block: int = 128, scale: float = 0.0, out: Any = None,
) -> Value: ...
@overload
def razor_attention(
    q: Value, k: Value, v: Value, *, tile_len: int, q_tiles: int, kv_tiles: int, pre_tokens: int = 128,
    next_tokens: int = 128, block: int = 128, scale: float = 0.0, out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def reduce(
    x: Array, *, op: Literal["sum", "mean", "max", "min", "argmax", "argmin"], axes: Sequence[int] = (),
    keep_dims: bool = False, device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def reduce(
    x: Value, *, op: Literal["sum", "mean", "max", "min", "argmax", "argmin"], axes: Sequence[int] = (),
    keep_dims: bool = False, out: Any = None,
) -> Value: ...

@overload
def reduce_scatter(
    x: Array, *, op: Literal["sum", "prod", "min", "max"] = "sum", axis: int = 0, device: Device | str | None = None,
    queue: Queue | None = None, group: Group, out: Places = None,
) -> Tensor: ...
@overload
def reduce_scatter(
    x: Value, *, op: Literal["sum", "prod", "min", "max"] = "sum", axis: int = 0, out: Any = None,
) -> Value: ...

@overload
def reduce_scatter_v(
    x: Array, *, counts: Sequence[int], offsets: Sequence[int] = (), op: Literal["sum", "prod", "min", "max"] = "sum",
    device: Device | str | None = None, queue: Queue | None = None, group: Group, out: Places = None,
) -> Tensor: ...
@overload
def reduce_scatter_v(
    x: Value, *, counts: Sequence[int], offsets: Sequence[int] = (), op: Literal["sum", "prod", "min", "max"] = "sum",
    out: Any = None,
) -> Value: ...

@overload
def relay_attention(
    q: Array, k: Array, v: Array, shared_k: Array, shared_v: Array, kv_lens: Array, group: Array, shared_lens: Array,
    *, scale: float = 0.0, device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def relay_attention(
    q: Array, k: Array, v: Array, shared_k: Array, shared_v: Array, kv_lens: Array, group: Array, shared_lens: Array,
    *, scale: float = 0.0, device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
    outputs: Wanted,
) -> Any: ...
@overload
def relay_attention(
    q: Value, k: Value, v: Value, shared_k: Value, shared_v: Value, kv_lens: Value, group: Value, shared_lens: Value,
    *, scale: float = 0.0, out: Any = None,
) -> Value: ...
@overload
def relay_attention(
    q: Value, k: Value, v: Value, shared_k: Value, shared_v: Value, kv_lens: Value, group: Value, shared_lens: Value,
    *, scale: float = 0.0, out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def reshape_and_cache(
    k: Array, v: Array | None, slots: Array, k_scale: Array | None = None, v_scale: Array | None = None,
    k_zero: Array | None = None, v_zero: Array | None = None, *, k_cache: Array, v_cache: Array | None = None,
    device: Device | str | None = None, queue: Queue | None = None,
) -> Any: ...
@overload
def reshape_and_cache(
    k: Value, v: Value | None, slots: Value, k_scale: Value | None = None, v_scale: Value | None = None,
    k_zero: Value | None = None, v_zero: Value | None = None, *, k_cache: Value, v_cache: Value | None = None,
) -> Any: ...

@overload
def rms_norm(
    x: Array, weight: Array, bias: Array | None = None, residual: Array | None = None, out_scale: Array | None = None,
    out_zero: Array | None = None, *, epsilon: float = 1e-06, weight_offset: float = 0.0,
    quant: Literal["none", "static", "dynamic"] = "none", device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def rms_norm(
    x: Array, weight: Array, bias: Array | None = None, residual: Array | None = None, out_scale: Array | None = None,
    out_zero: Array | None = None, *, epsilon: float = 1e-06, weight_offset: float = 0.0,
    quant: Literal["none", "static", "dynamic"] = "none", device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def rms_norm(
    x: Value, weight: Value, bias: Value | None = None, residual: Value | None = None, out_scale: Value | None = None,
    out_zero: Value | None = None, *, epsilon: float = 1e-06, weight_offset: float = 0.0,
    quant: Literal["none", "static", "dynamic"] = "none", out: Any = None,
) -> Value: ...
@overload
def rms_norm(
    x: Value, weight: Value, bias: Value | None = None, residual: Value | None = None, out_scale: Value | None = None,
    out_zero: Value | None = None, *, epsilon: float = 1e-06, weight_offset: float = 0.0,
    quant: Literal["none", "static", "dynamic"] = "none", out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def rope(
    q: Array, cos: Array, sin: Array, k: Array | None = None, positions: Array | None = None, *,
    mode: Literal["half", "interleaved"] = "half", sections: int = 1, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> Any: ...
@overload
def rope(
    q: Array, cos: Array, sin: Array, k: Array | None = None, positions: Array | None = None, *,
    mode: Literal["half", "interleaved"] = "half", sections: int = 1, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def rope(
    q: Value, cos: Value, sin: Value, k: Value | None = None, positions: Value | None = None, *,
    mode: Literal["half", "interleaved"] = "half", sections: int = 1, out: Any = None,
) -> Any: ...
@overload
def rope(
    q: Value, cos: Value, sin: Value, k: Value | None = None, positions: Value | None = None, *,
    mode: Literal["half", "interleaved"] = "half", sections: int = 1, out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def scatter(
    index: Array, updates: Array, *, x: Array, axis: int = 0, op: Literal["set", "add"] = "set",
    device: Device | str | None = None, queue: Queue | None = None,
) -> Tensor: ...
@overload
def scatter(
    index: Value, updates: Value, *, x: Value, axis: int = 0, op: Literal["set", "add"] = "set",
) -> Value: ...

@overload
def self_attention(
    q: Array, k: Array, v: Array, q_lens: Array | None = None, kv_lens: Array | None = None, mask: Array | None = None,
    alibi_slopes: Array | None = None, q_scale: Array | None = None, k_scale: Array | None = None,
    v_scale: Array | None = None, k_zero: Array | None = None, v_zero: Array | None = None, *, causal: bool = False,
    scale: float = 0.0, window: int = 0, softcap: float = 0.0, clamp_min: float = ...,
    clamp_max: float = ..., alibi: Literal["linear", "sqrt"] = "linear", compute: Literal["", "bf16"] = "",
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def self_attention(
    q: Array, k: Array, v: Array, q_lens: Array | None = None, kv_lens: Array | None = None, mask: Array | None = None,
    alibi_slopes: Array | None = None, q_scale: Array | None = None, k_scale: Array | None = None,
    v_scale: Array | None = None, k_zero: Array | None = None, v_zero: Array | None = None, *, causal: bool = False,
    scale: float = 0.0, window: int = 0, softcap: float = 0.0, clamp_min: float = ...,
    clamp_max: float = ..., alibi: Literal["linear", "sqrt"] = "linear", compute: Literal["", "bf16"] = "",
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def self_attention(
    q: Value, k: Value, v: Value, q_lens: Value | None = None, kv_lens: Value | None = None, mask: Value | None = None,
    alibi_slopes: Value | None = None, q_scale: Value | None = None, k_scale: Value | None = None,
    v_scale: Value | None = None, k_zero: Value | None = None, v_zero: Value | None = None, *, causal: bool = False,
    scale: float = 0.0, window: int = 0, softcap: float = 0.0, clamp_min: float = ...,
    clamp_max: float = ..., alibi: Literal["linear", "sqrt"] = "linear", compute: Literal["", "bf16"] = "",
    out: Any = None,
) -> Value: ...
@overload
def self_attention(
    q: Value, k: Value, v: Value, q_lens: Value | None = None, kv_lens: Value | None = None, mask: Value | None = None,
    alibi_slopes: Value | None = None, q_scale: Value | None = None, k_scale: Value | None = None,
    v_scale: Value | None = None, k_zero: Value | None = None, v_zero: Value | None = None, *, causal: bool = False,
    scale: float = 0.0, window: int = 0, softcap: float = 0.0, clamp_min: float = ...,
    clamp_max: float = ..., alibi: Literal["linear", "sqrt"] = "linear", compute: Literal["", "bf16"] = "",
    out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def slice(
    x: Array, *, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int] = (), steps: Sequence[int] = (),
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def slice(
    x: Value, *, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int] = (), steps: Sequence[int] = (),
    out: Any = None,
) -> Value: ...

@overload
def softmax(
    x: Array, *, axis: int = -1, log: bool = False, device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None,
) -> Tensor: ...
@overload
def softmax(
    x: Value, *, axis: int = -1, log: bool = False, out: Any = None,
) -> Value: ...

@overload
def split(
    x: Array, *, axis: int = 0, sizes: Sequence[int] = (), parts: int = 2, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> tuple[Tensor, ...]: ...
@overload
def split(
    x: Value, *, axis: int = 0, sizes: Sequence[int] = (), parts: int = 2, out: Any = None,
) -> tuple[Value, ...]: ...

@overload
def top_k(
    x: Array, *, k: int, axis: int = -1, largest: bool = True, device: Device | str | None = None,
    queue: Queue | None = None, out: Places = None,
) -> tuple[Tensor, Tensor]: ...
@overload
def top_k(
    x: Value, *, k: int, axis: int = -1, largest: bool = True, out: Any = None,
) -> tuple[Value, Value]: ...

@overload
def topk_topp_sampling(
    x: Array, row_top_k: Array | None = None, row_top_p: Array | None = None, row_temperature: Array | None = None,
    uniform: Array | None = None, rng: Array | None = None, *, input: Literal["probs", "logits"] = "probs",
    temperature: float = 1.0, top_k: int = 0, top_p: float = 1.0, num_logprobs: int = 0, seed: int = 0,
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None,
) -> Tensor: ...
@overload
def topk_topp_sampling(
    x: Array, row_top_k: Array | None = None, row_top_p: Array | None = None, row_temperature: Array | None = None,
    uniform: Array | None = None, rng: Array | None = None, *, input: Literal["probs", "logits"] = "probs",
    temperature: float = 1.0, top_k: int = 0, top_p: float = 1.0, num_logprobs: int = 0, seed: int = 0,
    device: Device | str | None = None, queue: Queue | None = None, out: Places = None, outputs: Wanted,
) -> Any: ...
@overload
def topk_topp_sampling(
    x: Value, row_top_k: Value | None = None, row_top_p: Value | None = None, row_temperature: Value | None = None,
    uniform: Value | None = None, rng: Value | None = None, *, input: Literal["probs", "logits"] = "probs",
    temperature: float = 1.0, top_k: int = 0, top_p: float = 1.0, num_logprobs: int = 0, seed: int = 0,
    out: Any = None,
) -> Value: ...
@overload
def topk_topp_sampling(
    x: Value, row_top_k: Value | None = None, row_top_p: Value | None = None, row_temperature: Value | None = None,
    uniform: Value | None = None, rng: Value | None = None, *, input: Literal["probs", "logits"] = "probs",
    temperature: float = 1.0, top_k: int = 0, top_p: float = 1.0, num_logprobs: int = 0, seed: int = 0,
    out: Any = None, outputs: Wanted,
) -> Any: ...

@overload
def transpose(
    x: Array, *, perm: Sequence[int] = (), device: Device | str | None = None, queue: Queue | None = None,
    out: Places = None,
) -> Tensor: ...
@overload
def transpose(
    x: Value, *, perm: Sequence[int] = (), out: Any = None,
) -> Value: ...
