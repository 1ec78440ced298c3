import numpy as np

from ..floats import F32


def zeros(*shape, dtype=F32):
    return np.zeros(shape, dtype)
