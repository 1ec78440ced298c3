"""Results too large for the caches, which are fetched ahead or streamed, have the bits of small ones."""

import numpy as np
import pytest

import keel

from .floats import BF16, F16, F32, I32, assert_same_bits, normal

ROWS, PART = 1024, 32


def rope(run, x, **out):
    angles = np.linspace(0, 9, 32, dtype=F32)[None]
    out = {name: y.reshape(len(x), -1, 64) for name, y in out.items()}
    heads = x.reshape(len(x), -1, 64)
    return run("rope", heads, np.cos(angles), np.sin(angles), positions=np.zeros(len(x), I32), **out)


def columns(run, x, **out):
    """A transposing copy."""
    return run("transpose", np.ascontiguousarray(x.T), **out)


# Each takes a function like keel.run, and rows.
WORK = {
    "add": (F32, lambda run, x, **out: run("elementwise", x, x[:, :1].copy(), op="add", **out)),
    "mul f16": (F16, lambda run, x, **out: run("elementwise", x, x, op="mul", **out)),
    "exp bf16": (BF16, lambda run, x, **out: run("elementwise", x, op="exp", **out)),
    "where": (F32, lambda run, x, **out: run("elementwise", x > 0, x, -x, op="where", **out)),
    "cast to i32": (F32, lambda run, x, **out: run("elementwise", x, op="cast", dtype="i32", **out)),
    "cast to bf16": (F32, lambda run, x, **out: run("elementwise", x, op="cast", dtype="bf16", **out)),
    "gated": (F32, lambda run, x, **out: run("activation", x, -x, kind="silu", **out)),
    "softmax": (F32, lambda run, x, **out: run("softmax", x, **out)),
    "log softmax": (F32, lambda run, x, **out: run("softmax", x, log=True, **out)),
    "layer_norm": (F32, lambda run, x, **out: run("layer_norm", x, residual=-2 * x, **out)),
    "slice": (F32, lambda run, x, **out: run("slice", x, starts=[16], ends=[1 << 20], axes=[1], **out)),
    "transpose": (F32, columns),
    "rope": (F32, rope),
}


@pytest.mark.parametrize("width", [1024, 1000], ids=["whole lines", "ragged"])
@pytest.mark.parametrize("name", WORK)
def test_a_large_result_equals_its_parts(rng, name, width):
    dtype, work = WORK[name]
    if name == "rope":
        width = width // 64 * 64
    with keel.Device("host", threads=1) as device:  # The fewer the threads, the sooner their caches are outgrown.

        def run(operator, *inputs, **keywords):
            return np.asarray(keel.run(operator, *inputs, device=device, **keywords))

        x = normal(rng, (ROWS, width), scale=3).astype(dtype)
        expected = np.concatenate([work(run, part) for part in np.split(x, ROWS // PART)])
        assert_same_bits(work(run, x), expected)
        shifted = np.empty(expected.size + 1, expected.dtype)[1:].reshape(expected.shape)
        assert_same_bits(work(run, x, out=shifted), expected)
        if expected.dtype == dtype and name not in ("slice", "transpose"):
            assert_same_bits(work(run, x, out=x), expected)
