"""PyTorch's tensors on the host."""

import numpy as np
import pytest

import keel
from keel import ops

torch = pytest.importorskip("torch", reason="PyTorch is too large to install for every run: pip install torch")

TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f64": torch.float64,
    "i8": torch.int8,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
    "bool": torch.bool,
}
VIEWS = {
    "dense": lambda a: a,
    "transposed": lambda a: a.permute(2, 0, 1),
    "stepped": lambda a: a[1:, ::2, 1::3],
    "expanded": lambda a: a[:, :1].expand(3, 4, 5),
    "scalar": lambda a: a[1, 2, 3],
    "empty": lambda a: a[:0],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", TYPES)
def test_a_round_trip_copies_nothing_and_operators_read_the_same_elements(dtype, view):
    x = VIEWS[view](torch.arange(60).reshape(3, 4, 5).to(TYPES[dtype]))
    tensor = keel.from_dlpack(x)
    back = torch.from_dlpack(tensor)
    assert (tensor.dtype, tensor.shape, tensor.tolist()) == (dtype, x.shape, x.tolist())
    assert (back.data_ptr(), back.shape, back.dtype) == (x.data_ptr(), x.shape, x.dtype)
    assert tensor.strides == back.stride() == x.stride()
    assert torch.equal(torch.from_dlpack(ops.elementwise(x, op="cast", dtype="f64")), x.double())


def test_results_go_into_a_tensor_of_pytorchs_which_they_keep_alive():
    x, out = torch.randn(4, 8), torch.zeros(8, 4)
    y = ops.softmax(x, out=out.T)
    torch.testing.assert_close(out.T, x.softmax(-1))
    assert y.address == out.data_ptr()
    del out
    torch.testing.assert_close(torch.from_dlpack(y), x.softmax(-1))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: x.requires_grad_(), "detach"),
        (lambda x: torch.complex(x, x).conj().imag, "resolve_neg"),
        (lambda x: x.to_sparse(), "DLPack"),
        (lambda x: x.to("meta"), "DLPack"),
        (lambda x: x.to(torch.int16), "DLPack"),
    ],
)
def test_a_tensor_that_is_more_than_its_memory_is_refused_even_after_a_plain_one(make, message):
    ops.softmax(torch.ones(4))
    with pytest.raises(keel.Error, match=message):
        ops.softmax(make(torch.ones(4)))


def test_a_frozen_parameter_is_taken():
    np.testing.assert_array_equal(ops.softmax(torch.nn.Parameter(torch.ones(4), requires_grad=False)), [0.25] * 4)


def test_negative_strides_which_pytorch_lacks_are_an_error_and_can_be_copied():
    x = keel.from_dlpack(torch.arange(4))[::-1]
    assert torch.from_dlpack(x, copy=True).tolist() == [3, 2, 1, 0]
    with pytest.raises((RuntimeError, ValueError, BufferError)):
        torch.from_dlpack(x)
