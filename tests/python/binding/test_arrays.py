"""Tensors, and sharing their memory through DLPack."""

import gc
import weakref

import ml_dtypes
import numpy as np
import pytest

import keel
from keel import Status

TYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f64": np.float64,
    "i8": np.int8,
    "u8": np.uint8,
    "i32": np.int32,
    "i64": np.int64,
    "bool": np.bool_,
}
VIEWS = {
    "dense": lambda a: a,
    "transposed": lambda a: a.transpose(2, 0, 1),
    "stepped": lambda a: a[1:, ::2, 1::3],
    "reversed": lambda a: a[::-1, :, ::-2],
    "scalar": lambda a: a[1, 2, 3, ...],
}


class OnlyDLPack:
    """An array of some other library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def numbers(dtype=np.float32):
    return np.arange(60).reshape(3, 4, 5).astype(dtype)


def assert_same_memory(a, b):
    assert (a.ctypes.data, a.shape, a.strides, a.dtype.type) == (b.ctypes.data, b.shape, b.strides, b.dtype.type)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", TYPES)
def test_a_round_trip_copies_nothing(dtype, view):
    array = VIEWS[view](numbers(TYPES[dtype]))
    tensor = keel.from_dlpack(array)
    assert (tensor.dtype, tensor.shape, tensor.nbytes, tensor.read_only) == (dtype, array.shape, array.nbytes, False)
    assert_same_memory(np.asarray(tensor), array)
    assert_same_memory(np.asarray(keel.from_dlpack(OnlyDLPack(tensor))), array)
    if dtype != "bf16":
        assert_same_memory(np.from_dlpack(tensor), array)


def test_writes_are_seen_on_both_sides():
    tensor = keel.empty((2, 3))
    array = np.from_dlpack(tensor)
    tensor.fill(7)
    array[1] = 2
    np.testing.assert_array_equal(keel.run("elementwise", tensor, op="neg"), [[-7] * 3, [-2] * 3])


def test_an_empty_array_goes_both_ways():
    assert np.from_dlpack(keel.from_dlpack(np.zeros((0, 3), np.float32))).shape == (0, 3)
    assert np.asarray(keel.empty((2, 0), "i32")).shape == (2, 0)


def test_read_only_stays_read_only():
    array = np.broadcast_to(np.arange(3, dtype=np.float32), (2, 3))
    tensor = keel.from_dlpack(array)
    assert (tensor.read_only, tensor.strides) == (True, (0, 1))
    assert not np.from_dlpack(tensor).flags.writeable
    assert not np.asarray(tensor[:1]).flags.writeable
    with pytest.raises(keel.Error, match="read-only"):
        tensor[:1].fill(0)
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()


@pytest.mark.parametrize("copy", [np.array, lambda t: np.from_dlpack(t, copy=True), lambda t: np.asarray(t.copy())])
def test_a_copy_is_made_on_request(copy):
    array = numbers()[::-1]
    copied = copy(keel.from_dlpack(array))
    np.testing.assert_array_equal(copied, array)
    assert not np.shares_memory(copied, array)


@pytest.mark.parametrize(
    "array",
    [np.zeros(2, np.complex64), np.zeros(2, np.uint16), np.zeros(2, ">f4"), np.zeros(2, "f4,u1")["f0"], [1.0], None],
    ids=["complex", "uint16", "big-endian", "odd stride", "list", "none"],
)
def test_what_cannot_be_shared_is_refused_and_not_copied(array):
    with pytest.raises(keel.Error, match="expected a DLPack array") as raised:
        keel.from_dlpack(array)
    assert raised.value.status == Status.INVALID_ARGUMENT


def test_views_match_numpy():
    array = numbers()
    tensor = keel.from_dlpack(array)
    assert_same_memory(np.asarray(tensor[1:, ::-1, -4:9:2]), array[1:, ::-1, -4:9:2])
    assert_same_memory(np.asarray(tensor.permute(2, 0, 1)), array.transpose(2, 0, 1))
    assert_same_memory(np.asarray(tensor.reshape(-1, 10)), array.reshape(-1, 10))
    np.testing.assert_array_equal(tensor.view([2, 2], [1, 10], offset=3), [[3, 13], [4, 14]])
    with pytest.raises(keel.Error):
        tensor.view([61], [1])


def test_a_file_is_mapped_read_only(tmp_path):
    path = tmp_path / "données"
    path.write_bytes(b"abc" + numbers().tobytes())
    tensor = keel.map_file(path, (3, 4, 5), "f32", offset=3)
    np.testing.assert_array_equal(tensor, numbers())
    assert tensor.read_only
    with pytest.raises(keel.Error, match="données") as raised:
        keel.map_file(path, (61,), "f32")
    assert raised.value.status == Status.IO_ERROR


def test_an_array_lives_exactly_as_long_as_its_last_view():
    array = numbers()
    alive = weakref.ref(array)
    exported = np.from_dlpack(keel.from_dlpack(array)[1:])
    del array
    gc.collect()
    assert alive() is not None
    np.testing.assert_array_equal(exported, numbers()[1:])
    del exported
    assert alive() is None


def test_a_capsule_that_nobody_takes_lets_go():
    array = numbers()
    alive = weakref.ref(array)
    capsule = keel.from_dlpack(array).__dlpack__(max_version=(1, 0))
    del array, capsule
    assert alive() is None


def test_a_refused_array_is_not_kept():
    array = np.zeros((1,) * 17, np.float32)
    alive = weakref.ref(array)
    with pytest.raises(keel.Error) as raised:
        keel.from_dlpack(array)
    assert raised.value.status == Status.LIMIT_EXCEEDED
    del array, raised
    gc.collect()
    assert alive() is None


def test_memory_outlives_its_device():
    with keel.Device() as device:
        tensor = keel.empty(4, "i32", device)
        tensor.fill(3)
    np.testing.assert_array_equal(tensor, [3] * 4)


def test_masked_elements_are_not_taken_for_data():
    x = np.float32([1, 9e36])
    assert keel.ops.elementwise(np.ma.masked_less(x, 0), op="neg").tolist() == (-x).tolist()
    with pytest.raises(keel.Error, match="masked elements"):
        keel.ops.elementwise(np.ma.masked_greater(x, 1e30), op="neg")


def test_only_a_tensor_of_one_element_is_a_number_or_a_truth_value():
    x = keel.from_dlpack(np.array([0, 2.5], ml_dtypes.bfloat16))
    assert (bool(x[:1]), bool(x[1:]), int(x[1:]), float(x[1:].reshape())) == (False, True, 2, 2.5)
    for other in (x, x[:0]):
        with pytest.raises(ValueError, match="one element"):
            bool(other)
