import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from .floats import EPS, F32, FLOATS, NAMES, assert_close, assert_same_bits, normal, wide
from .strategies import axes, examples, floats, rngs, shapes

both_forms = pytest.mark.parametrize("log", [0, 1], ids=["plain", "log"])


def check(y, x, axis=-1, log=0):
    top = wide(x).max(axis, keepdims=True, initial=-np.inf)
    shifted = wide(x) - top
    exact = np.where(top == -np.inf, -np.inf, shifted - np.log(np.exp(shifted).sum(axis, keepdims=True)))
    # A running sum drifts with the root of its length. Very long rows must be summed in blocks.
    error = EPS * (8 + min(x.shape[axis], 4096) ** 0.5 + 2 * np.abs(exact))
    if log:
        assert_close(y, exact, x.dtype, error)
    else:
        assert_close(y, np.exp(exact), x.dtype, np.exp(exact) * error)


@examples(100)
@given(st.data(), rngs, shapes(max_rank=4), floats, st.sampled_from([1, 30, 1e4]), st.integers(0, 1), st.booleans())
def test_any_axis(host, data, rng, shape, dtype, scale, log, masked):
    x = normal(rng, shape, dtype, scale)
    if masked:
        x[rng.random(shape) < 0.5] = -np.inf
    axis = data.draw(axes(len(shape)))
    check(host.run("softmax", x=x, axis=axis, log=log), x, axis, log)


@both_forms
@pytest.mark.parametrize(("shape", "axis"), [((2, 151_937), -1), ((3001, 67), -1), ((1001, 130), 0), ((3, 0), -1)])
def test_long_many_and_empty_rows(host, rng, shape, axis, log):
    x = normal(rng, shape, scale=3)
    check(host.run("softmax", x=x, axis=axis, log=log), x, axis, log)


@both_forms
@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
@pytest.mark.parametrize("length", [1, 3, 16, 37])
def test_special_rows_keep_to_themselves(host, rng, dtype, length, log):
    x = normal(rng, (8, length), dtype)
    x[1] = -np.inf
    x[2, 0] = x[3, -1] = np.nan
    x[4, -1] = np.inf
    x[5, :-1] = -np.inf
    x[6] = -np.inf
    x[6, length // 2] = np.nan
    check(host.run("softmax", x=x, log=log), x, log=log)


def test_the_smallest_normal_results_are_kept(host):
    x = np.linspace(-87.4, -87.2, 401, dtype=F32)
    x[0] = 0
    check(host.run("softmax", x=x), x)


def test_the_largest_finite_values_do_not_overflow(host):
    x = np.array([[3.4e38, -3.4e38, 3.4e38], [-3.4e38] * 3], F32)
    check(host.run("softmax", x=x), x)


@both_forms
def test_a_row_has_the_same_bits_alone(host, rng, log):
    x = normal(rng, (9, 1003), scale=3)
    assert_same_bits(host.run("softmax", x=x[5], log=log), host.run("softmax", x=x, log=log)[5])


@both_forms
@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
def test_special_values_in_one_part_of_a_long_row(host, rng, dtype, log):
    x = normal(rng, (6, 33_000), dtype)
    x[0] = x[1, :20_000] = x[2, 1:] = x[3, :20_000] = -np.inf
    x[3, 5], x[4, -1], x[5, 17_000] = np.nan, np.inf, 200
    check(host.run("softmax", x=x, log=log), x, log=log)


@pytest.mark.parametrize("dtype", FLOATS, ids=NAMES.get)
def test_another_axis_gives_the_bits_of_the_last(host, rng, dtype):
    x = normal(rng, (3, 203, 131), dtype, 3)
    assert_same_bits(host.run("softmax", x=x, axis=1), host.run("softmax", x=x.mT.copy()).mT)
