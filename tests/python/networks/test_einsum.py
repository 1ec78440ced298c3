"""Einsum, as operator networks such as DeepONet write it."""

import numpy as np
import pytest

import keel
import keel.onnx

from .support import model_of, operators, run


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bi,bi->b", [["n", 4], ["n", 4]]),
        ("bi,pi->bp", [["n", 4], ["m", 4]]),
        ("bi,oi->bo", [["n", 4], [4, 4]]),
        ("oi,bil->bol", [[3, 4], ["n", 4, "m"]]),
        ("bix,iox->box", [["n", 4, 4], [4, 3, 4]]),
        ("bci,bpi->bpc", [["n", 2, 4], ["n", "m", 4]]),
        ("bi,bj,oij->bo", [["n", 4], ["n", 3], [2, 4, 3]]),
        ("bij,jk->k", [["n", 2, 4], [4, 3]]),
        ("bij,ij->b", [["n", 1, 4], [3, 4]]),
        ("b,i->ib", [["n"], [4]]),
        ("...ij, ...jk", [["n", 2, 3, 4], [1, 4, 2]]),
        ("bA", [["n", 4]]),
    ],
)
def test_it_agrees_with_numpy(equation, shapes):
    """Operands with no variable size are weights."""
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(len(shapes))]
    inputs = {name: shape for name, shape in zip(names, shapes, strict=True) if {"n", "m"} & set(shape)}
    for sizes in ({"n": 0, "m": 2}, {"n": 1, "m": 1}, {"n": 4, "m": 5}):
        arrays = [rng.standard_normal([sizes.get(size, size) for size in shape], np.float32) for shape in shapes]
        weights = dict(zip(names, arrays, strict=True))
        given = [weights.pop(name) for name in inputs]
        model = model_of([("Einsum", " ".join(names), "y", {"equation": equation})], inputs, weights)
        (y,) = run(keel.onnx.convert(model), *given)
        np.testing.assert_allclose(y, np.einsum(equation, *arrays), rtol=2e-5, atol=2e-5, strict=True)


def test_a_product_with_a_weight_is_a_dense_layer():
    weights = {"w": np.ones((4, 3), np.float32)}
    model = model_of([("Einsum", "w x", "y", {"equation": "io,bi->bo"})], {"x": ["n", 4]}, weights)
    assert operators(keel.onnx.convert(model)) == {"linear": 1}


@pytest.mark.parametrize(
    ("equation", "cause"),
    [("ii->i", "a diagonal"), ("ijk", "does not suit"), ("ij->k", "does not suit"), ("i,j", "is no equation")],
)
def test_a_bad_equation_is_named(equation, cause):
    with pytest.raises(keel.Error, match=cause):
        keel.onnx.convert(model_of([("Einsum", "x", "y", {"equation": equation})], {"x": [4, 4]}))
