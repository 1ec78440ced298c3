"""Uploads into views of a device's tensors, and downloads from them."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import keel

from .floats import assert_same_bytes
from .layouts import Scattered
from .mirror import Mirror
from .strategies import examples, rngs

shapes = st.lists(st.integers(1, 4), max_size=6) | st.lists(st.sampled_from([1, 3, 16, 40]), max_size=2)


@examples(40)
@given(rngs, shapes, st.sampled_from(["u1", "f2", "f4", "i8"]))
def test_any_layout_goes_up_and_comes_down(host, rng, shape, dtype):
    old, new = (np.asarray(rng.integers(0, 200, shape), dtype) for _ in range(2))
    place, mirror = Scattered(old, rng), Mirror(host.serial)
    view = mirror.of(place.array)
    assert_same_bytes(np.asarray(view.copy("host")), old, "the download")
    view.copy_from(keel.from_dlpack(new))
    mirror.copy_back()
    assert_same_bytes(place.array, new, "the upload")
    place.assert_gaps_untouched("the upload")
