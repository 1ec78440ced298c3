# Written by bindings/generate from Keel's headers and schemas. Do not edit.
# fmt: off
# ruff: noqa: RUF002
"""A typed function for each built-in operator.

Each runs on arrays as `keel.run` does, and takes its `device`, `queue`, `group`, `out` and `outputs`. Given a graph's
values, it adds a node to that graph instead.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal

from keel._device import Device
from keel._dtype import DType
from keel._group import Group
from keel._ports import Array, Places, Wanted
from keel._queue import Queue
from keel._replay import dispatch as _dispatch
from keel._tensor import Tensor
from keel._typed_call import read_typed_call as _read

__all__ = [
    "activation",
    "all_gather",
    "all_reduce",
    "all_to_all",
    "as_strided",
    "barrier",
    "broadcast",
    "concat",
    "cumsum",
    "dequantize",
    "dynamic_ntk",
    "elementwise",
    "fa_update",
    "fill",
    "gather",
    "gating",
    "grouped_linear",
    "layer_norm",
    "linear",
    "linear_parallel",
    "linear_sparse",
    "matmul",
    "moe_combine",
    "multinomial",
    "paged_attention",
    "quantize",
    "razor_attention",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_v",
    "relay_attention",
    "reshape_and_cache",
    "rms_norm",
    "rope",
    "scatter",
    "self_attention",
    "slice",
    "softmax",
    "split",
    "top_k",
    "topk_topp_sampling",
    "transpose",
]


def activation(
    x: Array,
    up: Array | None = None,
    *,
    kind: Literal["relu", "sigmoid", "tanh", "log", "silu", "gelu", "gelu_tanh", "quick_gelu", "leaky_relu", "elu",
        "softplus"],
    beta: float = 1.0,
    gated: bool = False,
    axis: int = -1,
    negative_slope: float = 0.01,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Applies a non-linearity, optionally gated.

    `y = f(x)`, or `f(x)·up`. With `gated`, `x` splits into halves `a, b` on `axis` and `y = f(a)·b`. With σ the
    logistic function, `silu` is `x·σ(beta·x)`, `gelu` is `½x(1 + erf(x/√2))`, `gelu_tanh` is `½x(1 + tanh(√(2/π)(x +
    0.044715x³)))` and `quick_gelu` is `x·σ(1.702x)`. `softplus` is `ln(1 + exp(beta·x))/beta`. Below 0, `leaky_relu`
    is `negative_slope·x` and `elu` is `beta·(exp(x) − 1)`; elsewhere both are `x`. Large finite inputs never give NaN.

    Args:
        x (f32 f16 bf16 [...]): With `gated`, its size on `axis` is even.
        up (f32 f16 bf16 [...]): Multiplies the result. Not with `gated`.
        kind: The function f.
        beta: The slope inside `silu` and `softplus`, and the depth of `elu`. Not 0 for `softplus`.
        gated: Takes the gate and its factor from the two halves of `x`.
        axis: The axis that `gated` splits.
        negative_slope: The slope of `leaky_relu` below 0.

    Returns:
        y (as x): The shape of `x`, halved on `axis` with `gated`.
    """
    return _dispatch(
        _read, None, device, "activation", (x, up), (kind, beta, gated, axis, negative_slope), None, out, None, queue,
        None
    )


def all_gather(
    x: Array,
    *,
    axis: int = 0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: Group,
    out: Places = None,
) -> Tensor:
    """Joins every rank's tensor along an axis, in rank order.

    The tensors have one shape; for unequal ones, use `all_to_all`. On the host, `x` may be this rank's slice of `y`.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool [...]): This rank's.
        axis: A negative one counts from the end.

    Returns:
        y (as x): Like `x`, with `axis` longer by the number of ranks.
    """
    return _dispatch(
        _read, None, device, "all_gather", (x,), (axis,), None, out, None, queue, group
    )


def all_reduce(
    x: Array,
    *,
    op: Literal["sum", "prod", "min", "max"] = "sum",
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: Group,
    out: Places = None,
) -> Tensor:
    """Combines every rank's tensor, element by element.

    Every rank gets the same bits. Like every collective, it requires `group`.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 [...]): This rank's.
        op: Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep
            NaN.

    Returns:
        y (as x [...]): The result.
    """
    return _dispatch(
        _read, None, device, "all_reduce", (x,), (op,), None, out, None, queue, group
    )


def all_to_all(
    x: Array,
    *,
    split_axis: int = 0,
    concat_axis: int = 0,
    send_counts: Sequence[int] = (),
    recv_counts: Sequence[int] = (),
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: Group,
    out: Places = None,
) -> Tensor:
    """Cuts a tensor into one part for each rank, and joins the parts that come from each.

    Without `send_counts` the parts are equal, so the number of ranks must divide `split_axis`.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool [...]): This rank's.
        split_axis: Along which `x` is cut.
        concat_axis: Along which the parts are joined.
        send_counts: Each rank's part, as its size along `split_axis`. They add up to that axis.
        recv_counts: The part from each rank, as its size along `concat_axis`. If empty, each is like this rank's own.

    Returns:
        y (as x): The parts for this rank, in rank order.
    """
    return _dispatch(
        _read, None, device, "all_to_all", (x,), (split_axis, concat_axis, send_counts, recv_counts), None, out, None,
        queue, group
    )


def as_strided(
    x: Array,
    *,
    size: Sequence[int],
    stride: Sequence[int],
    offset: int = 0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Copies the elements that some sizes and strides pick.

    `y[i] = flat(x)[offset + Σ i_k·stride_k]`, where `flat(x)` is `x` in row-major order, whatever its own strides.
    Elements may be picked more than once. Reaching past the end of `x` is refused.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool): Any shape.
        size: The shape of `y`.
        stride: In elements, one for each axis of `y`.
        offset: The first element.

    Returns:
        y (as x): Its shape is `size`.
    """
    return _dispatch(
        _read, None, device, "as_strided", (x,), (size, stride, offset), None, out, None, queue, None
    )


def barrier(
    *,
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: Group,
) -> tuple[()]:
    """Ends once every rank has come to it.
    """
    return _dispatch(
        _read, None, device, "barrier", (), (), None, None, None, queue, group
    )


def broadcast(
    x: Array,
    *,
    root: int = 0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: Group,
    out: Places = None,
) -> Tensor:
    """Gives every rank the root's tensor.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool [...]): Only the root's elements are read.
        root: The rank that sends.

    Returns:
        y (as x [...]): The root's `x`.
    """
    return _dispatch(
        _read, None, device, "broadcast", (x,), (root,), None, out, None, queue, group
    )


def concat(
    x: Sequence[Array],
    *,
    axis: int = 0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Joins tensors along one axis.

    They have one type and rank, and agree on every other axis. Some may be empty.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool): One or more, each with at least one axis.
        axis: The axis that they are joined along.

    Returns:
        y (f32 f16 bf16 f64 i8 u8 i32 i64 bool): Its size on the axis is the sum of theirs.
    """
    return _dispatch(
        _read, None, device, "concat", (x,), (axis,), None, out, None, queue, None
    )


def cumsum(
    x: Array,
    *,
    axis: int = -1,
    exclusive: bool = False,
    reverse: bool = False,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Running sums along one axis.

    `y[i] = x[0] + … + x[i]`. For floats, groups of four are summed in f32 and their total is carried in f64, so a long
    axis loses little. Integers wrap.

    Args:
        x (f32 f16 bf16 i32 i64 [...]): At least one axis.
        axis: The axis that is summed along.
        exclusive: Leaves each element out of its own sum, so that the first is 0.
        reverse: Sums from the end.

    Returns:
        y (as x [...]): The sums.
    """
    return _dispatch(
        _read, None, device, "cumsum", (x,), (axis, exclusive, reverse), None, out, None, queue, None
    )


def dequantize(
    q: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    bits: int = 8,
    block: int = 0,
    dtype: Literal["f32", "f16", "bf16"] | DType = "f32",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Turns 8-bit or 4-bit codes into floats.

    `y = (q − zero)·scale`, as ONNX's DequantizeLinear.

    Args:
        q (i8 u8 [..., ?]): i8 [..., K], or u8 [..., K/2] for 4 bits.
        scale (f32 f16 bf16): Broadcasts to [..., K], or with `block` to [..., K/block].
        zero (i8): The code of 0, one to a byte. Broadcasts as `scale` does.
        bits: 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
        block: How many neighbours on the last axis share a scale. It divides that axis, and is even for 4 bits.
        dtype: The result's type.

    Returns:
        y (f32 f16 bf16): [..., K].
    """
    return _dispatch(
        _read, None, device, "dequantize", (q, scale, zero), (bits, block, dtype), None, out, None, queue, None
    )


def dynamic_ntk(
    positions: Array,
    seq_lens: Array | None = None,
    inv_freq: Array | None = None,
    *,
    dim: int = 0,
    base: float = 10000.0,
    factor: float = 1.0,
    max_position: int = 0,
    dtype: Literal["f32", "f16", "bf16"] | DType = "f32",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> tuple[Tensor, Tensor]:
    """Builds the tables of `rope` for packed sequences.

    Each angle is the f32 product `positions[t]·inv_freq[sequence(t), i]`. Without `inv_freq`, R is `dim` and
    `inv_freq[i] = b^(−2i/R)`. There `b` is `base`, except that when a sequence's largest position + 1 is `L >
    max_position > 0`, `b = base·(factor·L/max_position − factor + 1)^(R/(R−2))`.

    Args:
        positions (i32 i64 [T]): Each token's position in its sequence.
        seq_lens (i32 i64 [B]): Tokens per sequence, which sum to T. Absent means one sequence.
        inv_freq (f32 f16 bf16 [?, F]): One row for all sequences, or one for each. F is R/2.
        dim: R, the channels that are rotated. Even; required without `inv_freq`.
        base: Often called theta.
        factor: How much the base grows past `max_position`.
        max_position: The trained length. 0 turns the scaling off.
        dtype: The tables' type.

    Returns:
        cos (f32 f16 bf16 [T, F]): Of the type that `dtype` says.
        sin (f32 f16 bf16 [T, F]): Likewise.
    """
    return _dispatch(
        _read, None, device, "dynamic_ntk", (positions, seq_lens, inv_freq), (dim, base, factor, max_position, dtype),
        None, out, None, queue, None
    )


def elementwise(
    a: Array,
    b: Array | None = None,
    c: Array | None = None,
    *,
    op: Literal["cast", "neg", "abs", "exp", "log", "sqrt", "rsqrt", "sin", "cos", "tanh", "add", "sub", "mul", "div",
        "min", "max", "pow", "equal", "less", "greater", "and", "or", "not", "where"],
    scalar: float = 0.0,
    dtype: Literal["", "f32", "f16", "bf16", "f64", "i8", "u8", "i32", "i64", "bool"] | DType = "",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Applies one function to each element, with NumPy's broadcasting.

    | `op` | Operands | Types |
    |---|---|---|
    | `cast` | `a` | any to any; to an integer it truncates and saturates, and NaN gives 0 |
    | `neg abs` | `a` | floats, integers |
    | `exp log sqrt rsqrt sin cos tanh` | `a` | floats |
    | `add sub mul min max pow` | `a, b` | floats, integers |
    | `div` | `a, b` | floats |
    | `equal less greater` | `a, b` | floats, integers, bool; the result is bool |
    | `and or` | `a, b` | likewise; any value but 0 is true |
    | `not` | `a` | likewise |
    | `where` | `a ? b : c` | `a` is bool; `b` and `c` are of any one type |

    Types are never promoted, and `scalar` stands in for an absent `b`. Integer arithmetic and casts between integers
    wrap. An integer to a negative power is truncated, and 0 to a negative power gives 0. `min` and `max` propagate
    NaN.

    Args:
        a (f32 f16 bf16 f64 i8 u8 i32 i64 bool): The first operand.
        b (f32 f16 bf16 f64 i8 u8 i32 i64 bool): The second operand.
        c (f32 f16 bf16 f64 i8 u8 i32 i64 bool): The third operand, of `where`.
        op: The function.
        scalar: Stands in for `b`. With integers it must be a whole number.
        dtype: The result's type. Only `cast` can change it; empty keeps it.

    Returns:
        y (f32 f16 bf16 f64 i8 u8 i32 i64 bool): The operands' shapes, broadcast together.
    """
    return _dispatch(
        _read, None, device, "elementwise", (a, b, c), (op, scalar, dtype), None, out, None, queue, None
    )


def fa_update(
    parts: Array,
    lse: Array,
    *,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Merges the results of attention over disjoint sets of keys.

    `lse_out = ln Σ exp(lse[p])` and `y = Σ exp(lse[p] − lse_out)·parts[p]`. A part whose `lse` is −∞ is ignored,
    whatever it holds. If all are, `y = 0` and `lse_out = −∞`.

    Args:
        parts (f32 f16 bf16 [P, ..., D]): The `y` of each set.
        lse (f32 [P, ...]): The `lse` of each.

    Returns:
        y (as parts [..., D]): The result over all the keys.
        lse_out (f32 [...]): Its `lse`. Optional.
    """
    return _dispatch(
        _read, None, device, "fa_update", (parts, lse), (), None, out, outputs, queue, None
    )


def fill(
    x: Array | None = None,
    mask: Array | None = None,
    *,
    value: float = 0.0,
    shape: Sequence[int] = (),
    dtype: Literal["", "f32", "f16", "bf16", "f64", "i8", "u8", "i32", "i64", "bool"] | DType = "",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Sets elements to one value.

    `y = mask ? value : x`. Without `mask` every element is set. Without `x`, `y` is a constant of `shape` and `dtype`.
    For an integer type `value` is truncated and saturated.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool [...]): Gives the type, the shape and the elements that are kept.
        mask (bool): Broadcasts to `x`, which it requires.
        value: May be infinite or NaN.
        shape: The result's shape when there is no `x`.
        dtype: The result's type when there is no `x`; f32 if empty.

    Returns:
        y (f32 f16 bf16 f64 i8 u8 i32 i64 bool): Like `x`, or as the attributes say.
    """
    return _dispatch(
        _read, None, device, "fill", (x, mask), (value, shape, dtype), None, out, None, queue, None
    )


def gather(
    x: Array,
    index: Array,
    *,
    axis: int = 0,
    batch_dims: int = 0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Picks slices along one axis, as an embedding lookup does.

    A negative index counts from the end. One that is still out of range fails the command.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool): At least one axis.
        index (i32 i64): Its first `batch_dims` axes are those of `x`.
        axis: The axis of `x` that is indexed.
        batch_dims: Leading axes that have their own indices; at most `axis`.

    Returns:
        y (as x): The axes `x[:axis]`, then `index[batch_dims:]`, then `x[axis+1:]`.
    """
    return _dispatch(
        _read, None, device, "gather", (x, index), (axis, batch_dims), None, out, None, queue, None
    )


def gating(
    expert_ids: Array,
    *,
    num_experts: int,
    local_experts: Sequence[int] = (),
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Groups tokens by the experts that they chose.

    The T·K choices are sorted by expert, and keep their order within one. Gather the tokens by `token_index`, multiply
    them with `grouped_linear` and `offsets`, and bring them back with `moe_combine` and `inverse`.

    A choice of −1, or of an expert that is not local, is dropped, and the rows that this leaves unused at the end hold
    −1. Any other id outside the experts fails the command.

    Args:
        expert_ids (i32 i64 [T, K]): Each token's K choices, as `top_k` gives them.
        num_experts: How many there are. It is E if all are local.
        local_experts: The E experts that are kept, ascending; all if empty.

    Returns:
        token_index (i32 [?]): The token of each of the T·K sorted rows.
        offsets (i32 [?]): E + 1 entries. Expert `e` owns the rows from `offsets[e]` up to `offsets[e+1]`.
        source_index (i32 [?]): The choice of each sorted row, as `t·K + k`.
        inverse (i32 [T, K]): The sorted row of each choice, or −1 if it was dropped. Optional.
    """
    return _dispatch(
        _read, None, device, "gating", (expert_ids,), (num_experts, local_experts), None, out, outputs, queue, None
    )


def grouped_linear(
    x: Array,
    weight: Array,
    offsets: Array,
    bias: Array | None = None,
    weight_scale: Array | None = None,
    weight_zero: Array | None = None,
    x_scale: Array | None = None,
    *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "",
    bits: int = 8,
    compute: Literal["", "bf16", "i8"] = "",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Multiplies each expert's rows by its own weight matrix.

    Rows `offsets[e]` up to `offsets[e + 1]` are `linear` with `weight[e]` and `bias[e]`, quantised or not, and have
    the same bits as that. Rows that no expert owns are zeros. Offsets that fall, or lie outside 0 to T, fail the
    command.

    Args:
        x (f32 f16 bf16 i8 [T, K]): Rows, sorted by expert.
        weight (f32 f16 bf16 i8 u8 [E, N, ?]): [E, N, K], or u8 [E, N, K/2] for 4 bits. A constant is packed once.
        offsets (i32 i64 [?]): E + 1 entries, as `gating` gives them.
        bias (f32 f16 bf16 [E, N]): Added to each of an expert's rows.
        weight_scale (f32 f16 bf16 [E, N, G]): Required for a quantised weight. G divides K.
        weight_zero (i8 [E, N, G]): The code of 0, one to a byte.
        x_scale (f32 f16 bf16): For i8 `x`: a scalar, or one per row as [...] or [..., 1]. 1 if absent.
        dtype: The result's type; that of `x` if empty. Required for i8 `x`.
        bits: 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
        compute: Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8
            bits in blocks of 32, if that divides the group or there is one group. Infinity then gives NaN.

    Returns:
        y (f32 f16 bf16 [T, N]): Of the type that `dtype` says.
    """
    return _dispatch(
        _read, None, device, "grouped_linear", (x, weight, offsets, bias, weight_scale, weight_zero, x_scale), (dtype,
        bits, compute), None, out, None, queue, None
    )


def layer_norm(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    residual: Array | None = None,
    out_scale: Array | None = None,
    out_zero: Array | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-05,
    residual_scale: float = 1.0,
    quant: Literal["none", "static", "dynamic"] = "none",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Normalises to zero mean and unit variance.

    `s = x + residual_scale·residual`, rounded to the type of `x`. Then `y = (s − mean)/√(variance + epsilon)·weight +
    bias` over the axes from `axis` on, with the biased variance.

    Args:
        x (f32 f16 bf16 [...]): At least one axis.
        weight (f32 f16 bf16): The shape of `x` from `axis` on.
        bias (f32 f16 bf16): The shape of `x` from `axis` on.
        residual (as x [...]): Added before normalising.
        out_scale (f32 f16 bf16): For `quant=static`, which requires it. Broadcasts to `x`.
        out_zero (i8): For `quant=static`. Broadcasts to `x`.
        axis: The first axis that is normalised.
        epsilon: Keeps a constant row finite.
        residual_scale: Multiplies `residual`.
        quant: Makes `y` i8. `static` gives `saturate(round(y/out_scale) + out_zero)`, and `dynamic` gives
            `round(y/scale)` with `scale = max|row|/127`, or 1 for a row of zeros.

    Returns:
        y (f32 f16 bf16 i8 [...]): The result: as `x`, or i8 with `quant`.
        sum (as x [...]): `s`. Optional.
        scale (f32): For `quant=dynamic`: one per row, in the shape of the axes that are not normalised. Optional.
    """
    return _dispatch(
        _read, None, device, "layer_norm", (x, weight, bias, residual, out_scale, out_zero), (axis, epsilon,
        residual_scale, quant), None, out, outputs, queue, None
    )


def linear(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    residual: Array | None = None,
    weight_scale: Array | None = None,
    weight_zero: Array | None = None,
    x_scale: Array | None = None,
    *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "",
    bits: int = 8,
    compute: Literal["", "bf16", "i8"] = "",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Multiplies by a weight matrix.

    `y = x·weightᵀ + bias + residual`, summed in f32. Make `weight` a constant, and the driver packs it once.

    A quantised weight stands for `(weight − weight_zero)·weight_scale`, with G equal groups along K. If `x` is i8 too,
    the products of each group, at most 65,536, are summed exactly. For speed with float `x`, make the codes and scales
    constants with groups of 32, and set `compute`.

    Args:
        x (f32 f16 bf16 i8 [..., K]): Rows of input.
        weight (f32 f16 bf16 i8 u8 [N, ?]): One row per output: [N, K], or u8 [N, K/2] for 4 bits. For a [K, N] matrix,
            pass a permuted view.
        bias (f32 f16 bf16 [N]): Added to each row.
        residual (f32 f16 bf16 [..., N]): Added last.
        weight_scale (f32 f16 bf16 [N, G]): Required for a quantised weight. G divides K.
        weight_zero (i8 [N, G]): The code of 0, one to a byte.
        x_scale (f32 f16 bf16): For i8 `x`: a scalar, or one per row as [...] or [..., 1]. 1 if absent.
        dtype: The result's type; that of `x` if empty. Required for i8 `x`.
        bits: 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
        compute: Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8
            bits in blocks of 32, if that divides the group or there is one group. Infinity then gives NaN.

    Returns:
        y (f32 f16 bf16 [..., N]): Of the type that `dtype` says.
    """
    return _dispatch(
        _read, None, device, "linear", (x, weight, bias, residual, weight_scale, weight_zero, x_scale), (dtype, bits,
        compute), None, out, None, queue, None
    )


def linear_parallel(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    residual: Array | None = None,
    weight_scale: Array | None = None,
    weight_zero: Array | None = None,
    x_scale: Array | None = None,
    *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "",
    bits: int = 8,
    compute: Literal["", "bf16", "i8"] = "",
    mode: Literal["all_reduce", "reduce_scatter", "all_gather"] = "all_reduce",
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: Group,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """`linear` across a group's ranks, which communicate while they multiply.

    - `all_reduce`: each rank holds a slice of K, and `y = Σ x·weightᵀ + bias + residual`, summed in f32 in rank order.
    - `reduce_scatter`: each rank gets its equal part of that along the first axis.
    - `all_gather`: each rank holds rows of `x` and a slice of N. `gathered` is every rank's `x`, end to end along the
      first   axis, and `y = gathered·weightᵀ + bias + residual`. `x_scale` describes `gathered`.

    Each rank adds its own `bias` and `residual` once, at the end. Work overlaps from one part of the first axis to the
    next.

    Args:
        x (f32 f16 bf16 i8 [..., K]): Rows of input.
        weight (f32 f16 bf16 i8 u8 [N, ?]): One row per output: [N, K], or u8 [N, K/2] for 4 bits. For a [K, N] matrix,
            pass a permuted view.
        bias (f32 f16 bf16 [N]): Added to each row.
        residual (f32 f16 bf16): Added last. It has the shape of `y`.
        weight_scale (f32 f16 bf16 [N, G]): Required for a quantised weight. G divides K.
        weight_zero (i8 [N, G]): The code of 0, one to a byte.
        x_scale (f32 f16 bf16): For i8 `x`: a scalar, or one per row as [...] or [..., 1]. 1 if absent.
        dtype: The result's type; that of `x` if empty. Required for i8 `x`.
        bits: 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
        compute: Permits narrower arithmetic than f32. With "i8" and quantised weights, the host rounds float `x` to 8
            bits in blocks of 32, if that divides the group or there is one group. Infinity then gives NaN.
        mode: Which collective goes with the product.

    Returns:
        y (f32 f16 bf16): [..., N], of the type that `dtype` says.
        gathered (as x): Only for `all_gather`. Optional.
    """
    return _dispatch(
        _read, None, device, "linear_parallel", (x, weight, bias, residual, weight_scale, weight_zero, x_scale),
        (dtype, bits, compute, mode), None, out, outputs, queue, group
    )


def linear_sparse(
    x: Array,
    values: Array,
    block_cols: Array,
    row_offsets: Array,
    bias: Array | None = None,
    weight_scale: Array | None = None,
    x_scale: Array | None = None,
    *,
    dtype: Literal["", "f32", "f16", "bf16"] | DType = "",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Multiplies by a block-sparse weight matrix.

    This is `linear` with a weight in block compressed rows (BSR), and takes time in proportion to its blocks. Block
    row `r` has blocks `row_offsets[r]` up to `row_offsets[r + 1]`, in any order; duplicates add. `N = (rows of
    blocks)·bn`. With i8 `x` the sums are exact. A column or an offset that is out of range fails the command. Blocks
    with at least 16 rows are the fastest.

    Args:
        x (f32 f16 bf16 i8 [..., K]): Rows of input. bk divides K.
        values (f32 f16 bf16 i8 [Z, bn, bk]): The blocks.
        block_cols (i32 i64 [Z]): The column of each block, counted in blocks.
        row_offsets (i32 i64 [?]): N/bn + 1 entries.
        bias (f32 f16 bf16 [N]): Added to each row.
        weight_scale (f32 f16 bf16 [N]): Required for i8 values.
        x_scale (f32 f16 bf16): For i8 `x`: a scalar, or one per row as [...] or [..., 1]. 1 if absent.
        dtype: The result's type; that of `x` if empty. Required for i8 `x`.

    Returns:
        y (f32 f16 bf16 [..., N]): Of the type that `dtype` says.
    """
    return _dispatch(
        _read, None, device, "linear_sparse", (x, values, block_cols, row_offsets, bias, weight_scale, x_scale),
        (dtype,), None, out, None, queue, None
    )


def matmul(
    a: Array,
    b: Array,
    *,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Multiplies matrices.

    `y = a·b`, summed in f32, with the axes before the last two broadcast as in NumPy. Make `b` a constant, and the
    driver packs it once.

    Args:
        a (f32 f16 bf16 [..., M, K]): The left matrices.
        b (f32 f16 bf16): The right matrices, [..., K, N].

    Returns:
        y (as a): [..., M, N].
    """
    return _dispatch(
        _read, None, device, "matmul", (a, b), (), None, out, None, queue, None
    )


def moe_combine(
    x: Array,
    inverse: Array,
    weights: Array,
    *,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Sums each token's results from its experts, by weight.

    `y[t] = Σ weights[t,k]·x[inverse[t,k]]` over k. An entry of −1 is skipped, whatever its weight, and a row that no
    entry names is never read. Any other entry outside `x` fails the command.

    Args:
        x (f32 f16 bf16 [?, N]): The experts' results, in the T·K sorted rows of `gating`.
        inverse (i32 i64 [T, K]): The row of each choice.
        weights (f32 f16 bf16 [T, K]): The router's weight for each choice.

    Returns:
        y (as x [T, N]): The sums.
    """
    return _dispatch(
        _read, None, device, "moe_combine", (x, inverse, weights), (), None, out, None, queue, None
    )


def multinomial(
    probs: Array,
    uniform: Array | None = None,
    rng: Array | None = None,
    *,
    num_samples: int = 1,
    replacement: bool = False,
    seed: int = 0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Draws indices from each row, in proportion to their weights.

    A draw is the first entry whose running sum exceeds `u` times the total. Without replacement its weight then
    becomes 0. Negative and NaN weights count as 0, infinite ones share the whole draw, and with nothing to pick the
    index is −1.

    `u` is `uniform[b, draw]` or else `(word0 >> 8)·2⁻²⁴` of Philox4x32-10, with the key `seed` and the counter `(step
    low, step high, draw, 0)`. Without `rng` the step is the row's number, so equal calls give equal draws.

    Args:
        probs (f32 f16 bf16 [B, V]): Weights, which need not sum to 1.
        uniform (f32 f16 bf16 [B, n]): Each draw's `u`, from 0 up to but not including 1.
        rng (i64 [B, 2]): Each row's seed and step.
        num_samples: n.
        replacement: Lets an index be drawn again.
        seed: The key when there is no `rng`.

    Returns:
        index (i32 [B, n]): The draws, in order.
    """
    return _dispatch(
        _read, None, device, "multinomial", (probs, uniform, rng), (num_samples, replacement, seed), None, out, None,
        queue, None
    )


def paged_attention(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    block_table: Array,
    kv_lens: Array,
    q_lens: Array | None = None,
    mask: Array | None = None,
    alibi_slopes: Array | None = None,
    q_scale: Array | None = None,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    k_zero: Array | None = None,
    v_zero: Array | None = None,
    *,
    causal: bool = True,
    scale: float = 0.0,
    window: int = 0,
    softcap: float = 0.0,
    clamp_min: float = -math.inf,
    clamp_max: float = math.inf,
    alibi: Literal["linear", "sqrt"] = "linear",
    compute: Literal["", "bf16"] = "",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Attends over keys and values that lie in blocks of a cache.

    Key `j` of sequence `b` is `k_cache[block_table[b, j div BS], j mod BS]`. The formula is that of `self_attention`,
    and so are the bits.

    A row that sees nothing gives `y = 0` and `lse = −∞`. Hidden keys and unused slots may hold anything. Table entries
    past a sequence's length, or wholly outside the window, are never read. Any other bad block or length fails the
    command.

    Args:
        q (f32 f16 bf16 [T, Hq, D]): The sequences' queries, end to end.
        k_cache (f32 f16 bf16 i8 [NB, BS, Hkv, D]): NB blocks of BS keys. Hkv divides Hq.
        v_cache (f32 f16 bf16 i8 [NB, BS, Hkv, Dv]): The values. It may be a view of `k_cache`.
        block_table (i32 i64 [B, M]): Each sequence's blocks, in order. Sequences may share them.
        kv_lens (i32 i64 [B]): Keys per sequence, the new tokens' included.
        q_lens (i32 i64 [B]): Queries per sequence, which sum to T. Absent means one each.
        mask (f32 f16 bf16 bool): Broadcasts to [T, Hq, M·BS]. A float is added; false hides.
        alibi_slopes (f32 f16 bf16 [Hq]): Penalises distance.
        q_scale (f32 f16 bf16 [T]): Scales each token's scores.
        k_scale (f32 f16 bf16): Given exactly for i8 keys. Broadcasts to [Hkv, D].
        v_scale (f32 f16 bf16): Given exactly for i8 values. Broadcasts to [Hkv, Dv].
        k_zero (i8): The code of 0 in i8 keys. Broadcasts to [Hkv, D].
        v_zero (i8): The code of 0 in i8 values. Broadcasts to [Hkv, Dv].
        causal: Hides later keys.
        scale: 0 means 1/√D.
        window: How many keys back a query sees, its own included. 0 means all.
        softcap: Bounds the scores smoothly. 0 turns it off.
        clamp_min: The least score.
        clamp_max: The greatest score.
        alibi: With `sqrt`, the penalty uses the distance's square root.
        compute: Permits narrower arithmetic than f32: `q`, `k`, `v` and the probabilities may be rounded to bf16. Sums
            stay f32. The host does not round.

    Returns:
        y (as q [T, Hq, Dv]): The result.
        lse (f32 [T, Hq]): The logarithm of each row's denominator. Optional.
    """
    return _dispatch(
        _read, None, device, "paged_attention", (q, k_cache, v_cache, block_table, kv_lens, q_lens, mask, alibi_slopes,
        q_scale, k_scale, v_scale, k_zero, v_zero), (causal, scale, window, softcap, clamp_min, clamp_max, alibi,
        compute), None, out, outputs, queue, None
    )


def quantize(
    x: Array,
    scale: Array | None = None,
    zero: Array | None = None,
    *,
    bits: int = 8,
    block: int = 0,
    symmetric: bool = True,
    scale_dtype: Literal["f32", "f16"] | DType = "f32",
    method: Literal["range", "search"] = "range",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Turns floats into 8-bit or 4-bit codes.

    `q = saturate(round(x/scale) + zero)`, as ONNX's QuantizeLinear. Ties go to even, and NaN counts as 0.

    Without `scale`, each block gets its own, and `block=0` makes the row a block. It is `max|x|/(2^(bits−1) − 1)`; or
    if not `symmetric`, `(max − min)/(2^bits − 1)` over a range that includes 0, with the minimum at the lowest code. A
    block of zeros gets 1. A block with NaN or infinity, or too large for `scale_dtype`, gets a scale that is not
    finite.

    Args:
        x (f32 f16 bf16 [..., K]): K is even for 4 bits.
        scale (f32 f16 bf16): Broadcasts to [..., K], or with `block` to [..., K/block].
        zero (i8): The code of 0, one to a byte. Needs `scale`, and broadcasts as that does.
        bits: 8 for i8 codes, or 4 for signed codes packed two to a u8, the even index low.
        block: How many neighbours on the last axis share a scale. It divides that axis, and is even for 4 bits.
        symmetric: Makes `zero_out` 0.
        scale_dtype: The type of `scale_out`. Codes are computed from the rounded scale.
        method: "search" tries many symmetric scales of either sign, over all the codes, and keeps the one with the
            least squared error. It is for weights, in blocks of up to 16,384.

    Returns:
        q (i8 u8): i8 [..., K], or u8 [..., K/2] for 4 bits.
        scale_out (f32 f16 bf16): [..., K/block], or [..., 1]. Only without `scale`. Optional.
        zero_out (i8): The same shape. Only without `scale`. Optional.
    """
    return _dispatch(
        _read, None, device, "quantize", (x, scale, zero), (bits, block, symmetric, scale_dtype, method), None, out,
        outputs, queue, None
    )


def razor_attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    tile_len: int,
    q_tiles: int,
    kv_tiles: int,
    pre_tokens: int = 128,
    next_tokens: int = 128,
    block: int = 128,
    scale: float = 0.0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Attends sparsely over images or frames that text follows.

    The first `q_tiles·tile_len` queries and `kv_tiles·tile_len` keys are tiles, and the rest is text. Text queries see
    everything, and all queries see the text's keys. Otherwise, with `a = (i mod tile_len) div block` for query `i`,
    and `c` likewise for key `j`, the key is visible in every tile when `a − pre_tokens/block < c < a +
    next_tokens/block`. Hidden keys cost nothing. The formula is that of `self_attention`.

    Args:
        q (f32 f16 bf16 [B, Sq, Hq, D]): The queries.
        k (f32 f16 bf16 [B, Sk, Hkv, D]): The keys. Hkv divides Hq.
        v (f32 f16 bf16 [B, Sk, Hkv, Dv]): The values.
        tile_len: Tokens in a tile.
        q_tiles: Tiles of queries.
        kv_tiles: Tiles of keys.
        pre_tokens: How far back a query sees, with its own block. A multiple of `block`.
        next_tokens: How far on it sees, likewise.
        block: Tokens in a block.
        scale: 0 means 1/√D.

    Returns:
        y (as q [B, Sq, Hq, Dv]): The result.
        lse (f32 [B, Sq, Hq]): The logarithm of each row's denominator. Optional.
    """
    return _dispatch(
        _read, None, device, "razor_attention", (q, k, v), (tile_len, q_tiles, kv_tiles, pre_tokens, next_tokens,
        block, scale), None, out, outputs, queue, None
    )


def reduce(
    x: Array,
    *,
    op: Literal["sum", "mean", "max", "min", "argmax", "argmin"],
    axes: Sequence[int] = (),
    keep_dims: bool = False,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Sums, means, extremes or their positions, over some axes.

    The sum of no elements is 0 and their mean is NaN; their extremes are refused. An extreme is NaN if any element is.
    `argmax` and `argmin` give the first extreme or the first NaN, counted over the reduced axes in row-major order.

    Args:
        x (f32 f16 bf16): Any shape.
        op: What is computed.
        axes: The axes that are reduced; all if empty.
        keep_dims: Keeps the reduced axes, with size 1.

    Returns:
        y (f32 f16 bf16 i32): The other axes of `x`. It has the type of `x`, or i32 for a position.
    """
    return _dispatch(
        _read, None, device, "reduce", (x,), (op, axes, keep_dims), None, out, None, queue, None
    )


def reduce_scatter(
    x: Array,
    *,
    op: Literal["sum", "prod", "min", "max"] = "sum",
    axis: int = 0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: Group,
    out: Places = None,
) -> Tensor:
    """Gives each rank its equal part of what `all_reduce` would give.

    The number of ranks must divide the axis; otherwise use `reduce_scatter_v`. On the host, `y` may be this rank's
    slice of `x`.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 [...]): This rank's.
        op: Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep
            NaN.
        axis: A negative one counts from the end.

    Returns:
        y (as x): Like `x`, with `axis` shorter by the number of ranks.
    """
    return _dispatch(
        _read, None, device, "reduce_scatter", (x,), (op, axis), None, out, None, queue, group
    )


def reduce_scatter_v(
    x: Array,
    *,
    counts: Sequence[int],
    offsets: Sequence[int] = (),
    op: Literal["sum", "prod", "min", "max"] = "sum",
    device: Device | str | None = None,
    queue: Queue | None = None,
    group: Group,
    out: Places = None,
) -> Tensor:
    """Gives each rank some rows of what `all_reduce` would give.

    Every rank gives the same counts and offsets. A count may be 0, and parts may overlap or leave rows out. On the
    host, `y` may be a slice of `x`.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 [?, ...]): This rank's.
        counts: How many rows each rank gets.
        offsets: Each rank's first row. If empty, the parts lie end to end.
        op: Applied in rank order. 16-bit floats are combined in f32, integers wrap around, and `min` and `max` keep
            NaN.

    Returns:
        y (as x [?, ...]): This rank's count of rows.
    """
    return _dispatch(
        _read, None, device, "reduce_scatter_v", (x,), (counts, offsets, op), None, out, None, queue, group
    )


def relay_attention(
    q: Array,
    k: Array,
    v: Array,
    shared_k: Array,
    shared_v: Array,
    kv_lens: Array,
    group: Array,
    shared_lens: Array,
    *,
    scale: float = 0.0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Decodes sequences that share prefixes, and reads each prefix once for all who share it.

    Sequence `b` has one query, which sees the first `shared_lens[g]` keys of the prefix `g = group[b]`, and then the
    first `kv_lens[b]` of its own. Either part may be empty, and what lies past them may hold anything. The formula is
    that of `self_attention`. A group or a length that is out of range fails the command.

    Args:
        q (f32 f16 bf16 [B, Hq, D]): One query for each sequence.
        k (f32 f16 bf16 [B, S, Hkv, D]): Each sequence's own keys. Hkv divides Hq.
        v (f32 f16 bf16 [B, S, Hkv, Dv]): Their values.
        shared_k (f32 f16 bf16 [G, Sp, Hkv, D]): The prefixes' keys.
        shared_v (f32 f16 bf16 [G, Sp, Hkv, Dv]): Their values.
        kv_lens (i32 i64 [B]): Keys per sequence, without its prefix.
        group (i32 i64 [B]): Each sequence's prefix, or −1 for none.
        shared_lens (i32 i64 [G]): Keys per prefix.
        scale: 0 means 1/√D.

    Returns:
        y (as q [B, Hq, Dv]): The result.
        lse (f32 [B, Hq]): The logarithm of each row's denominator. Optional.
    """
    return _dispatch(
        _read, None, device, "relay_attention", (q, k, v, shared_k, shared_v, kv_lens, group, shared_lens), (scale,),
        None, out, outputs, queue, None
    )


def reshape_and_cache(
    k: Array,
    v: Array | None,
    slots: Array,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    k_zero: Array | None = None,
    v_zero: Array | None = None,
    *,
    k_cache: Array,
    v_cache: Array | None = None,
    device: Device | str | None = None,
    queue: Queue | None = None,
) -> Any:
    """Writes new keys and values into their slots of a paged cache.

    `cache[slot div BS, slot mod BS] = k[t]`, converted to the cache's type. An i8 cache gets `saturate(round(k/scale)
    + zero)`. Other slots keep their bytes. A negative slot is padding and is skipped, and one that is too large fails
    the command. A slot named twice is left unspecified.

    Args:
        k (f32 f16 bf16 [T, Hkv, D]): The new keys.
        v (f32 f16 bf16 [T, Hkv, Dv]): The new values. Given exactly when `v_cache` is.
        slots (i32 i64 [T]): Where each token goes.
        k_scale (f32 f16 bf16): Given exactly for i8 keys. Broadcasts to [Hkv, D].
        v_scale (f32 f16 bf16): Given exactly for i8 values. Broadcasts to [Hkv, Dv].
        k_zero (i8): The code of 0 in i8 keys. Broadcasts to [Hkv, D].
        v_zero (i8): The code of 0 in i8 values. Broadcasts to [Hkv, Dv].
        k_cache (f32 f16 bf16 i8 [NB, BS, Hkv, D]): NB blocks of BS keys.
        v_cache (f32 f16 bf16 i8 [NB, BS, Hkv, Dv]): The values.

    Returns:
        k_cache (f32 f16 bf16 i8 [NB, BS, Hkv, D]): NB blocks of BS keys.
        v_cache (f32 f16 bf16 i8 [NB, BS, Hkv, Dv]): The values. Optional.
    """
    return _dispatch(
        _read, None, device, "reshape_and_cache", (k, v, slots, k_scale, v_scale, k_zero, v_zero), (), {"k_cache":
        k_cache, "v_cache": v_cache}, None, None, queue, None
    )


def rms_norm(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    residual: Array | None = None,
    out_scale: Array | None = None,
    out_zero: Array | None = None,
    *,
    epsilon: float = 1e-06,
    weight_offset: float = 0.0,
    quant: Literal["none", "static", "dynamic"] = "none",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Normalises to a root mean square of one.

    `s = x + residual`, rounded to the type of `x`. Then `y = s/√(mean(s²) + epsilon)·(weight + weight_offset) + bias`
    along the last axis.

    Args:
        x (f32 f16 bf16 [..., D]): Rows of input.
        weight (f32 f16 bf16 [D]): Scales each channel.
        bias (f32 f16 bf16 [D]): Added after normalising.
        residual (as x [..., D]): Added before normalising.
        out_scale (f32 f16 bf16): For `quant=static`, which requires it. Broadcasts to `x`.
        out_zero (i8): For `quant=static`. Broadcasts to `x`.
        epsilon: Keeps a row of zeros finite.
        weight_offset: Added to `weight`. Gemma has 1.
        quant: Makes `y` i8. `static` gives `saturate(round(y/out_scale) + out_zero)`, and `dynamic` gives
            `round(y/scale)` with `scale = max|row|/127`, or 1 for a row of zeros.

    Returns:
        y (f32 f16 bf16 i8 [..., D]): The result: as `x`, or i8 with `quant`.
        sum (as x [..., D]): `s`. Optional.
        scale (f32): For `quant=dynamic`: one per row, in the shape of the axes that are not normalised. Optional.
    """
    return _dispatch(
        _read, None, device, "rms_norm", (x, weight, bias, residual, out_scale, out_zero), (epsilon, weight_offset,
        quant), None, out, outputs, queue, None
    )


def rope(
    q: Array,
    cos: Array,
    sin: Array,
    k: Array | None = None,
    positions: Array | None = None,
    *,
    mode: Literal["half", "interleaved"] = "half",
    sections: int = 1,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Rotates pairs of channels by an angle that depends on the position.

    Pair `i` of `(a, b)` becomes `(a·cos[i] − b·sin[i], b·cos[i] + a·sin[i])`. The first R = 2F channels are rotated
    and the rest are copied. `half` pairs channels `(i, i + R/2)`, and `interleaved` pairs `(2i, 2i + 1)`. A token uses
    the tables' row `positions[...]`, or else its index on the axis before the heads. A row out of range fails the
    command.

    Args:
        q (f32 f16 bf16 [..., Hq, D]): Queries.
        cos (f32 f16 bf16 [P, F]): One row per position. 2F is at most D.
        sin (f32 f16 bf16 [P, F]): Likewise.
        k (f32 f16 bf16 [..., Hkv, D]): Keys.
        positions (i32 i64 [...]): Each token's row in the tables.
        mode: Which channels form a pair.
        sections: Applies `half` inside each of this many equal parts of R.

    Returns:
        q_out (as q [..., Hq, D]): The rotated queries.
        k_out (as k [..., Hkv, D]): The rotated keys, if there are any. Optional.
    """
    return _dispatch(
        _read, None, device, "rope", (q, cos, sin, k, positions), (mode, sections), None, out, outputs, queue, None
    )


def scatter(
    index: Array,
    updates: Array,
    *,
    x: Array,
    axis: int = 0,
    op: Literal["set", "add"] = "set",
    device: Device | str | None = None,
    queue: Queue | None = None,
) -> Tensor:
    """Writes or adds slices at indices along one axis, in place: the inverse of `gather`.

    Updates apply in the row-major order of `index`, so with `set` the last of duplicates stays. `add` sums 16-bit
    floats in f32 and rounds once, wraps integers, and refuses bool. A negative index counts from the end. One that is
    still out of range fails the command.

    Args:
        index (i32 i64): Any shape.
        updates (f32 f16 bf16 f64 i8 u8 i32 i64 bool): The axes `x[:axis]`, then those of `index`, then `x[axis+1:]`.
        x (as updates): Slices that no index names keep their bytes.
        axis: The axis of `x` that is indexed.
        op: What an update does to its slice.

    Returns:
        x (as updates): Slices that no index names keep their bytes.
    """
    return _dispatch(
        _read, None, device, "scatter", (index, updates), (axis, op), {"x": x}, None, None, queue, None
    )


def self_attention(
    q: Array,
    k: Array,
    v: Array,
    q_lens: Array | None = None,
    kv_lens: Array | None = None,
    mask: Array | None = None,
    alibi_slopes: Array | None = None,
    q_scale: Array | None = None,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    k_zero: Array | None = None,
    v_zero: Array | None = None,
    *,
    causal: bool = False,
    scale: float = 0.0,
    window: int = 0,
    softcap: float = 0.0,
    clamp_min: float = -math.inf,
    clamp_max: float = math.inf,
    alibi: Literal["linear", "sqrt"] = "linear",
    compute: Literal["", "bf16"] = "",
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Attends over dense keys and values.

    Inputs of rank 4 are sequences padded to one length. Those of rank 3 are sequences packed end to end, and need both
    lengths. Query `i` of a sequence is at position `p = i + kv_len − q_len`, and query head `h` reads key head `h div
    (Hq/Hkv)`. An i8 key or value is `(code − zero)·scale`.

    ``` s[j] = scale · q_scale · (q·k[j]) s[j] = softcap · tanh(s[j]/softcap)            if softcap > 0 s[j] =
    clamp(s[j], clamp_min, clamp_max) − alibi_slopes[h]·|p − j| + mask[j] visible: j < kv_len;  j ≤ p if causal;  j > p
    − window if window > 0 y = Σ softmax(s)[j]·v[j]      lse = ln Σ exp(s[j])      over visible j ```

    A row that sees nothing, or is past `q_lens`, gives `y = 0` and `lse = −∞`. Padding and hidden keys may hold
    anything. A length that is out of range fails the command. So do packed lengths that do not sum to their axis, or
    that a mask does not cover.

    Args:
        q (f32 f16 bf16 [..., Hq, D]): [B, Sq, Hq, D], or packed [T, Hq, D].
        k (f32 f16 bf16 i8): [B, Sk, Hkv, D], or packed [Tk, Hkv, D]. Hkv divides Hq.
        v (f32 f16 bf16 i8): Like `k`, with Dv channels. It may be a view of `k`.
        q_lens (i32 i64 [B]): Queries per sequence. Absent means Sq.
        kv_lens (i32 i64 [B]): Keys per sequence. Absent means Sk.
        mask (f32 f16 bf16 bool): Broadcasts to [B, Hq, Sq, Sk], indexed within each sequence. A float is added; false
            hides.
        alibi_slopes (f32 f16 bf16 [Hq]): Penalises distance.
        q_scale (f32 f16 bf16): Scales each token's scores. Broadcasts to [B, Sq], or [T].
        k_scale (f32 f16 bf16): Given exactly for i8 keys. Broadcasts to [Hkv, D].
        v_scale (f32 f16 bf16): Given exactly for i8 values. Broadcasts to [Hkv, Dv].
        k_zero (i8): The code of 0 in i8 keys. Broadcasts to [Hkv, D].
        v_zero (i8): The code of 0 in i8 values. Broadcasts to [Hkv, Dv].
        causal: Hides later keys.
        scale: 0 means 1/√D.
        window: How many keys back a query sees, its own included. 0 means all.
        softcap: Bounds the scores smoothly. 0 turns it off.
        clamp_min: The least score.
        clamp_max: The greatest score.
        alibi: With `sqrt`, the penalty uses the distance's square root.
        compute: Permits narrower arithmetic than f32: `q`, `k`, `v` and the probabilities may be rounded to bf16. Sums
            stay f32. The host does not round.

    Returns:
        y (as q [..., Hq, Dv]): The result.
        lse (f32 [..., Hq]): The logarithm of each row's denominator. Optional.
    """
    return _dispatch(
        _read, None, device, "self_attention", (q, k, v, q_lens, kv_lens, mask, alibi_slopes, q_scale, k_scale,
        v_scale, k_zero, v_zero), (causal, scale, window, softcap, clamp_min, clamp_max, alibi, compute), None, out,
        outputs, queue, None
    )


def slice(
    x: Array,
    *,
    starts: Sequence[int],
    ends: Sequence[int],
    axes: Sequence[int] = (),
    steps: Sequence[int] = (),
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Copies ranges of some axes.

    Each is `start:end:step` as Python has it: a negative bound counts from the end, bounds are then clamped to the
    axis, and a negative step walks backwards.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool): Any shape.
        starts: The first index of each range.
        ends: The index that each range stops before.
        axes: The axis of each range; 0, 1, 2 and so on if empty.
        steps: None may be 0; all 1 if empty.

    Returns:
        y (as x): The elements in all the ranges.
    """
    return _dispatch(
        _read, None, device, "slice", (x,), (starts, ends, axes, steps), None, out, None, queue, None
    )


def softmax(
    x: Array,
    *,
    axis: int = -1,
    log: bool = False,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Turns scores into probabilities.

    `y = exp(x − max)/Σ exp(x − max)` along `axis`, or its logarithm. A row of only −∞ gives zeros, or −∞ with `log`.

    Args:
        x (f32 f16 bf16 [...]): At least one axis.
        axis: The axis that sums to one.
        log: Gives the logarithm.

    Returns:
        y (as x [...]): The result.
    """
    return _dispatch(
        _read, None, device, "softmax", (x,), (axis, log), None, out, None, queue, None
    )


def split(
    x: Array,
    *,
    axis: int = 0,
    sizes: Sequence[int] = (),
    parts: int = 2,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> tuple[Tensor, ...]:
    """Cuts a tensor into parts along one axis.

    There is one output for each of `sizes`, or else `parts` equal ones.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool): At least one axis.
        axis: The axis that is cut.
        sizes: The parts' sizes on the axis, which sum to that of `x`. Some may be 0.
        parts: Counts only if `sizes` is empty. It must divide the axis.

    Returns:
        y (as x): The parts, in order.
    """
    return _dispatch(
        _read, None, device, "split", (x,), (axis, sizes, parts), None, out, None, queue, None
    )


def top_k(
    x: Array,
    *,
    k: int,
    axis: int = -1,
    largest: bool = True,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> tuple[Tensor, Tensor]:
    """The largest or smallest elements along one axis, in order.

    Ties go to the lower index, and NaN is larger than every number.

    Args:
        x (f32 f16 bf16): At least one axis.
        k: How many; at most the size of the axis.
        axis: The axis that is ranked.
        largest: Otherwise the smallest come first.

    Returns:
        values (as x): Like `x`, with `k` on the axis.
        index (i32): Where each of `values` is on the axis of `x`.
    """
    return _dispatch(
        _read, None, device, "top_k", (x,), (k, axis, largest), None, out, None, queue, None
    )


def topk_topp_sampling(
    x: Array,
    row_top_k: Array | None = None,
    row_top_p: Array | None = None,
    row_temperature: Array | None = None,
    uniform: Array | None = None,
    rng: Array | None = None,
    *,
    input: Literal["probs", "logits"] = "probs",
    temperature: float = 1.0,
    top_k: int = 0,
    top_p: float = 1.0,
    num_logprobs: int = 0,
    seed: int = 0,
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
    outputs: Wanted = None,
) -> Any:
    """Draws one token per row, from its most likely ones.

    With `input="logits"` the weights are `softmax(x/temperature)`, and temperature 0 is the argmax. They are sorted in
    descending order, ties to the lower index. The first `top_k` are kept and renormalised; of those, the shortest
    prefix whose sum reaches `top_p`. The draw is the first entry whose running sum exceeds `u` times the total.
    Negative and NaN weights count as 0, and a row with nothing to pick gives −1.

    `u` is `uniform[b, 0]` or else `(word0 >> 8)·2⁻²⁴` of Philox4x32-10, with the key `seed` and the counter `(step
    low, step high, 0, 0)`. Without `rng` the step is the row's number, so equal calls give equal draws.

    Args:
        x (f32 f16 bf16 [B, V]): Weights or logits.
        row_top_k (i32 i64 [B]): Overrides `top_k`.
        row_top_p (f32 f16 bf16 [B]): Overrides `top_p`.
        row_temperature (f32 f16 bf16 [B]): Overrides `temperature`.
        uniform (f32 f16 bf16 [B, 1]): Each row's `u`, from 0 up to but not including 1.
        rng (i64 [B, 2]): Each row's seed and step.
        input: What `x` holds. Weights need not sum to 1.
        temperature: Divides logits. It has no effect on `probs`.
        top_k: 0 or less keeps all.
        top_p: At least one token is always kept.
        num_logprobs: m.
        seed: The key when there is no `rng`.

    Returns:
        index (i32 [B]): The token drawn.
        prob (f32 [B]): Its probability in the final distribution. Optional.
        top_index (i32 [B, m]): The m = `num_logprobs` most likely tokens, padded with −1. Optional.
        top_logprobs (f32 [B, m]): Their log probabilities, padded with −∞. Optional.
    """
    return _dispatch(
        _read, None, device, "topk_topp_sampling", (x, row_top_k, row_top_p, row_temperature, uniform, rng), (input,
        temperature, top_k, top_p, num_logprobs, seed), None, out, outputs, queue, None
    )


def transpose(
    x: Array,
    *,
    perm: Sequence[int] = (),
    device: Device | str | None = None,
    queue: Queue | None = None,
    out: Places = None,
) -> Tensor:
    """Copies a tensor with its axes in another order.

    Operators take any strides, so a view does the same with no copy. This is for when the elements must move.

    Args:
        x (f32 f16 bf16 f64 i8 u8 i32 i64 bool): Any shape.
        perm: Each axis of `x` once. If empty, they are reversed.

    Returns:
        y (as x): Its axis `i` is the axis `perm[i]` of `x`.
    """
    return _dispatch(
        _read, None, device, "transpose", (x,), (perm,), None, out, None, queue, None
    )
