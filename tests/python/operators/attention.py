"""The attention formula in f64, and the options that the tests of its operators draw."""

import numpy as np
from hypothesis import strategies as st

from .codes import any_codes, dequantized
from .floats import BF16, BOOL, EPS, F16, F32, I8, assert_close, normal, wide
from .strategies import broadcastable_to


def attend(
    q,
    k,
    v,
    mask=None,
    alibi_slopes=None,
    q_scale=None,
    k_scale=None,
    v_scale=None,
    k_zero=None,
    v_zero=None,
    *,
    causal=0,
    scale=0.0,
    window=0,
    softcap=0.0,
    clamp_min=-np.inf,
    clamp_max=np.inf,
    alibi="linear",
    compute="",
):
    """y and lse for one sequence, each with the error that its arithmetic may add. `mask` broadcasts to [Sq, Hq, Sk].

    One query at a time, over the keys that it sees.
    """
    (tokens, heads, width), keys = q.shape, len(k)
    y, y_error = np.zeros((2, tokens, heads, v.shape[2]))
    lse, lse_error = np.full((tokens, heads), -np.inf), np.zeros((tokens, heads))
    if mask is not None:
        mask = np.where(mask, 0, -np.inf) if mask.dtype == BOOL else wide(mask)
        mask = np.broadcast_to(mask, (tokens, heads, keys))
    rounding = 2.0**-8 if compute == "bf16" else 0
    q_rounding, k_rounding, v_rounding = (0 if x.dtype == BF16 else rounding for x in (q, k, v))
    k, k_size = _numbers(k, k_scale, k_zero, heads)
    v, v_size = _numbers(v, v_scale, v_zero, heads)

    for t in range(tokens):
        p = t + keys - tokens
        j = slice(max(p - window + 1, 0) if window else 0, max(p + 1, 0) if causal else keys)
        scaled = wide(q[t]) * (scale or width**-0.5) * (1 if q_scale is None else float(q_scale[t]))
        s = np.einsum("hd,jhd->hj", scaled, k[j])
        s = np.clip(softcap * np.tanh(s / softcap) if softcap else s, clamp_min, clamp_max)
        if alibi_slopes is not None:
            s -= np.outer(wide(alibi_slopes), np.abs(p - np.arange(keys)[j]) ** (0.5 if alibi == "sqrt" else 1))
        if mask is not None:
            s += mask[t][:, j]

        top = s.max(axis=1, keepdims=True, initial=-np.inf)
        weights = np.where(top == -np.inf, 0, np.exp(s - top))
        total = weights.sum(axis=1, keepdims=True)
        weights = np.where(total == 0, 0, weights / total)
        y[t], lse[t] = np.einsum("hj,jhd->hd", weights, v[j]), (top + np.log(total))[:, 0]

        # An error in a score is that error, in proportion, in its weight.
        terms = np.einsum("hd,jhd->hj", np.abs(scaled), k_size[j])
        size = terms + np.nan_to_num(np.abs(s), posinf=0)
        weight_error = weights * (EPS * (8 + 3 * size) + np.expm1((q_rounding + k_rounding) * terms + rounding))
        lse_error[t] = weight_error.sum(axis=1) + 2 * EPS * np.abs(lse[t])
        y_error[t] = np.einsum("hj,jhd->hd", weight_error, v_size[j]) + weight_error.sum(axis=1)[:, None] * np.abs(y[t])
        if v_rounding:
            y_error[t] += v_rounding * np.einsum("hj,jhd->hd", weights, v_size[j])
    return y, y_error, lse, lse_error


def _numbers(x, scale, zero, heads):
    """Keys or values for each query head, and the size of the terms that make each."""
    numbers = wide(x) if scale is None else dequantized(x, scale, zero)
    sizes = np.abs(numbers if zero is None else (np.abs(wide(x)) + np.abs(wide(zero))) * wide(scale))
    return (np.repeat(array, heads // x.shape[1], axis=1) for array in (numbers, sizes))


def check(host, name, arguments, sequences):
    """Runs an operator, and compares it with what attend() gave for each of its sequences."""
    y, lse = host.run(name, **arguments, outputs=["y", "lse"])
    assert y.shape[:-1] == lse.shape == arguments["q"].shape[:-1]
    parts = list(zip(*sequences, strict=True)) or [[np.zeros(0)]] * 4
    exact_y, y_error, exact_lse, lse_error = map(np.concatenate, parts)
    assert_close(y, exact_y.reshape(y.shape), arguments["q"].dtype, y_error.reshape(y.shape))
    assert_close(lse, exact_lse.reshape(lse.shape), F32, lse_error.reshape(lse.shape))
    return y, lse


def cached(rng, shape, dtype):
    return any_codes(rng, shape) if dtype == I8 else normal(rng, shape, dtype)


@st.composite
def heads_and_widths(draw):
    """(Hq, Hkv) and (D, Dv)."""
    kv_heads, width = draw(st.integers(1, 3)), draw(st.sampled_from([16, 1, 3, 8, 20, 33, 64]))
    heads = kv_heads * draw(st.sampled_from([1, 2, 3, 4, 7]))
    return (heads, kv_heads), (width, draw(st.sampled_from([width, width, 5, 40])))


@st.composite
def codings(draw, rng, k, v):
    """Scales, and perhaps zeros, for whichever of the two is i8."""
    inputs = {}
    for letter, x in (("k", k), ("v", v)):
        if x.dtype == I8:
            shapes = st.just(x.shape[-2:]) | broadcastable_to(x.shape[-2:])
            inputs[f"{letter}_scale"] = np.asarray(rng.uniform(0.005, 0.02, draw(shapes)), F32)
            if draw(st.booleans()):
                inputs[f"{letter}_zero"] = any_codes(rng, draw(shapes))
    return inputs


@st.composite
def any_options(draw, rng, q_shape, mask_shape):
    """Any of the attributes and optional inputs that self_attention and paged_attention share."""
    attributes = {
        "causal": st.integers(0, 1),
        "scale": st.sampled_from([0.05, 1.0]),
        "window": st.sampled_from([1, 4, 17, 1000]),
        "softcap": st.sampled_from([1.5, 50.0]),
        "clamp_min": st.just(-0.5),
        "clamp_max": st.just(0.75),
        "alibi": st.sampled_from(["linear", "sqrt"]),
    }
    chosen = draw(st.fixed_dictionaries({}, optional=attributes))
    if (mask_dtype := draw(st.sampled_from([None, BOOL, F32, F16, BF16]))) is not None:
        shape = draw(st.just(mask_shape) | st.just((mask_shape[0], 1, *mask_shape[2:])) | broadcastable_to(mask_shape))
        kept = np.asarray(rng.random(shape) < draw(st.sampled_from([0.6, 0.05])))
        chosen["mask"] = kept if mask_dtype == BOOL else np.where(kept, normal(rng, shape), -np.inf).astype(mask_dtype)
    if draw(st.booleans()):
        chosen["alibi_slopes"] = rng.uniform(0, 0.5, q_shape[-2]).astype(F32)
    if draw(st.booleans()):
        chosen["q_scale"] = rng.uniform(0.5, 2, q_shape[:-2]).astype(F32)
    return chosen
