"""Tensors as text."""

import ml_dtypes
import numpy as np
import pytest

import keel


def test_a_tensor_shows_its_elements_type_shape_and_device():
    x = np.array([[1, -2.5], [np.nan, 4]], np.float32)
    expected = "keel.Tensor([[ 1. , -2.5],\n             [ nan,  4. ]], f32[2, 2] on host)"
    assert repr(keel.from_dlpack(x)) == str(keel.from_dlpack(x)) == expected
    assert repr(keel.from_dlpack(x.astype(ml_dtypes.bfloat16))) == expected.replace("f32", "bf16")
    assert repr(keel.from_dlpack(np.array(1.5, ml_dtypes.bfloat16))) == "keel.Tensor(1.5, bf16[] on host)"
    assert repr(keel.from_dlpack(np.array([True]))) == "keel.Tensor([ True], bool[1] on host)"
    assert repr(keel.empty((0, 3), "i8")) == "keel.Tensor([], i8[0, 3] on host)"


@pytest.mark.parametrize("shape", [(2000,), (7, 300), (6, 8, 50), (2, 1, 1000)])
@pytest.mark.parametrize("edge_items", [1, 3])
def test_a_long_tensor_is_summarised_as_numpy_would(shape, edge_items):
    x = np.random.default_rng(0).standard_normal(shape[::-1]).T[::-1]
    with np.printoptions(edgeitems=edge_items, precision=3):
        assert np.array2string(x, separator=", ", prefix="keel.Tensor(") in repr(keel.from_dlpack(x))


def test_printing_reads_only_what_it_shows():
    vast = keel.from_dlpack(np.ones(1, ml_dtypes.bfloat16)).view([1 << 46], [0])
    assert repr(vast) == f"keel.Tensor([1., 1., 1., ..., 1., 1., 1.], bf16[{1 << 46}] on host)"
