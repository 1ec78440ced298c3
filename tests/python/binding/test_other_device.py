"""A device whose memory the host cannot address. It is the test double of tests/plugin, not real hardware."""

from pathlib import Path

import pytest

from keel import _core

PLUGINS = Path(_core.__file__).parents[3] / "tests/plugin"

pytestmark = pytest.mark.skipif(
    not (PLUGINS / "keel-driver-mock.so").exists(), reason="the package was not built beside the test plugin"
)

# In a process of its own, since the search path is read once.
PROGRAM = """
import keel, numpy as np, pytest
x = np.arange(6, dtype=np.float32).reshape(2, 3)

y = keel.run("elementwise", x.T, op="mul", scalar=2, device="mock")
assert (y.device.name, y.device.host_memory) == ("mock:0", False)
np.testing.assert_array_equal(y, 2 * x.T)
np.testing.assert_array_equal(np.from_dlpack(y, device="cpu"), 2 * x.T)
with pytest.raises(BufferError, match="mock:0"):
    np.from_dlpack(y)
with pytest.raises(ValueError, match="mock:0"):
    np.asarray(y, copy=False)

assert keel.run("elementwise", keel.from_dlpack(x.T), y, op="add").device.name == "mock:0"

queue, total, cache = keel.Queue("mock"), np.zeros((3, 2), np.float32), np.ones((1, 3, 1, 3), np.float32)
keel.run("elementwise", x.T, y, op="add", out=total, queue=queue)
keel.run("reshape_and_cache", x[:, None], slots=np.array([2, 0]), k_cache=cache, queue=queue)
queue.synchronize(60)
np.testing.assert_array_equal(total, 3 * x.T)
np.testing.assert_array_equal(cache[0, :, 0], [x[1], [1, 1, 1], x[0]])
"""


def test_host_arrays_are_copied_there_and_back(python):
    process = python("-c", PROGRAM, KEEL_PLUGIN_PATH=PLUGINS)
    assert process.returncode == 0, process.stderr


def test_a_model_that_the_device_cannot_run_is_refused_and_not_run_elsewhere(python, checkpoint):
    process = python("-m", "keel", "generate", "--model", checkpoint(), "--device", "mock", KEEL_PLUGIN_PATH=PLUGINS)
    assert (process.returncode, process.stdout) == (1, "")
    assert "dynamic_ntk" in process.stderr
