import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=[1, 2, 3, 5], ids="{} ranks".format)
def ranks(request, ranks_of):
    return ranks_of(request.param)
