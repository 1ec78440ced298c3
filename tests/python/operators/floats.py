"""Element types, random data, and comparisons that know how a result is allowed to be rounded."""

import ml_dtypes
import numpy as np

DTYPES = {
    "f32": np.dtype(np.float32),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f64": np.dtype(np.float64),
    "i8": np.dtype(np.int8),
    "u8": np.dtype(np.uint8),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "bool": np.dtype(np.bool_),
}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
F32, F16, BF16, F64, I8, U8, I32, I64, BOOL = DTYPES.values()
FLOATS = (F32, F16, BF16)
INTEGERS = (I8, U8, I32, I64)

EPS = 2.0**-23
SMALLEST_NORMAL = 2.0**-126


def is_float(dtype):
    return dtype in (*FLOATS, F64)


def wide(array):
    """The same values in f64. An absent array stays absent."""
    return None if array is None else np.asarray(array).astype(F64)


def spacing(values, dtype):
    """The gap between neighbouring numbers of `dtype` around each of `values`."""
    info = ml_dtypes.finfo(dtype)
    exponent = np.frexp(np.where(np.isfinite(values) & (values != 0), values, float(info.smallest_normal)))[1] - 1
    return np.ldexp(1.0, np.maximum(exponent, info.minexp) - info.nmant)


def rounded(values, dtype):
    """Rounds once, to nearest even. ml_dtypes goes from f64 to bf16 by way of f32, which rounds twice."""
    values = wide(values)
    step = spacing(values, dtype)
    return np.asarray(np.rint(values / step) * step).astype(dtype)


def normal(rng, shape, dtype=F32, scale=1.0):
    return np.asarray(rng.standard_normal(shape) * scale).astype(dtype)


def any_bits(rng, shape, dtype):
    """Every bit pattern is as likely as any other, so floats include NaNs with payloads."""
    if dtype == BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    size = int(np.prod(shape, dtype=int))
    return rng.integers(0, 256, size * dtype.itemsize, dtype=U8).view(dtype).reshape(shape)


def every_value(dtype):
    """All 65,536 values of a 16-bit float."""
    return np.arange(1 << 16, dtype=np.uint16).view(dtype)


def bits(array):
    return array.view(f"u{array.dtype.itemsize}")


def _assert_none(wrong, actual, expected, what):
    if wrong.any():
        places = [tuple(place) for place in np.argwhere(wrong)[:5].tolist()]
        examples = "\n".join(f"  {at}: got {actual[at].item()!r}, expected {expected[at].item()!r}" for at in places)
        raise AssertionError(
            f"{what}: {wrong.sum()} of {wrong.size} differ, in {wrong.shape} {actual.dtype}\n{examples}"
        )


def assert_same_bytes(actual, expected, what="bytes"):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    _assert_none(bits(actual) != bits(expected), actual, expected, what)


def assert_same_bits(actual, expected, what="bits"):
    """Like assert_same_bytes(), except that one NaN is as good as another."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    wrong = bits(actual) != bits(expected)
    if is_float(actual.dtype) and wrong.any():
        wrong &= ~(np.isnan(actual) & np.isnan(expected))
    _assert_none(wrong, actual, expected, what)


def assert_close(actual, exact, dtype, error):
    """`actual` is some value within `error` of `exact`, rounded once to `dtype`.

    `error` is what f32 arithmetic may lose. It is far below a 16-bit float's spacing, so a kernel that rounds an
    intermediate value to 16 bits fails.
    """
    exact = wide(exact)
    assert (actual.dtype, actual.shape) == (dtype, exact.shape)
    error = np.where(np.isfinite(exact) & np.isfinite(error), error + SMALLEST_NORMAL, 0)
    got = wide(actual)
    within = (wide(rounded(exact - error, dtype)) <= got) & (got <= wide(rounded(exact + error, dtype)))
    _assert_none(~np.where(np.isnan(exact), np.isnan(got), within), actual, exact, "values")
