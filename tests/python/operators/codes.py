"""Quantised tensors in NumPy, by ONNX's convention."""

import numpy as np

from .floats import F16, I8, U8, normal, wide


def code_range(bits):
    return -(1 << (bits - 1)), (1 << (bits - 1)) - 1


def any_codes(rng, shape, bits=8):
    low, high = code_range(bits)
    return np.asarray(rng.integers(low, high + 1, shape, I8))


def stored(codes, bits):
    """One code to a byte, as a tensor holds them."""
    if bits == 8:
        return codes
    nibbles = codes.view(U8) & 15
    return nibbles[..., 0::2] | nibbles[..., 1::2] << 4


def unpacked(q, bits):
    if bits == 8:
        return q
    nibbles = np.stack([q & 15, q >> 4], -1).reshape(*q.shape[:-1], 2 * q.shape[-1]).astype(I8)
    return np.where(nibbles > 7, nibbles - 16, nibbles)


def spread(per_block, block):
    """Scales or zeros in f64, ready to broadcast against the elements. Absent zeros are 0."""
    if per_block is None:
        return 0.0
    varies = block > 0 and per_block.ndim > 0 and per_block.shape[-1] != 1
    return np.repeat(wide(per_block), block, -1) if varies else wide(per_block)


def dequantized(codes, scale, zero=None, block=0):
    return (wide(codes) - spread(zero, block)) * spread(scale, block)


def quantized_weight(rng, shape, bits, groups, has_zero=False, scale_dtype=F16):
    """The arguments of a linear layer for a random weight of `shape`, and the values that they stand for."""
    codes, per_group = any_codes(rng, shape, bits), (*shape[:-1], groups)
    scale = normal(rng, per_group, scale_dtype, 2.0**-bits)
    zero = any_codes(rng, per_group, bits) if has_zero else None
    arguments = {"weight": stored(codes, bits), "weight_scale": scale, "weight_zero": zero, "bits": bits}
    return arguments, dequantized(codes, scale, zero, shape[-1] // groups or 1) if shape[-1] else wide(codes)
