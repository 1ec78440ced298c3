import numpy as np
import pytest

import keel

from .harness import Host


def instruction_sets():
    with keel.Device("host") as device:
        return device.facts["isas"].split()


@pytest.fixture(scope="session", params=instruction_sets())
def host(request):
    host = Host(request.param)
    yield host
    host.close()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True, scope="module")
def _oracles_may_overflow():
    """Infinities and NaN are results here, not accidents."""
    with np.errstate(all="ignore"):
        yield
