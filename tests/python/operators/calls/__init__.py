"""One small, valid call of each operator with most of its ports, for the tests that treat all operators alike."""

import numpy as np

from ..floats import F32, I32, normal
from . import attention, collectives, indexing, products, rows

FAMILIES = [attention, indexing, products, rows, collectives]

# The operator, the name that its refusal must have, and the change to its valid call.
SPOILT = [case for family in FAMILIES for case in family.SPOILT]


def valid_call(name, rows=6, dtype=F32):
    """The inputs and attributes by name. `state` is as Host.run() takes it."""
    rng = np.random.default_rng(0)

    def floats(*shape):
        return normal(rng, shape, dtype)

    def indices(limit, *shape):
        return rng.integers(0, limit, shape, I32)

    return next(calls[name] for family in FAMILIES if name in (calls := family.valid_calls(rows, floats, indices)))
