import numpy as np
import pytest

import keel
from under_test import DEVICE

from . import oclgrind
from .accelerator import Accelerator
from .harness import Host

collect_ignore = [] if DEVICE.startswith("ascend") else ["test_aclnn.py"]
collect_ignore += [] if DEVICE.startswith(("opencl", "cuda")) else ["test_each_kernel.py"]
# These start a process that runs the others on a device.
collect_ignore_glob = [] if DEVICE == "host" else ["test_on_*.py"]
MULTIPLY_CODES = [f"test_{name}.py" for name in ("linear_quantized", "grouped_linear", "fusion", "large_products")]


def pytest_configure(config):
    if oclgrind.MODE:
        config.pluginmanager.register(oclgrind.Findings(DEVICE))


def instruction_sets():
    with keel.Device("host") as device:
        # That one differs from avx512-vnni only in what test_bf16_pairs.py covers.
        return [isa for isa in device.facts["isas"].split() if isa != "avx512-bf16"]


@pytest.fixture(scope="session", params=instruction_sets() if DEVICE == "host" else [DEVICE])
def host(request):
    """The host on each instruction set, or else the device that KEEL_TEST_DEVICE names."""
    host = Host(request.param) if DEVICE == "host" else Accelerator(request.param)
    yield host
    host.close()


def pytest_collection_modifyitems(items):
    """A variant, such as avx512-vnni, shares all of its base's kernels but the products of codes."""

    def repeats_its_base(item):
        isa = getattr(item, "callspec", None) and item.callspec.params.get("host")
        return isa in ("avx512-vnni", "neon-dot") and item.path.name not in MULTIPLY_CODES

    items[:] = [item for item in items if not repeats_its_base(item)]


def pytest_runtest_setup(item):
    if DEVICE == "host":
        return
    if "host" not in item.fixturenames:
        pytest.skip(f"it uses no device, so says nothing of {DEVICE}")
    for mark in item.iter_markers("own_kernels") if DEVICE.startswith("ascend") else []:
        pytest.skip(f"only Keel's own kernels promise {mark.args[0]}")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(autouse=True, scope="module")
def _oracles_may_overflow():
    """Infinities and NaN are results here, not accidents."""
    with np.errstate(all="ignore"):
        yield
