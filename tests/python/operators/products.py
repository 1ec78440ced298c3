"""What the tests of matrix products share."""

import numpy as np

import keel

from .floats import EPS, assert_close, assert_same_bits, wide
from .layouts import Scattered


def check(y, dtype, x, weight, bias=None, residual=None, slack=0.0):
    """y = x·weightᵀ + bias + residual, but for f32 rounding and `slack`."""
    x, columns = wide(x), wide(weight).swapaxes(-1, -2)
    exact, size = x @ columns, np.abs(x) @ np.abs(columns)
    for term in (bias, residual):
        if term is not None:
            exact, size = exact + wide(term), size + np.abs(wide(term))
    assert_close(y, exact, dtype, 6 * EPS * size + slack)


def run_plain_and_packed(host, rng, name, **arguments):
    """Constant weights are packed, from any layout, and that changes no bit. Nor does packing only some of them."""
    y = host.run(name, **arguments)
    ports = [port for port in ("b", "weight", "weight_scale", "weight_zero") if arguments.get(port) is not None]
    some = rng.permutation(ports)[: rng.integers(len(ports)) + 1].tolist()
    for constants in (
        {port: arguments[port] for port in ports},
        {port: Scattered(arguments[port], rng).array for port in some},
    ):
        others = {port: value for port, value in arguments.items() if port not in constants}
        assert_same_bits(host.run_once(name, constants=constants, **others), y, f"packed {list(constants)}")
    return y


def vendor_calls(*names):
    """How often these functions of any vendor have been called since the statistics were reset."""
    libraries = keel.statistics().get("vendors", {}).values()
    return sum(library[name]["count"] for library in libraries for name in names if name in library)
