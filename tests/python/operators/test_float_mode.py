"""The caller's rounding mode changes no result, and is still set afterwards."""

import contextlib
import ctypes
import platform

import numpy as np
import pytest

import keel

from .calls import valid_call
from .floats import assert_same_bits
from .harness import as_arrays

FE_TONEAREST = 0
FE_UPWARD = {"x86_64": 0x800, "aarch64": 0x400000}.get(platform.machine())
libm = ctypes.CDLL("libm.so.6")

pytestmark = pytest.mark.skipif(FE_UPWARD is None, reason="FE_UPWARD is not known for this processor")


@contextlib.contextmanager
def rounding_upward():
    assert libm.fesetround(FE_UPWARD) == 0
    try:
        yield
    finally:
        libm.fesetround(FE_TONEAREST)


@pytest.mark.parametrize("name", [schema.name for schema in keel.schemas()])
def test_the_callers_rounding_mode(host, name):
    def prepare():
        arguments = valid_call(name)
        out = arguments.pop("state", None)
        return lambda: as_arrays(keel.run(name, **arguments, out=out, device=host.serial))

    expected, run = prepare()(), prepare()
    with rounding_upward():
        results = run()
        assert np.float32(1) + np.float32(1e-10) > 1

    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)
